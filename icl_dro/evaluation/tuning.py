"""Choose a baseline's settings for each context length, on tasks that are never reported on."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float

from icl_dro.baselines.baseline import Baseline, SmallSteps
from icl_dro.core.episode import Episode
from icl_dro.core.keys import Stream
from icl_dro.core.memory import program_hash, remembered
from icl_dro.core.predictor import Predictor, as_predictor, in_parts
from icl_dro.evaluation.protocol import Protocol
from icl_dro.evaluation.scoring import Lengths, Method, Scorer

Table = dict[str, Float[np.ndarray, "rows ..."]]
Values = dict[str, Float[np.ndarray, "searches ..."]]

# Together these reach 150 times the default either way, in steps of about 30%.
SEARCH_FACTORS = (8.0, 4.0, 2.2, 1.6, 1.3)
SMALL_STEP_POWER = 0.025
FITTING_FACTOR = 4
"""Coefficients are fitted on this many times the tasks that settings are searched on."""


def best_settings(
    scorer: Scorer,
    baseline: Baseline,
    protocol: Protocol,
    cache: str | os.PathLike[str] | None = None,
) -> Table:
    """Each setting's value by context length. Some lengths are interpolated."""
    if not baseline.defaults():
        return {}
    problem = scorer.problem.for_stream(Stream.TUNING)
    tasks, lengths = protocol.tuned_on(problem.rows, baseline.costly, len(baseline.defaults()))
    batches = functools.cache(lambda: list(scorer.batches(protocol.seed, Stream.TUNING, tasks)))

    def as_table(values: Values) -> Table:
        spread = functools.partial(np.interp, np.arange(problem.rows), lengths)
        return {name: np.apply_along_axis(spread, 0, v) for name, v in values.items()}

    def mean_error(values: Values) -> np.ndarray:
        method = with_settings(baseline, as_table(values))
        errors = [scorer.errors(method, batch, lengths, pooled=True) for batch in batches()]
        return np.nan_to_num(np.concatenate(errors).mean(0), nan=np.inf)

    def search() -> dict[str, list]:
        values = pattern_search(baseline, mean_error, len(lengths), protocol.tuning_rounds)
        if baseline.terms:
            episodes = scorer.episodes(protocol.seed, Stream.TUNING, FITTING_FACTOR * tasks)
            values["coefficients"] = _least_squares(baseline, as_table(values), episodes, lengths)
        return {name: value.tolist() for name, value in values.items()}

    def one_task(key: Array) -> Array:
        usual = (at_settings(baseline, baseline.defaults()), lengths)
        return scorer.score(baseline.oracle, True, usual, problem.episode(key))

    program = cache and program_hash(one_task, jax.random.key(0))
    defaults = [(type(value).__name__, value) for value in baseline.defaults().values()]
    searched = [defaults, SEARCH_FACTORS[: protocol.tuning_rounds], SMALL_STEP_POWER]
    key = [program, baseline.fixed, baseline.terms, tasks, protocol.seed, searched]
    best = remembered(Path(cache) if cache and program else None, key, search)
    return as_table({name: np.array(values) for name, values in best.items()})


def _least_squares(
    baseline: Baseline, table: Table, episodes: Episode, lengths: Lengths
) -> Float[np.ndarray, "lengths terms"]:
    """At each length, the coefficients with the least squared error on the rows that follow."""
    identity = {"coefficients": np.eye(baseline.terms)[None]}
    terms_of, fitted = with_settings(baseline, table | identity).predictor, []

    @jax.jit
    @jax.default_matmul_precision("highest")
    def terms(x: Array, y: Array, x_query: Array, mask: Array) -> Array:
        return in_parts(lambda prompt: terms_of(*prompt, mask=mask), (x, y, x_query), 64)

    for k in lengths:
        mask = np.arange(episodes.y.shape[1]) < k
        by_term = terms(episodes.x, episodes.y, episodes.x_query, mask)[:, k:]
        design = np.asarray(by_term, float).reshape(-1, baseline.terms)
        fitted.append(np.linalg.lstsq(design, episodes.target[:, k:].ravel(), rcond=1e-6)[0])
    return np.array(fitted)


def pattern_search(
    baseline: Baseline,
    mean_error: Callable[[Values], np.ndarray],
    searches: int,
    rounds: int,
    start: float = 1.0,
) -> Values:
    """Every setting in turn is multiplied and divided by a shrinking factor.

    Several searches run at once, each with its own error and its own best values. They begin at the
    defaults, all times `start`.
    """
    fixed = dict(baseline.fixed)
    begun = {name: start * value for name, value in baseline.defaults().items()} | fixed
    best = {name: np.full(searches, value) for name, value in begun.items()}
    free = [name for name in best if name not in fixed]
    lowest = mean_error(best) if free and rounds else np.zeros(0)
    for factor in SEARCH_FACTORS[:rounds]:
        for name in free:
            step = (
                factor**SMALL_STEP_POWER
                if isinstance(baseline.defaults()[name], SmallSteps)
                else factor
            )
            for candidate in (best[name] * step, best[name] / step):
                error = mean_error(best | {name: candidate})
                best[name] = np.where(error < lowest, candidate, best[name])
                lowest = np.minimum(error, lowest)
    return best


def with_settings(baseline: Baseline, table: Table) -> Method:
    """The baseline as a predictor that looks up its settings by the number of rows it is shown."""
    arrays = {name: values.astype(np.float32) for name, values in table.items()}
    predictor = Partial(_look_up, as_predictor(baseline.predict), arrays)
    return Method(predictor, baseline.oracle, baseline.costly, table)


def at_settings(baseline: Baseline, settings: Mapping[str, float]) -> Predictor:
    """The same, with one set of settings for every number of rows."""
    return with_settings(baseline, {n: np.array([v]) for n, v in settings.items()}).predictor


def _look_up(
    predict: Predictor, table: dict[str, Any], *data: Array, mask: Bool[Array, " k"] | None = None
) -> Array:
    count = len(data[0]) if mask is None else mask.sum()
    settings = {
        name: jnp.asarray(values).at[count].get(mode="clip") for name, values in table.items()
    }
    return predict(*data, mask=mask, **settings)
