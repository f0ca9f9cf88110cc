import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import huber

import icl_dro
from icl_dro import UsageError, theory

RNG = np.random.default_rng(0)
SMOOTHER = theory.KernelSmoother(bandwidth=0.5, tau=0.3)
ATTENTION = theory.BoundedAttention(0.3 * RNG.normal(size=(2, 3)), RNG.normal(size=3))
ABSOLUTE = theory.Loss("absolute")


def context_mean(x, y, x_query):
    return jnp.full(len(x_query), y.mean())


def zero(x, y, x_query):
    return jnp.zeros(len(x_query))


def sample_of(rows):
    """[4, 32, 3] as 8 queries, 2 contexts of 8 rows, and 8 rows of reference."""
    return theory.Sample(rows[:, :8], rows[:, 8:24].reshape(4, 2, 8, 3), rows[:, 24:])


@given(
    st.integers(0, 10**6),
    st.sampled_from([1e-3, 0.1, 2]),
    st.sampled_from([SMOOTHER, ATTENTION]),
    st.sampled_from([theory.Loss("absolute"), theory.Loss("squared", limit=2)]),
)
def test_with_proved_constants_no_pair_of_samples_breaks_a_bound(seed, apart, predict, loss):
    rng = np.random.default_rng(seed)
    rows = rng.uniform(-1, 1, (4, 32, 3))
    seen, unseen = sample_of(rows), sample_of(rows + apart * rng.normal(1, 1, rows.shape))
    given = (predict, predict.lipschitz(), loss, seen)
    fourth = theory.theorem_4(*given, unseen)
    assert 0 < fourth.gap <= fourth.sharper <= fourth.printed / 2
    others = (theory.theorem_1, theory.theorem_2, theory.corollary_1, theory.corollary_2)
    for bound in (theory.lemma_1(*given), *(other(*given, unseen) for other in others)):
        assert bound.gap <= bound.sharper <= bound.printed
        assert bound.constants == "proved"


def test_a_shift_of_the_labels_makes_the_sharper_bounds_tight():
    rows, constants = RNG.random((4, 32, 3)), theory.Lipschitz(0, 0, "proved")
    given = (zero, constants, ABSOLUTE, sample_of(rows), sample_of(rows + np.array([0, 0, 0.3])))
    features = theory.prediction_features(zero)
    bounds = [theory.theorem_1(*given), theory.theorem_3(*given), theory.theorem_4(*given)]
    for bound in (*bounds, theory.proposition_3(*given, features)):
        assert (bound.gap, bound.sharper) == pytest.approx((0.3, 0.3), rel=1e-4)
    assert bounds[0].printed == pytest.approx((2 + 2**0.5) * 0.3)


def test_theorem_3_needs_its_batched_term_only_for_unequal_lengths():
    sample = sample_of(RNG.random((4, 32, 3)))
    given = (context_mean, theory.Lipschitz(0, 1, "proved"), ABSOLUTE, sample)
    same = theory.theorem_3(*given, sample)
    assert same.sharper == same.gap == 0 < same.printed
    shorter = theory.Sample(sample.queries, sample.contexts[:, :, :4], sample.reference)
    assert 0 < theory.theorem_3(*given, shorter).gap < theory.theorem_3(*given, shorter).sharper


def test_the_risks_are_their_formulas():
    rows = RNG.normal(size=(4, 32, 3))
    sample, labels = sample_of(rows), rows[:, :8, -1]
    errors = labels[:, None] - sample.contexts[..., -1].mean(2, keepdims=True)
    found = theory.few_shot_risk(context_mean, sample, theory.Loss("huber", delta=0.5))
    assert found.mean == pytest.approx(huber(0.5, errors).mean(), rel=1e-5)
    own = theory.empirical_risk(context_mean, sample.queries, theory.Loss("squared"))
    assert own.mean == pytest.approx(labels.var(1).mean(), rel=1e-5)
    assert own.standard_error == pytest.approx(labels.var(1).std(ddof=1) / 2, rel=1e-4)
    ideal = abs(labels - rows[:, 24:, -1].mean(1, keepdims=True)).mean()
    assert theory.lifted_risk(context_mean, sample, ABSOLUTE).mean == pytest.approx(ideal, rel=1e-5)


def test_the_search_finds_known_constants_and_stays_under_proved_ones():
    sample = theory.draw(
        lambda key, rows: jax.random.uniform(key, (rows, 3), minval=-1), jax.random.key(0), 4, k=8
    )
    found = theory.measure_lipschitz(context_mean, sample, steps=0)
    assert (found.query, found.context) == pytest.approx((0, 1), abs=1e-5)
    assert theory.lemma_1(context_mean, found, ABSOLUTE, sample.first(1)).constants == "measured"
    for predict in (SMOOTHER, ATTENTION):
        start, end = (theory.measure_lipschitz(predict, sample, steps) for steps in (0, 60))
        assert 1.1 * start.query < end.query < predict.lipschitz().query
        assert start.context < end.context < predict.lipschitz().context


def test_a_layers_ratio_is_at_least_that_of_a_small_real_move(root):
    encoder = icl_dro.load(root / "results/models/linear_clean_encoder_small")
    rows = RNG.normal(size=(2, 17, 6))
    sample = theory.Sample(rows[:, :1], rows[:, None, 1:])
    ratios = theory.measure_layers(encoder, jax.random.key(0), sample, steps=0)
    # With no steps, the ratios are those of the search's first directions.
    direction = jax.random.normal(jax.random.key(0), rows.shape) * np.ptp(rows, (0, 1))[None, None]
    z = rows[:, 1:] + np.array([0, 2e-5])[:, None, None, None] * np.asarray(direction)[:, :-1]
    before, after = encoder.inspect(z[..., :-1], z[..., -1], rows[0, :1, :-1])["context_features"]
    moved = theory.wasserstein(before, after)
    np.testing.assert_allclose(ratios.context, (moved[:, 1:] / moved[:, :-1]).max(0), rtol=0.03)


def test_squared_loss_without_a_limit_is_refused():
    sample = sample_of(RNG.random((4, 32, 3)))
    with pytest.raises(UsageError, match="squared loss has no Lipschitz constant"):
        theory.lemma_1(SMOOTHER, SMOOTHER.lipschitz(), theory.Loss("squared"), sample)
