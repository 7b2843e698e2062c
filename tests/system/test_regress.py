"""`regress` against a direct least-squares solve."""

import csv
import contextlib
import json
import signal
import subprocess

import numpy as np
import pytest

from helpers import ODD_NAME, SLOW, products_held, running, save, up_with_gate, wait_for
from rig.cluster import PROGRAM


def write_table(file, y, **columns):
    with open(file, "w", newline="") as text:
        csv.writer(text).writerows([["y", *columns], *zip(y, *columns.values())])
    return file


def direct(a, y):
    """The intercept, then the coefficients; the shortest scaled ones if there are many."""
    centred = a - a.mean(axis=0)
    scale = np.linalg.norm(centred, axis=0)
    x = np.linalg.lstsq(centred / scale, y - y.mean(), rcond=1e-12)[0] / scale
    return [y.mean() - a.mean(axis=0) @ x, *x]


def terms(fit):
    return [fit["intercept"], *fit["coefficients"].values()]


def problem(rows=500, columns=6, independence=1.0, noise=0.1, seed=0):
    """Columns of very different scale and offset, which differ from one common column by `independence`."""
    generator = np.random.default_rng(seed)
    a = generator.standard_normal((rows, 1)) + independence * generator.standard_normal((rows, columns))
    y = 3 + a @ generator.uniform(1, 2, columns) + noise * generator.standard_normal(rows)
    return (a + generator.uniform(0, 50, columns)) * np.logspace(-6, 6, columns), y


def regress(cluster, a, y, *flags):
    return cluster.report("regress", *save(cluster.folder, data=np.column_stack([y, a])), "--target", 1, *flags)


@pytest.mark.parametrize("columns, independence, noise", [(6, 1, 0.1), (6, 1e-5, 0.1), (6, 1e-6, 0), (80, 1e-4, 1)])
def test_collinear_columns_of_very_different_scale(trio, columns, independence, noise):
    a, y = problem(columns=columns, independence=independence, noise=noise)
    fit = regress(trio, a, y)
    assert fit["converged"] and terms(fit) == pytest.approx(direct(a, y), rel=1e-6, abs=0)
    assert fit["r_squared"] == pytest.approx(1 - np.var(y - a @ terms(fit)[1:]) / np.var(y))
    assert trio.report("ls")["matrices"] == []


@pytest.mark.parametrize("noise", [0, 1e-7, 1])
def test_columns_that_sum_to_a_constant_get_the_shortest_solution(trio, noise):
    a, y = problem(noise=noise, independence=0.01)
    groups = np.eye(3)[np.arange(len(y)) % 3]
    a, y = np.column_stack([a, groups]), y + groups @ [1, 2, 4]
    assert terms(regress(trio, a, y)) == pytest.approx(direct(a, y), rel=1e-6, abs=0)


def test_gradient_descent_converges_or_says_that_it_has_not(trio):
    a, y = problem()
    assert terms(regress(trio, a, y, "--method", "gd")) == pytest.approx(direct(a, y), rel=1e-6, abs=0)
    for method in ("gd", "lsqr"):
        fit = regress(trio, a, y, "--method", method, "--iterations", 2)
        assert (fit["converged"], fit["iterations"]) == (False, 2) and "not converged" in fit["warnings"][0]
    assert "NOT CONVERGED" in trio.run("regress", trio.folder / "data.npy", "--target", 1, "--iterations", 2).stdout


def test_constant_and_duplicated_columns_are_named_and_the_coefficients_saved(trio, tmp_path):
    x = np.arange(10.0)
    table = write_table(tmp_path / "d.csv", 1 + 4 * x + x**2, x=x, one=0 * x + 0.1, again=x, **{"=" + ODD_NAME: x**2})
    fit = trio.report("regress", table, "--target", "y", "-o", tmp_path / "fit.csv")
    assert fit["coefficients"] == pytest.approx({"x": 2, "one": 0, "again": 2, "=" + ODD_NAME: 1})
    assert "'one' is constant" in fit["warnings"][0] and "'again' duplicates 'x'" in fit["warnings"][1]
    with open(tmp_path / "fit.csv") as saved:
        rows = list(csv.reader(saved))[1:]
    assert [float(value) for _, value in rows] == terms(fit) and rows[-1][0] == "'=" + ODD_NAME


