"""Attention by layer, head and row, and how well each head tells replaced rows from clean ones.

self      what a row gets from the first token that may read all of it. That is its own token,
          except in the causal plain regression model, where it is the next one.
first     what a row's token pays to the first row.
received  the mean of what a row gets from that token and all later ones.

The equivariant transformer's weights have signs, and count by their size.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from icl_dro.core import devices
from icl_dro.core.episode import Episode
from icl_dro.core.keys import Stream
from icl_dro.evaluation.bootstrap import Tally
from icl_dro.evaluation.scoring import Scorer
from icl_dro.problem import Problem

STATISTICS = ("self", "first", "received")


def detection(model: Any, problem: Problem, tasks: int, seed: int) -> dict[str, Any]:
    """Each statistic's AUC as [layer][head], and its values on one task as [layer][head][row].

    An AUC below a half says that replaced rows get less attention. The task that is shown is the
    first with a clean first row and at least two replaced ones.
    """
    statistics = devices.over_examples(_statistics)
    tally = Tally()
    example: dict[str, Any] = {}
    for batch in Scorer(problem).batches(seed, Stream.EVALUATION, tasks):
        values, replaced = statistics(model, batch), np.asarray(batch.replaced)[:, :-1]
        # The bootstrap resamples whole batches, since an AUC compares tasks with one another.
        tally.add(
            {name: auc(values[name][..., 1:], replaced[:, 1:]).reshape(1, -1) for name in values}
        )
        telling = ~replaced[:, 0] & (replaced.sum(1) >= 2)
        if not example or (telling.any() and len(example["replaced"]) < 2):
            task = telling.argmax()
            example = {name: v[task].astype(float).round(6).tolist() for name, v in values.items()}
            example["replaced"] = np.flatnonzero(replaced[task]).tolist()
    heads = values["self"].shape[1:3]
    bands = {
        name: {part: np.reshape(v, heads).tolist() for part, v in tally.band(name).items()}
        for name in STATISTICS
    }
    return {"tasks": tasks, "auc": bands, "example": example}


def auc(
    scores: Float[np.ndarray, "tasks layers heads rows"], positive: Bool[np.ndarray, "tasks rows"]
) -> Float[np.ndarray, "layers heads"]:
    """The chance that a positive outscores a negative at the same position, with ties as a half.

    Attention falls with the position, so rows at different positions are not compared.
    """
    wins, pairs = np.zeros(scores.shape[1:3]), 0
    for row in range(scores.shape[-1]):
        here = scores[..., row]
        gaps = here[positive[:, row]][:, None] - here[~positive[:, row]][None]
        wins += np.sign(gaps).sum((0, 1))
        pairs += gaps.shape[0] * gaps.shape[1]
    return 0.5 + 0.5 * wins / max(pairs, 1)


def _statistics(model: Any, episode: Episode) -> dict[str, Float[Array, "layers heads k"]]:
    x, y = episode.x[:-1], episode.y[:-1]
    prompt = (x, y, episode.x[-1:]) if model.model.labelled else (x,)
    weights = abs(model.inspect(*prompt)["attention"])
    holder, reader = model.model.row_tokens(len(x))
    readers = jnp.arange(weights.shape[-2])[:, None] >= reader[None]
    return {
        "self": weights[..., reader, holder],
        "first": weights[..., holder, holder[0]],
        "received": weights[..., holder].mean(-2, where=readers[None, None]),
    }
