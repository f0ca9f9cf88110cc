import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.special import logsumexp
from scipy.stats import kstest

from icl_dro.core.keys import Stream
from icl_dro.evaluation.scoring import Scorer
from icl_dro.runs import build, stock

CLEAN = stock.settings("tv:small").updated({"perturbation.epsilon": 0})


def episodes(settings, tasks):
    return Scorer(build.problem(settings)).episodes(0, Stream.EVALUATION, tasks)


def entropic_cost(a, b, regularisation):
    """Sinkhorn's iteration in logs and float64, run far past convergence."""
    cost, f = cdist(a, b, "sqeuclidean") / regularisation, np.zeros(len(a))
    for _ in range(300):
        g = -logsumexp(f[:, None] - cost, 0) + np.log(len(a))
        f = -logsumexp(g[None] - cost, 1) + np.log(len(b))
    return regularisation * (f.mean() + g.mean())


def sinkhorn(a, b):
    regularisation = 0.1 * pdist(a, "sqeuclidean").mean()
    ab, aa, bb = (entropic_cost(*pair, regularisation) for pair in ((a, b), (a, a), (b, b)))
    return (ab - (aa + bb) / 2) ** 0.5


def mmd(a, b):
    pairs, width = ((a, b), (a, a), (b, b)), np.median(pdist(a))
    ab, aa, bb = (np.exp(-(cdist(*pair) ** 2) / (2 * width**2)).mean() for pair in pairs)
    return (aa + bb - 2 * ab) ** 0.5


@pytest.mark.parametrize(("distance", "radius"), [(sinkhorn, 1.0), (mmd, 0.1)])
def test_rows_end_at_the_radius(distance, radius):
    both = (episodes(s, 8) for s in (CLEAN, stock.settings(distance.__name__)))
    clean, moved = (np.dstack([e.x, e.y]).astype(float) for e in both)
    np.testing.assert_allclose(list(map(distance, clean, moved)), radius, rtol=0.005)


def root_mean_square(a, b):
    return ((a - b) ** 2).sum(1).mean() ** 0.5


@pytest.mark.parametrize(
    ("name", "distance", "radius"),
    [("w", root_mean_square, 1.0), ("sinkhorn", sinkhorn, 1.0), ("mmd", mmd, 0.1)],
)
def test_an_ascent_stays_in_its_ball_and_does_more_harm_than_a_random_move(name, distance, radius):
    def rows(perturbation):
        fields = {"perturbation.name": perturbation, "perturbation.rho": radius}
        found = episodes(CLEAN.updated(fields), 8)
        return np.dstack([found.x, found.y]).astype(float)

    def harm(moved):
        w = np.linalg.pinv(moved[..., :-1]) @ moved[..., -1:]
        return (((clean.x @ w)[..., 0] - clean.target) ** 2).mean()

    clean, found = episodes(CLEAN, 8), rows(f"{name}_ascent")
    reached = list(map(distance, np.dstack([clean.x, clean.y]).astype(float), found))
    assert 0.9 * radius < np.mean(reached) <= max(reached) < 1.01 * radius
    assert harm(found) > 2 * harm(rows("tvw" if name == "w" else name))


def test_composed_faults_keep_to_their_share_and_spare_the_query():
    found = episodes(stock.settings("robust:small"), 512)
    assert all(np.isfinite(a).all() for a in (found.x, found.y, found.target))
    assert set(found.replaced.sum(1)) == set(range(6))
    assert not found.replaced[:, -1].any()
    residuals = abs(found.y - found.target)
    assert np.median(residuals[found.replaced]) > 3 * np.median(residuals[~found.replaced])


def test_mixed_draws_its_radii_and_noise_for_each_task():
    found = episodes(stock.settings("mixed:small"), 1024)
    still = found.moved == 0
    assert still.mean() == pytest.approx(1 / 3, abs=0.05)
    assert kstest(found.moved[~still], "uniform", (0, 2)).statistic < 0.08
    assert found.replaced.mean() == pytest.approx(2 / 3 * 0.15, abs=0.012)
    noise = (found.y - found.target).std(1, where=~found.replaced)[still]
    assert kstest(noise, "loguniform", (0.1, 2)).statistic < 0.1
