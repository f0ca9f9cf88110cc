import itertools

import jax
import numpy as np
import pytest

from icl_dro.models.solver import groups

ROWS, DIM, LEVEL = 12, 4, 0.05
absences = jax.jit(groups.absences)


@pytest.fixture(scope="module")
def context():
    """Rows 0, 1 and 2 lie together on a wrong function, where the other rows say little."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, DIM)) * [0.15, 0.5, 0.5, 0.5]
    x[:3] = [1.0, 0, 0, 0] + 0.02 * rng.normal(size=(3, DIM))
    y = x @ [1.0, 0.5, -0.5, 0.2] + 0.02 * rng.normal(size=ROWS)
    y[:3] -= 3
    return x, y


def misfit(x, y, without):
    """y' C^-1 y, by a solve of its own."""
    x, y = np.delete(x, without, 0), np.delete(y, without)
    noise = LEVEL * (1 + ((y**2 + (x**2).sum(1)) / groups.FAR) ** 2)
    return y @ np.linalg.solve(x @ x.T + np.diag(noise), y)


@pytest.mark.parametrize("partners", range(groups.LARGEST))
def test_each_row_gets_the_partners_that_enumeration_finds(context, partners):
    found = absences(*context, np.ones(ROWS), LEVEL)[partners]
    for row in range(ROWS):
        choices = itertools.combinations(set(range(ROWS)) - {row}, partners)
        best = min(map(list, choices), key=lambda others: misfit(*context, [row, *others]))
        least = misfit(*context, [row, *best])
        assert found.misfit[row] == pytest.approx(least, abs=2e-3)
        assert found.gain[row] == pytest.approx(misfit(*context, best) - least, abs=2e-3)


def test_rows_that_hide_one_another_stand_out_only_together(context):
    alone, _, together = absences(*context, np.ones(ROWS), LEVEL)
    assert alone.misfit.argmin() >= 3
    assert set(np.argsort(together.misfit)[:3].tolist()) == {0, 1, 2}
