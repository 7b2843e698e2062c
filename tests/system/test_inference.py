"""Standard errors, categorical columns and ridge, against certified values, exact arithmetic and statsmodels."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.api as sm
import statsmodels.formula.api as smf

import prorata
from helpers import ODD_NAME, save

# From NIST's Statistical Reference Datasets: the intercept and six coefficients, each with its standard error.
LONGLEY = np.array([
    [-3482258.63459582, 890420.383607373],
    [15.0618722713733, 84.9149257747669],
    [-0.358191792925910e-01, 0.334910077722432e-01],
    [-2.02022980381683, 0.488399681651699],
    [-1.03322686717359, 0.214274163161675],
    [-0.511041056535807e-01, 0.226073200069370],
    [1829.15146461355, 455.478499142212],
])


def estimates(fit):
    return np.r_[fit.intercept, fit.coefficients], np.r_[fit.intercept_standard_error, fit.standard_errors]


def assert_as_in(fit, model, tolerance=1e-8):
    found = *estimates(fit), np.r_[fit.intercept_t_value, fit.t_values], np.r_[fit.intercept_p_value, fit.p_values]
    for ours, theirs, slack in zip(found, (model.params, model.bse, model.tvalues, model.pvalues), (1, 1, 1, 1000)):
        assert ours == pytest.approx(np.asarray(theirs), rel=slack * tolerance, abs=1e-290)
    assert fit.residual_degrees_of_freedom == model.df_resid and fit.r_squared == pytest.approx(model.rsquared)
    assert fit.residual_standard_error == pytest.approx(model.scale**0.5, rel=tolerance)


def survey(rows=240):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({
        "region": generator.choice(["west", "None", "east, far", 'the "north"', "Süd"], rows),
        "age": generator.integers(18, 80, rows),
        "dose": generator.choice([2, 10, 100], rows),
        "smoker": generator.choice(["Yes", "No"], rows),
    })
    return frame.assign(y=0.1 * frame.age + 2 * (frame.smoker == "Yes") + generator.standard_normal(rows))


def test_longley_from_a_file_a_frame_and_a_stored_matrix(trio, client, tmp_path):
    frame = sm.datasets.longley.load_pandas().data
    frame.to_csv(tmp_path / "longley.csv", index=False)
    found = trio.report("regress", tmp_path / "longley.csv", "--target", "TOTEMP")
    assert [found["intercept"], *found["coefficients"].values()] == pytest.approx(LONGLEY[:, 0], rel=1e-11)
    errors = [found["intercept_standard_error"], *found["standard_errors"].values()]
    assert errors == pytest.approx(LONGLEY[:, 1], rel=1e-10) and found["residual_degrees_of_freedom"] == 9
    assert found["residual_standard_error"] == pytest.approx(304.854073561965, rel=1e-11)
    assert found["r_squared"] == pytest.approx(0.995479004577296, rel=1e-13)
    assert found["p_values"]["UNEMP"] == pytest.approx(0.002535, rel=1e-3) and found["t_values"]["UNEMP"] < -4
    stored = client.put("X", frame.drop(columns="TOTEMP"))
    for fit in prorata.regress(frame, "TOTEMP", cluster=client), prorata.regress(stored, frame.TOTEMP):
        assert np.array(estimates(fit)).T == pytest.approx(LONGLEY, rel=1e-9)


@pytest.mark.parametrize("coefficients", [np.ones(6), 0.1 ** np.arange(6)], ids=["Wampler1", "Wampler2"])
def test_wamplers_exact_polynomials(client, coefficients):
    powers = np.vander(np.arange(21.0), 6, increasing=True)
    values, errors = estimates(prorata.regress(powers[:, 1:], powers @ coefficients, cluster=client))
    assert values == pytest.approx(coefficients, rel=1e-8) and all(errors < 1e-8 * coefficients)


def test_standard_errors_keep_their_digits_where_the_normal_equations_have_none(client):
    x = np.linspace(-8.8, -3.1, 82)  # as in NIST's Filip, whose scaled columns have a condition number of 4e9
    powers = np.vander(x, 11, increasing=True)
    with pytest.warns(prorata.ResultWarning, match="nearly combinations"):
        fit = prorata.regress(powers[:, 1:], np.random.default_rng(0).standard_normal(82), cluster=client)
    exact = np.vectorize(Fraction)(powers)
    system = np.column_stack([exact.T @ exact, np.vectorize(Fraction)(np.eye(11))])
    for pivot in range(11):
        row = system[pivot] / system[pivot, pivot]
        system -= np.outer(system[:, pivot], row)
        system[pivot] = row
    expected = np.sqrt(system[:, 11:].diagonal().astype(float))
    assert estimates(fit)[1] / fit.residual_standard_error == pytest.approx(expected, rel=1e-5)
    assert fit.residual_degrees_of_freedom == 71


@pytest.mark.parametrize(
    "form", ["array", "int8", "sparse", "stored", "stored sparse", "transposed", "pieces", "float32"]
)
def test_every_kind_of_data_agrees_with_statsmodels(client, form):
    generator = np.random.default_rng(1)
    x = generator.integers(1, 90, (3000, 70)) * (generator.random((3000, 70)) < 0.2)
    y = 5 + x @ generator.uniform(0.01, 0.05, 70) + 3 * generator.standard_normal(3000)
    data = {
        "array": lambda: x,
        "int8": lambda: x.astype(np.int8),
        "sparse": lambda: scipy.sparse.csc_matrix(x),
        "stored": lambda: client.put("X", x.astype(np.int8)),
        "stored sparse": lambda: client.put("X", scipy.sparse.csr_matrix(x)),
        "transposed": lambda: client.put("X", x.T).T,
        "pieces": lambda: iter(np.split(x, 3)),
        "float32": lambda: client.put("X", x.astype(np.float32)),
    }[form]()
    fit = prorata.regress(data, y, cluster=client)
    assert_as_in(fit, sm.OLS(y, sm.add_constant(x)).fit(), 1e-4 if form == "float32" else 1e-8)
    assert fit.warnings == [] and [info.name for info in client.ls()] in ([], ["X"])


def test_categorical_columns_as_in_statsmodels(trio, client, tmp_path):
    frame = survey()
    model = smf.ols("y ~ C(region) + age + C(dose) + C(smoker)", frame).fit()
    names = {name.replace("C(", "").replace(")[T.", "["): name for name in model.params.index[1:]}
    frame.to_csv(tmp_path / "d.csv", index=False)
    done = trio.run("regress", tmp_path / "d.csv", "--target", "y")
    assert done.returncode == 2 and "--categorical 'region'" in done.stderr and "'smoker'" in done.stderr
    flags = ["--categorical", "region", "--categorical", "dose", "--categorical", "smoker"]
    found = trio.report("regress", tmp_path / "d.csv", "--target", "y", *flags)
    assert found["coefficients"] == pytest.approx({ours: model.params[theirs] for ours, theirs in names.items()})
    assert found["standard_errors"] == pytest.approx({ours: model.bse[theirs] for ours, theirs in names.items()})
    assert "smoker[Yes]" in names and "dose[10]" in names and found["warnings"] == []

    with pytest.raises(prorata.InputError, match="'region'.*'smoker'.*categorical="):
        prorata.regress(frame, "y", cluster=client)
    fit = prorata.regress(frame.astype({"smoker": "category"}), "y", categorical=["region", "dose"], cluster=client)
    assert dict(zip(fit.names, fit.coefficients)) == pytest.approx(found["coefficients"])
    numbers = frame[["y", "age", "dose"]].to_numpy()
    found = trio.report("regress", *save(tmp_path, d=numbers), "--target", 1, "--categorical", 3)
    fit = prorata.regress(numbers[:, 1:], numbers[:, 0], categorical=[1], cluster=client)
    assert list(found["coefficients"]) == ["2", "3[10]", "3[100]"] and fit.names == ["0", "1[10]", "1[100]"]
    assert fit.coefficients == pytest.approx(smf.ols("y ~ age + C(dose)", frame).fit().params.to_numpy()[[3, 1, 2]])


def test_a_level_that_only_incomplete_rows_have_is_not_the_baseline(trio, tmp_path):
    (tmp_path / "d.csv").write_text("g,x,y\nb,1,1\nc,2,13\na,nan,0\nb,3,3\nc,5,16\n,1,7\nb,4,4\n")
    flags = [tmp_path / "d.csv", "--target", "y", "--categorical", "g"]
    done = trio.run("regress", *flags)
    assert done.returncode == 2 and "line 7" in done.stderr and "--skip-incomplete" in done.stderr
    assert trio.report("regress", *flags, "--skip-incomplete")["coefficients"] == pytest.approx({"g[c]": 11, "x": 1})
    assert "target" in trio.run("regress", *flags, "--categorical", "y", "--skip-incomplete").stderr


@pytest.mark.parametrize("levels", [2, 3, 40, 1500])
@pytest.mark.parametrize("is_stored", [False, True])
def test_indicators_that_sum_to_the_intercept_get_a_warning(client, levels, is_stored):
    generator = np.random.default_rng(2)
    groups = np.eye(levels)[np.arange(2 * levels + 60) % levels]
    others = np.column_stack([generator.standard_normal(len(groups)), generator.random(len(groups)) < 0.5])
    x, y = np.column_stack([others, groups]), generator.standard_normal(len(groups))

    def fit_to(data):
        return prorata.regress(client.put("X", scipy.sparse.csr_matrix(data)) if is_stored else data, y, cluster=client)

    with pytest.warns(prorata.ResultWarning) as caught:
        fit = fit_to(x)
    assert "indicators '2', '3'" in str(caught[-1].message) and "sum to the intercept" in str(caught[-1].message)
    without_one = fit_to(x[:, :-1])
    assert without_one.warnings == [] and fit.coefficients[:2] == pytest.approx(without_one.coefficients[:2])
    if levels > 1000:
        assert "costly" in fit.standard_errors_note and np.isnan(fit.standard_errors).all()
        return
    assert fit.standard_errors[:2] == pytest.approx(without_one.standard_errors[:2])
    assert np.isnan([fit.intercept_standard_error, *fit.standard_errors[2:]]).all()
    assert fit.residual_degrees_of_freedom == without_one.residual_degrees_of_freedom == len(x) - levels - 2


@pytest.mark.parametrize("is_stored", [False, True])
def test_only_the_undetermined_terms_lose_their_standard_errors(client, is_stored):
    a, b, c, y = np.random.default_rng(3).standard_normal((4, 50)) + 2
    x = np.column_stack([a, b, a + b, c, np.full(50, 7.0)])
    with pytest.warns(prorata.ResultWarning) as caught:
        fit = prorata.regress(client.put("X", x) if is_stored else x, y, cluster=client)
    assert "'0', '1', '2' are combinations" in str(caught[-1].message) and "'4'" in fit.standard_errors_note
    expected = sm.OLS(y, sm.add_constant(x[:, [0, 1, 3]])).fit().bse
    assert estimates(fit)[1] == pytest.approx([expected[0], *[np.nan] * 3, expected[3], np.nan], nan_ok=True)
    exact = prorata.regress(x[:3, :2], y[:3], cluster=client)
    assert exact.residual_degrees_of_freedom == 0 and "no residual degree" in exact.standard_errors_note


@pytest.mark.parametrize("rows", [8, 200])
def test_ridge_penalises_the_coefficients_in_their_own_units(trio, client, tmp_path, rows):
    generator = np.random.default_rng(4)
    x = generator.standard_normal((rows, 12)) * np.logspace(-2, 2, 12) + 5
    x, y = np.column_stack([x, 3 * x[:, 6]]), generator.standard_normal(rows)
    centred = x - x.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + 2.5 * np.eye(13), centred.T @ y)
    for data in x, client.put("X", x):
        fit = prorata.regress(data, y, ridge=2.5, cluster=client)
        assert fit.coefficients == pytest.approx(expected, rel=1e-7) and "ridge" in fit.standard_errors_note
        assert fit.r_squared == pytest.approx(1 - np.var(y - x @ expected) / np.var(y)) and fit.warnings == []
    found = trio.report("regress", "@X", "--target", *save(tmp_path, y=y), "--ridge", 2.5)
    assert found["intercept"] == pytest.approx(y.mean() - x.mean(axis=0) @ expected)
    assert set(found["standard_errors"].values()) == {None}
    assert trio.run("regress", "@X", "--target", tmp_path / "y.npy", "--ridge", -1).returncode == 2


def test_a_stored_matrix_takes_its_target_from_a_file(trio, client, tmp_path):
    frame = survey()
    client.put("X", frame[["age", "dose"]])
    frame[["y", "age"]].to_csv(tmp_path / "y.csv")
    for target, flags, why in [
        (tmp_path / "y.csv", [], "--drop the others"),
        ("y", [], "is a file"),
        (*save(tmp_path, short=np.ones(3)), [], "240 rows"),
        (*save(tmp_path, gap=np.r_[np.ones(239), np.nan]), [], "nan in row 240"),
        (tmp_path / "y.csv", ["--categorical", 1], "--categorical"),
    ]:
        done = trio.run("regress", "@X", "--target", target, *flags)
        assert done.returncode == 2 and why in done.stderr
    table = trio.run("regress", "@X", "--target", tmp_path / "y.csv", "--drop", "age").stdout
    model = smf.ols("y ~ age + dose", frame).fit()
    expected = [1, *(column["age"] for column in (model.params, model.bse, model.tvalues, model.pvalues))]
    assert [float(cell) for cell in table.splitlines()[2].split()] == pytest.approx(expected, rel=5e-3)
    assert "on 237 degrees of freedom" in table


def test_faults_in_python_are_worded_for_python(client):
    frame = pd.DataFrame({ODD_NAME: pd.array([1, None, 4, 2, 8], "Int64"), "y": [3.0, 1, 9, 5, 17]})
    with pytest.raises(prorata.InputError, match="row 1 .*give skip_incomplete"):
        prorata.regress(frame, "y", cluster=client)
    with pytest.raises(prorata.InputError, match="no column 'z'"):
        prorata.regress(frame, "z", cluster=client)
    with pytest.raises(prorata.InputError, match="different indices"):
        prorata.regress(frame, frame.y[::-1], cluster=client)
    with pytest.warns(prorata.ResultWarning, match="skipped 1 row"):
        fit = prorata.regress(frame, "y", skip_incomplete=True)  # on local agents
    assert (fit.intercept, *fit.coefficients) == pytest.approx((1, 2))
    assert ODD_NAME in repr(fit) and "<img" not in fit._repr_html_() and "&lt;img" in fit._repr_html_()
    with pytest.raises(prorata.InputError, match="standard_errors is 'no'; give True or False"):
        prorata.regress(np.eye(3), np.ones(3), standard_errors="no", cluster=client)
