"""`simulate` on the shipped scenarios, and on what a live cluster has measured."""

import csv
import json

import pytest

from helpers import ODD_NAME, multiply, operands
from rig.cluster import BUILD, report, run

SCENARIOS = BUILD.parent / "config/examples/scenarios"
LONG = {"scale", "zhang-arrivals", "zhang-heterogeneity"}


def simulate(name, *flags):
    return report("simulate", SCENARIOS / f"{name}.yaml", *flags)["results"]


@pytest.mark.parametrize("name, claims", [("six-nodes", [2.25] * 4 + [3] * 2), ("500-nodes", [2.25, 3.75])])
def test_the_examples_of_charalambous_et_al(name, claims):
    (result,) = simulate(name, "--repetitions", 2)
    for end in ("least", "most"):
        assert [group[end] for group in result["claims"]] == pytest.approx(claims, rel=1e-6)
    assert result["failed"] == 0 and result["median"] <= result["p90"] <= result["p99"]


def test_only_the_seed_changes_the_output():
    first, again, other = (simulate("fan-distribution", "--repetitions", 5, "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("file", sorted(SCENARIOS.glob("*.yaml")), ids=lambda file: file.stem)
def test_every_shipped_scenario_runs_and_prorata_completes_its_jobs(file, tmp_path):
    if file.stem in LONG:
        text = file.read_text().replace("count: 10000", "count: 200").replace("00, interval", ", interval")
        (file := tmp_path / file.name).write_text(text)
    results = report("simulate", file, "--repetitions", 1)["results"]
    ours = [result for result in results if result["scheme"] in ("prorata", "agreement", "algorithm-1")]
    assert ours and all(result["failed"] == 0 and result["mean"] > 0 for result in ours)


def test_cpus_never_slow_a_gpu_and_its_loss_loses_nothing(tmp_path):
    results = {result["case"]: result for result in simulate("gpu-beside-cpus")}
    growing = [results[case]["mean"] for case in ("the GPU alone", "with 1 CPU", "with 4 CPUs", "with 16 CPUs")]
    assert growing == sorted(growing, reverse=True)
    assert results["with 64 CPUs"]["mean"] == pytest.approx(growing[0] / 1.64, rel=0.02)
    # The small GPU holds 7 of the 30.5 GiB, and the CPUs share the rest, with little parity.
    small = results["a small GPU with 16 CPUs"]
    assert small["median"] == pytest.approx(results["16 CPUs alone"]["mean"] * (1 - 7 / 30.5), rel=0.04)
    assert small["storage"] == 1.25
    for case in ("with 16 CPUs; the GPU dies", "a small GPU with 16 CPUs; it dies"):
        assert results[case]["failed"] == 0 and results[case]["max"] < 1.05 * results["16 CPUs alone"]["mean"]

    (tmp_path / "s.yaml").write_text((SCENARIOS / "gpu-beside-cpus.yaml").read_text().replace("40GiB", "30GiB"))
    refused = run("simulate", tmp_path / "s.yaml")
    assert refused.returncode == 2 and "'the GPU alone', the job's matrix of 30.5 GiB does not fit" in refused.stderr


def test_the_traces_have_every_job_and_a_bad_scenario_writes_none(tmp_path):
    scenario = {"nodes": [{"count": 2, "capacity": 1}], "job": {"rows": 1000, "depth": 1000}, "arrivals": {"jobs": 3},
                "repetitions": 2, "schemes": [{"name": "uncoded", "label": ODD_NAME}], "links": {"delay": 0}}
    (tmp_path / "s.yaml").write_text(json.dumps({**scenario, "tolerat": 1}))
    done = run("simulate", tmp_path / "s.yaml", "--traces", tmp_path / "t.csv")
    assert done.returncode == 2 and "s.yaml:1: unknown key" in done.stderr and not (tmp_path / "t.csv").exists()
    (tmp_path / "s.yaml").write_text(json.dumps(scenario))
    assert ODD_NAME in run("simulate", tmp_path / "s.yaml", "--traces", tmp_path / "t.csv").stdout
    with open(tmp_path / "t.csv") as file:
        rows = list(csv.DictReader(file))
    assert {row["scheme"] for row in rows} == {ODD_NAME}
    assert [float(row["arrival"]) for row in rows] == pytest.approx([0, 0.001, 0.002] * 2)


def test_a_live_clusters_block_times_set_the_simulated_speeds(make_cluster):
    cluster = make_cluster(2, tolerate=0)
    cluster.up()
    scenario = {"cluster": "cluster.yaml", "measured": "status.json", "job": {"rows": 100_000}, "links": {"delay": 0}}
    (cluster.folder / "s.yaml").write_text(json.dumps({**scenario, "schemes": "proportional", "repetitions": 10}))
    (cluster.folder / "status.json").write_text(json.dumps(cluster.report("status")))
    assert "computed nothing yet" in run("simulate", cluster.folder / "s.yaml").stderr

    multiply(cluster, *operands(2000, 200, 100))
    status = cluster.report("status")
    (cluster.folder / "status.json").write_text(json.dumps(status))
    rate = 0
    for times in (agent["block_times"] for agent in status["agents"]):
        points = times["quantiles"]
        assert len(points) == 101 and points[-1] == times["max"]
        rate += times["rows"] * 100 / (sum(points) - (points[0] + points[-1]) / 2)
    assert report("simulate", cluster.folder / "s.yaml")["results"][0]["mean"] == pytest.approx(1e5 / rate, rel=0.1)
