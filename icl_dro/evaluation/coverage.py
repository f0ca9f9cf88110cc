"""How often a model's central interval holds the clean label."""

from typing import Any

from jaxtyping import Array, Bool

from icl_dro.core import devices
from icl_dro.core.episode import Episode
from icl_dro.core.keys import Stream
from icl_dro.evaluation.bootstrap import Tally
from icl_dro.evaluation.scoring import Scorer
from icl_dro.problem import Problem

LEVELS = (0.05, 0.95)


def coverage(model: Any, problem: Problem, tasks: int, seed: int) -> dict[str, Any]:
    """The share of the tasks, with its band, at the longest context. The model has `quantiles`."""
    holds, tally = devices.over_examples(_holds), Tally()
    for batch in Scorer(problem).batches(seed, Stream.EVALUATION, tasks):
        tally.add({"": holds(model, batch).astype(float)})
    return tally.band("") | {"tasks": tasks}


def _holds(model: Any, episode: Episode) -> Bool[Array, " 1"]:
    low, high = model.quantiles(episode.x[:-1], episode.y[:-1], episode.x_query[-1:], LEVELS).T
    return (low <= episode.label[-1]) & (episode.label[-1] <= high)
