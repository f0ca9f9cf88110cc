"""Choose a baseline's settings for each context length, on tasks that are never reported on."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, Int

from icl_dro.baselines import Baseline
from icl_dro.evaluation.errors import Method, task_errors
from icl_dro.predictor import Predictor, as_predictor
from icl_dro.tasks import Prior
from icl_dro.tasks.episode import Episode

Table = dict[str, Float[np.ndarray, " rows"]]

# Together these reach 150 times the default either way, in steps of about 30%.
SEARCH_FACTORS = (8.0, 4.0, 2.2, 1.6, 1.3)


def tune(
    baseline: Baseline,
    prior: Prior,
    batches: Sequence[Episode],
    lengths: Int[np.ndarray, " lengths"],
) -> Table:
    """Each setting's value by context length, from a pattern search on the mean error.

    Every setting in turn is multiplied and divided by a shrinking factor. All of `lengths` search
    at once, each keeping its own best value; the lengths between them are interpolated.
    """
    rows = batches[0].y.shape[1]
    fixed = dict(baseline.fixed)
    best = {n: np.full(len(lengths), v) for n, v in (baseline.defaults() | fixed).items()}

    def as_table(values: dict[str, np.ndarray]) -> Table:
        return {n: np.interp(np.arange(rows), lengths, v) for n, v in values.items()}

    def mean_error(values: dict[str, np.ndarray]) -> np.ndarray:
        method = with_settings(baseline, as_table(values))
        errors = [task_errors(method, prior, batch, lengths, pooled=True) for batch in batches]
        return np.nan_to_num(np.concatenate(errors).mean(0), nan=np.inf)

    free = [name for name in best if name not in fixed]
    lowest = mean_error(best) if free else np.zeros(0)
    for factor in SEARCH_FACTORS:
        for name in free:
            for candidate in (best[name] * factor, best[name] / factor):
                error = mean_error(best | {name: candidate})
                best[name] = np.where(error < lowest, candidate, best[name])
                lowest = np.minimum(error, lowest)
    return as_table(best)


def with_settings(baseline: Baseline, table: Table) -> Method:
    """The baseline as a predictor that looks up its settings by the number of rows it is shown."""
    arrays = {name: values.astype(np.float32) for name, values in table.items()}
    predictor = Partial(_look_up, as_predictor(baseline.predict), arrays)
    return Method(predictor, baseline.oracle, baseline.costly)


def _look_up(
    predict: Predictor, table: dict[str, Any], *data: Array, mask: Bool[Array, " k"] | None = None
) -> Array:
    count = len(data[0]) if mask is None else mask.sum()
    settings = {
        name: jnp.asarray(values).at[count].get(mode="clip") for name, values in table.items()
    }
    return predict(*data, mask=mask, **settings)
