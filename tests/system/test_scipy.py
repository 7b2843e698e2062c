"""Every public function of SciPy that takes a LinearOperator, on a stored matrix."""

import inspect

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize as optimize
import scipy.sparse
import scipy.sparse.linalg as linalg
from scipy.linalg import interpolative

import prorata

GENERATOR = np.random.default_rng(0)
TALL = GENERATOR.standard_normal((60, 24))
SPD = TALL.T @ TALL / 60 + np.eye(24)
LOW_RANK = TALL[:, :4] @ TALL[:4]
X = GENERATOR.standard_normal(24)
SOLVERS = ["bicg", "bicgstab", "cg", "cgs", "gcrotmk", "gmres", "lgmres", "minres", "qmr", "tfqmr"]


@pytest.fixture(scope="module")
def stored(trio):
    with prorata.connect(trio.file) as client:
        arrays = {"tall": TALL, "spd": SPD, "inverse": np.linalg.inv(SPD), "low_rank": LOW_RANK, "complex": SPD + 1j}
        yield {name: client.put(name, array) for name, array in arrays.items()}


def test_no_function_that_documents_an_operator_is_left_out():
    ours = inspect.getsource(inspect.getmodule(stored))
    results = {"LbfgsInvHessProduct", "OptimizeResult"}  # which hold operators, and take none
    for module in (linalg, scipy.linalg, interpolative, optimize):
        names = {name for name in dir(module) if "LinearOperator" in (getattr(module, name).__doc__ or "")}
        assert {name for name in names - results if not name.startswith("_") and name not in ours} == set()


@pytest.mark.filterwarnings("ignore:.*without specifying `atol`")
@pytest.mark.parametrize("name", SOLVERS)
def test_linear_solvers(stored, name):
    solve = getattr(linalg, name)
    inverse = stored["inverse"]
    preconditioner = {"M1": inverse, "M2": stored["spd"] * inverse} if name == "qmr" else {"M": inverse}
    for options in ({}, preconditioner):
        assert solve(stored["spd"], SPD @ X, **options)[0] == pytest.approx(X, abs=1e-3)
    if name not in ("cg", "minres"):
        assert solve(stored["complex"], (SPD + 1j) @ X)[0] == pytest.approx(X, abs=1e-3)


@pytest.mark.parametrize("solve", [linalg.lsqr, linalg.lsmr])
def test_least_squares(stored, solve):
    assert solve(stored["tall"], TALL @ X, atol=1e-12, btol=1e-12)[0] == pytest.approx(X, abs=1e-5)


def test_eigenvalues(stored):
    values = np.linalg.eigvalsh(SPD)
    assert linalg.eigsh(stored["spd"], 2, v0=X)[0] == pytest.approx(values[-2:])
    assert np.sort(linalg.eigs(stored["spd"], 2, v0=X)[0].real) == pytest.approx(values[-2:])
    assert linalg.eigsh(stored["spd"], 2, v0=X, sigma=0, OPinv=stored["inverse"])[0] == pytest.approx(values[:2])
    assert linalg.eigsh(stored["spd"], 1, v0=X, sigma=0.5)[0] == pytest.approx(values[:1])
    generalised = linalg.eigsh(stored["spd"], 2, v0=X, M=stored["inverse"], Minv=stored["spd"])[0]
    assert generalised == pytest.approx(values[-2:] ** 2)
    inverse = stored["inverse"]
    found = linalg.lobpcg(stored["spd"], TALL[:24, :2].copy(), B=inverse, M=inverse, tol=1e-6, maxiter=300)[0]
    assert np.sort(found) == pytest.approx(values[-2:] ** 2)


@pytest.mark.parametrize("solver", ["arpack", "lobpcg", "propack"])
def test_singular_values(stored, solver):
    if solver == "propack" and not getattr(linalg._eigen._svds, "HAS_PROPACK", True):
        pytest.skip("this SciPy has PROPACK switched off")
    for a in (stored["tall"], stored["tall"].T):
        found = linalg.svds(a, 3, solver=solver, maxiter=200, random_state=0)[1]
        assert found == pytest.approx(np.linalg.svd(TALL)[1][2::-1])


