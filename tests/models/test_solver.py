import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

import icl_dro
from icl_dro.baselines import kernel as classical
from icl_dro.core.predictor import at_radii
from icl_dro.models import Solver
from icl_dro.models.solver.kernels import KERNELS
from icl_dro.models.solver.minimax import GroupMinimax
from icl_dro.models.trained import bind

RNG = np.random.default_rng(0)
X, QUERIES = RNG.normal(size=(12, 4)).astype("f4"), RNG.normal(size=(3, 4)).astype("f4")
Y = (X.sum(1) + 0.5 * RNG.normal(size=12)).astype("f4")
COVARIANCES = {
    "linear": lambda a, b: a @ b.T / 4,
    "rbf": lambda a, b: classical.gaussian(jnp.asarray(a), jnp.asarray(b), 1.0),
    "relu": lambda a, b: classical.arc_cosine(jnp.asarray(a), jnp.asarray(b), 1.0),
}


def random_solver(kernel, kind=Solver):
    """Noise in every weight, so that none of the paths that start at zero is left out."""
    model = kind(2, 8, 2, 8, kernel=kernel, dim=4, rows=13)
    shapes = jax.eval_shape(lambda: model.init(jax.random.key(0)))
    rng = np.random.default_rng(1)
    params = {n: 0.15 * rng.normal(size=s.shape).astype("f4") for n, s in shapes.items()}
    return at_radii(bind(model, params), 0.3, 0.0)


@pytest.fixture(scope="module")
def trained(root):
    return icl_dro.load(root / "results/models/linear_mixed_solver")


@pytest.mark.parametrize("name", KERNELS)
def test_a_head_is_weighted_kernel_ridge_with_exact_leave_one_out_residuals(name):
    noise, kernel = np.linspace(0.05, 2, 12, dtype="f4"), KERNELS[name]
    # The minor parts of the kernel are turned off.
    sizes = [0, -30, 0] if name == "linear" else [0, -30, -30, 0, 0, 0]

    @jax.jit
    def head(x, y, x_query, noise, settings):
        fit = kernel.fit(kernel.prepare(x), y, jnp.ones(12), noise[None], settings)
        return fit.residual[0], kernel.predict(kernel.prepare(x), fit, settings, x_query)[0][0]

    def outside(kept, at):
        gram, across = (np.array(COVARIANCES[name](a, X))[:, kept] for a in (X, at))
        fitted = KernelRidge(kernel="precomputed").fit(gram[kept], Y[kept], 1 / noise[kept])
        return fitted.predict(across)

    residuals, predictions = head(X, Y, QUERIES, noise, np.float32([sizes]))
    left_out = [Y[i] - outside(np.arange(12) != i, X)[i] for i in range(12)]
    np.testing.assert_allclose(residuals, left_out, atol=2e-3)
    np.testing.assert_allclose(predictions, outside(np.ones(12, bool), QUERIES), atol=2e-3)


@pytest.mark.parametrize(
    ("kernel", "kind", "kept"),
    [("relu", Solver, 9), ("linear", GroupMinimax, 9), ("linear", GroupMinimax, 2)],
)
def test_order_masked_rows_and_other_queries_have_no_effect(kernel, kind, kept):
    predict, mask = random_solver(kernel, kind), np.arange(12) * 5 % 12 < kept
    expected = predict(X[mask], Y[mask], QUERIES)
    assert abs(expected).min() > 1e-3
    rows, columns = RNG.permutation(12), RNG.permutation(4)
    x, y = np.where(mask[:, None], X, np.nan)[rows], np.where(mask, Y, 1e30)[rows]
    queries = QUERIES * np.array([[1], [1], [50]])
    found = predict(x[:, columns], y, queries[:, columns], mask[rows])
    np.testing.assert_allclose(found[:2], expected[:2], atol=1e-4)


def hard_contexts(rows, dim):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(7, rows, dim))
    x[0] = x[0, np.arange(rows) % 3]
    x[1, :, 1:] = x[1, :, :1]
    x[2] = 0
    y = x.sum(2)
    x[3, :5], y[4, :5] = 1e6, 1e6
    x[5, :5], y[5, :5] = 1e6 * rng.normal(size=(5, dim)), -1e6
    lengths = (0, 1, 2, dim, 39, rows)
    return [(x, y, np.arange(rows) < k) for k in lengths], rng.normal(size=(2, dim))


@pytest.mark.parametrize(
    ("name", "kind"), [*((name, Solver) for name in KERNELS), ("linear", GroupMinimax)]
)
def test_outputs_and_gradients_stay_finite(name, kind, trained):
    exported = (name, kind) == ("linear", Solver)
    predict, rows, dim = (trained, 400, 20) if exported else (random_solver(name, kind), 130, 4)
    contexts, queries = hard_contexts(rows, dim)
    total = jax.jit(jax.value_and_grad(lambda f, x, y, m: f(x, y, queries, m).sum(), (0, 1, 2)))
    for x, y, mask in contexts:
        assert all(np.isfinite(a).all() for a in jax.tree.leaves(total(predict, x, y, mask)))


def test_an_empty_context_predicts_zero(trained):
    assert (trained(X[:0], Y[:0], QUERIES) == 0).all()


def test_the_mixed_model_names_the_bad_rows_at_a_size_that_it_never_saw(trained):
    rng = np.random.default_rng(3)
    w, x, queries = rng.normal(size=8), rng.normal(size=(60, 8)), rng.normal(size=(50, 8))
    y = x @ w + 0.3 * rng.normal(size=60)
    y[:6] += 15
    probability = trained.inspect(x, y, queries)["corruption_probability"]
    assert np.array_equal(probability > 0.5, np.arange(60) < 6)
    best = np.linalg.lstsq(x[6:], y[6:])[0]
    errors = [np.mean((p - queries @ w) ** 2) for p in (trained(x, y, queries), queries @ best)]
    assert errors[0] < 2 * errors[1]
