"""The example alert rules, before promtool and against what real agents serve."""

import contextlib
import http.client
import json
import re
import subprocess

from helpers import endpoint, installed, multiply, operands, save, wait_for
from rig.cluster import BUILD

RULES = BUILD.parent / "config/prometheus/alerts.yml"


def promtool(*words):
    done = subprocess.run([installed("promtool"), *words], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def scrape(cluster, index):
    """The values by series, with the labels that Prometheus adds."""
    host, port = endpoint(cluster.nodes[index]["metrics"])
    with contextlib.closing(http.client.HTTPConnection(host, port, timeout=30)) as agent:
        agent.request("GET", "/metrics")
        samples = re.findall(r"^(\w+)(?:{(.*)})? (\S+)$", agent.getresponse().read().decode(), re.MULTILINE)
    return {f'{name}{{job="p",instance="n{index}",{labels}}}': float(value) for name, labels, value in samples}


def up_with_metrics(cluster):
    for node in cluster.nodes:
        node["metrics"] = f"127.0.0.1:{cluster.reserve_port()}"
    cluster.write()
    cluster.up()


def test_the_rules_are_valid_and_fire_in_their_own_cases_only():
    assert "SUCCESS" in promtool("check", "rules", "--lint-fatal", RULES)
    assert "SUCCESS" in promtool("test", "rules", RULES.with_name("alerts_test.yml"))


def test_an_agent_serves_every_metric_that_the_rules_name(make_cluster):
    named = set(re.findall(r"(?<![:\w])prorata_\w+", RULES.read_text()))
    assert {"prorata_matrix_can_lose", "prorata_settled", "prorata_operations_total"} <= named
    cluster = make_cluster(2)
    up_with_metrics(cluster)
    cluster.report("put", "A", *save(cluster.folder, a=operands(400, 20, 1)[0]))
    wait_for(lambda: any("can_lose" in series for series in scrape(cluster, 0)))
    assert named <= {series.partition("{")[0] for series in scrape(cluster, 0)}


def test_a_real_straggler_and_a_real_loss_raise_their_alerts(make_cluster, tmp_path):
    cluster = make_cluster([{"cpu_limit": limit} for limit in (0.5, 0.5, 0.01, 0.5)], name="lab", repair_after="never")
    up_with_metrics(cluster)
    a, x = operands(6000, 600, 300)
    cluster.report("put", "A", *save(cluster.folder, a=a))
    multiply(cluster, a, x, stored="@A")
    cluster.kill(3)
    multiply(cluster, a, x, stored="@A")  # with no parity to spare, the straggler has to finish its blocks

    def scrape_once_noticed():
        samples = {series: value for index in range(3) for series, value in scrape(cluster, index).items()}
        return any("can_lose" in series and value == 0 for series, value in samples.items()) and samples

    # Half an hour in which all stays as it is, and the work so far is done a hundred times a minute.
    series = [
        {"series": name, "values": f"0+{100 * value:f}x30" if re.search("(_total|_sum){", name) else f"{value:f}x30"}
        for name, value in wait_for(scrape_once_noticed).items()
    ]
    firing = ['{alertname="ProrataMatrixAtRisk",matrix="A"}', '{alertname="ProrataStraggler",node="n2"}']
    check = {
        "expr": 'count by (alertname, matrix, node) (ALERTS{alertstate="firing"})',
        "eval_time": "30m",
        "exp_samples": [{"labels": labels, "value": 1} for labels in firing],
    }
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "case.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    assert "SUCCESS" in promtool("test", "rules", tmp_path / "case.yml")