def test_matrix_functions_and_norms(stored):
    a, expected = stored["spd"], scipy.linalg.expm(SPD) @ X
    assert linalg.expm_multiply(a, X, traceA=a.diagonal().sum()) == pytest.approx(expected)
    with pytest.warns(UserWarning, match="[Tt]race"):
        assert linalg.expm_multiply(a, X, start=0, stop=1, num=3)[-1] == pytest.approx(expected)
    assert linalg.onenormest(a, t=24) == pytest.approx(np.linalg.norm(SPD, 1))
    assert np.linalg.norm(SPD, 1) / 3 <= linalg.onenormest(a) <= 1.000001 * np.linalg.norm(SPD, 1)
    if hasattr(linalg, "funm_multiply_krylov"):
        assert linalg.funm_multiply_krylov(scipy.linalg.expm, a, X) == pytest.approx(expected, rel=1e-4)


def test_interpolative_decompositions(stored):
    a = stored["low_rank"]
    assert interpolative.svd(a, 4)[1] == pytest.approx(np.linalg.svd(LOW_RANK)[1][:4])
    columns, projection = interpolative.interp_decomp(a, 4)
    assert LOW_RANK[:, columns[:4]] @ projection == pytest.approx(LOW_RANK[:, columns[4:]])
    assert 4 <= interpolative.estimate_rank(a, 1e-9) <= 12
    assert interpolative.estimate_spectral_norm(a) == pytest.approx(np.linalg.norm(LOW_RANK, 2), rel=0.1)
    found = interpolative.estimate_spectral_norm_diff(a, stored["tall"])
    assert found == pytest.approx(np.linalg.norm(LOW_RANK - TALL, 2), rel=0.1)


@pytest.mark.parametrize("method", ["trf", "dogbox"])
def test_bounded_and_nonlinear_least_squares(stored, method):
    a = stored["tall"]
    found = optimize.least_squares(lambda x: a @ (x - X), 0 * X, lambda x: a, method=method)
    assert found.x == pytest.approx(X, abs=1e-4)
    bounded = optimize.lsq_linear(a, TALL @ X, (0, np.inf))
    assert bounded.x == pytest.approx(optimize.nnls(TALL, TALL @ X)[0], abs=1e-3)


@pytest.mark.parametrize("method", ["Newton-CG", "trust-ncg", "trust-krylov", "trust-constr"])
def test_a_hessian(stored, method):
    a = stored["spd"]
    problem = {"fun": lambda x: (x - X) @ a @ (x - X) / 2, "jac": lambda x: a @ (x - X), "x0": 0 * X, "method": method}
    assert optimize.minimize(**problem, hessp=lambda x, p: a @ p).x == pytest.approx(X, abs=1e-3)
    if method in ("Newton-CG", "trust-constr"):  # the others take no operator, not even SciPy's own
        assert optimize.minimize(**problem, hess=lambda x: a).x == pytest.approx(X, abs=1e-3)


def test_the_hessian_of_a_constraint(stored):
    a = stored["spd"]
    ball = optimize.NonlinearConstraint(lambda x: x @ a @ x, 0, 1, lambda x: 2 * (a @ x), lambda x, v: 2 * v[0] * a)
    found = optimize.minimize(
        lambda x: -X @ x, X / 50, jac=lambda x: -X, hess=lambda x: 0 * a, constraints=ball, method="trust-constr"
    )
    direction = np.linalg.solve(SPD, X)
    assert found.x == pytest.approx(direction / np.sqrt(X @ direction), abs=1e-3)


def test_a_preconditioner_for_root_finding(stored):
    found = optimize.newton_krylov(lambda x: stored["spd"] @ (x - X), 0 * X, inner_M=stored["inverse"])
    assert found == pytest.approx(X, abs=1e-4)
    assert optimize.KrylovJacobian(inner_M=stored["inverse"]).preconditioner is stored["inverse"]


def test_it_mixes_with_scipys_own_operators_and_sparse_matrices(stored):
    a, other = stored["spd"], linalg.aslinearoperator(2 * SPD)
    assert isinstance(a, linalg.LinearOperator) and linalg.aslinearoperator(a) is a
    for mixed, expected in [
        (a + other, 3 * SPD), (other - a, SPD), (a - other, -SPD),
        (a @ other, 2 * SPD @ SPD), (other @ a, 2 * SPD @ SPD),
        (a**2, SPD @ SPD), (other * -a, -2 * SPD @ SPD),
    ]:
        assert mixed @ X == pytest.approx(expected @ X) and mixed.H @ TALL.T == pytest.approx(expected @ TALL.T)
    assert a(X) == pytest.approx(SPD @ X)
    for kind in (scipy.sparse.csr_matrix, scipy.sparse.csr_array, scipy.sparse.coo_matrix):
        assert kind(TALL) @ a == pytest.approx(TALL @ SPD) and a @ kind(SPD) == pytest.approx(SPD @ SPD)