def test_columns_that_differ_only_by_rounding_count_as_constant_or_duplicated(trio, tmp_path):
    u = np.array([0.1, 0.3, 0.6, 1.2])
    table = write_table(tmp_path / "d.csv", 4 * u + [0, 0.1, -0.1, 0], c=[0.3, 0.1 + 0.2, 0.3, 0.3], t=1.7e9 - u, u=u)
    slope = np.polyfit(u, 4 * u + [0, 0.1, -0.1, 0], 1)[0]
    assert terms(trio.report("regress", table, "--target", "y"))[1:] == pytest.approx([0, -slope / 2, slope / 2])
    done = trio.run("regress", table, "--target", "y", "-o", table)
    assert done.returncode == 2 and "input" in done.stderr


@pytest.mark.parametrize("cell, flags", [("", ["--skip-incomplete"]), ("nan", ["--skip-incomplete"]), ("red", [])])
def test_a_missing_value_or_text_names_its_column(trio, tmp_path, cell, flags):
    table = write_table(tmp_path / "d.csv", [3, 5, 7, 9, 11], age=[1, 2, 3, 4, 5], size=[5, cell, 2, 7, 1])
    done = trio.run("regress", table, "--target", "y")
    assert done.returncode == 2 and "'size'" in done.stderr and "--drop" in done.stderr
    fit = trio.report("regress", table, "--target", "y", *(flags or ["--drop", "size"]))
    assert terms(fit)[:2] == pytest.approx([1, 2]) and fit["rows"] == 5 - len(flags)


def test_an_unknown_target_a_constant_one_and_one_alone(trio, tmp_path):
    done = trio.run("regress", write_table(tmp_path / "d.csv", [2, 2], height=[1, 3]), "--target", "heigth")
    assert done.returncode == 2 and "did you mean 'height'" in done.stderr
    fit = trio.report("regress", tmp_path / "d.csv", "--target", "y")
    assert terms(fit) == [2, 0] and fit["r_squared"] is None
    for flags in (["--drop", "y"], []):  # y is constant, so it explains nothing either
        done = trio.run("regress", tmp_path / "d.csv", "--target", "height", *flags)
        assert done.returncode == 2 and "no column is left" in done.stderr


def test_row_names_and_totals_are_not_fitted(trio, tmp_path):
    (tmp_path / "d.csv").write_text("rownames,x,y\n1,2,5\n2,3,6\n3,7,16\n4,8,17\nTotal,20,44\n")
    fit = trio.report("regress", tmp_path / "d.csv", "--target", "y")
    assert terms(fit) == pytest.approx(np.polyfit([2, 3, 7, 8], [5, 6, 16, 17], 1)[::-1])
    assert "'rownames'" in fit["warnings"][0] and "'Total'" in fit["warnings"][1]
    assert trio.report("regress", tmp_path / "d.csv", "--target", "y", "--total-rows", "keep")["rows"] == 5


def test_every_column_with_nan_or_inf_is_named(trio, tmp_path):
    table = write_table(tmp_path / "d.csv", [1, 2, 4], a=[np.nan, 1, 2], b=[5, 1, 2], c=[1, 2, np.inf])
    done = trio.run("regress", table, "--target", "y")
    assert done.returncode == 2 and "'a'" in done.stderr and "'c'" in done.stderr and "'b'" not in done.stderr


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_killed_agent_changes_only_rounding_and_ctrl_c_leaves_nothing_stored(make_cluster, is_interrupted):
    cluster = make_cluster([SLOW] * 3)
    up_with_gate(cluster)
    a, y = problem(rows=33000, columns=12, independence=0.1)  # rows so short that BLAS gets them, and so the gate
    command = [PROGRAM, "regress", *save(cluster.folder, data=np.column_stack([y, a])), "--target", 1, "--json"]
    command += ["-c", cluster.file, "--method", "gd", "--iterations", 10**6 if is_interrupted else 100]
    with contextlib.ExitStack() as stack:
        with products_held(cluster) as have_all_begun:
            job = stack.enter_context(running(*command, stdout=subprocess.PIPE))
            wait_for(have_all_begun)
            job.send_signal(signal.SIGINT) if is_interrupted else cluster.kill(0)
        printed = job.communicate(timeout=120)[0]
    assert job.returncode == (-signal.SIGINT if is_interrupted else 0) and cluster.report("ls")["matrices"] == []
    if not is_interrupted:
        undisturbed = regress(cluster, a, y, "--method", "gd", "--iterations", 100)
        assert terms(json.loads(printed)) == pytest.approx(terms(undisturbed), rel=1e-10, abs=0)
