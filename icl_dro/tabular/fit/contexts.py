"""The pretrained model on a table: one context if the table fits in one, and otherwise several."""

import dataclasses
import functools
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from icl_dro.core import formats
from icl_dro.core.arrays import soft_step
from icl_dro.core.blocks import Blocks
from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.network import layers
from icl_dro.tabular.network.context import context_of
from icl_dro.tabular.network.layers import Answers, Fitted

PRETRAINED = Path(__file__).parents[1] / "pretrained"

CONTEXT_ROWS = 512
# These contexts answer queries. The rest, which are smaller, only judge their own rows.
ANSWERING_CONTEXTS = 4
QUERIES_AT_ONCE = 512
# Less skew than this may be rounding, so the target is then taken both ways up.
NO_SKEW = 1e-3


@functools.cache
def pretrained() -> Blocks:
    """The shipped weights, read without `icl_dro.load`, which would start JAX."""
    model = formats.read("export", PRETRAINED / "model.json")["config"]["model"]
    sizes = (model["layers"], model["width"], model["heads"], model["hidden"])
    with np.load(PRETRAINED / "weights.npz") as arrays:
        return Blocks(
            {name: array.astype(float) for name, array in arrays.items()}, *sizes, soft_step
        )


@dataclasses.dataclass(frozen=True)
class Contexts:
    members: list[tuple[Int[np.ndarray, " k"], Fitted]]
    """Each answering context's rows, and its fit."""
    logits: Vector
    """The log odds that each row is wrong."""
    own: Answers
    """The answer for each row, from the other rows of its context."""

    @property
    def several(self) -> bool:
        return len(self.members[0][0]) < len(self.logits)

    def answer(self, x: Matrix) -> Answers:
        return _mean([_answer(fitted, x) for _, fitted in self.members])

    def held_out(self, x: Matrix, rows: Int[np.ndarray, " m"]) -> Answers:
        """The answers for some training rows, each left out of the contexts that hold it."""
        answers = []
        for members, fitted in self.members:
            places = np.full(len(x), -1)
            places[members] = np.arange(len(members))
            own, outside = fitted.left_out(pretrained()), places[rows] < 0
            answers.append(Answers(*(part[places[rows]] for part in own)))
            for part, answered in zip(answers[-1], _answer(fitted, x[rows[outside]]), strict=True):
                part[outside] = answered
        return _mean(answers)


def contexts_of(x: Matrix, y: Vector, weights: Vector | None = None) -> Contexts:
    members, logits = [], np.empty(len(y))
    own = Answers(np.empty(len(y)), np.empty((len(y), len(layers.KNOTS))))
    for index, (hand, rows) in enumerate(_dealt(y)):
        fits = _fits(x[rows], y[rows])
        logits[hand] = np.mean([fitted.logits for fitted in fits], axis=0)[: len(hand)]
        left_out = _mean([fitted.left_out(pretrained()) for fitted in fits])
        own.mean[hand], own.quantiles[hand] = (part[: len(hand)] for part in left_out)
        if index < ANSWERING_CONTEXTS:
            members += [(rows, f if weights is None else f.weighted(weights[rows])) for f in fits]
    return Contexts(members, logits, own)


def _dealt(y: Vector) -> list[tuple[Int[np.ndarray, " _"], Int[np.ndarray, " _"]]]:
    """For each context: the rows that it judges, and all its rows, which begin with those.

    Rows are dealt out in the target's order, so each context sees its whole range. One that answers
    is filled up with other rows, so that a row too many for one context halves none.
    """
    order = np.argsort(y if y.mean() >= np.median(y) else -y, kind="stable")
    count = -(-len(y) // CONTEXT_ROWS)
    # The middle hands answer, since the first and the last hold the most extreme rows.
    starts = np.roll(np.arange(count), (ANSWERING_CONTEXTS - count) // 2)
    dealt = []
    for start in starts[:ANSWERING_CONTEXTS]:
        hand, others = order[start::count], np.delete(order, np.s_[start::count])
        room = min(CONTEXT_ROWS, len(y)) - len(hand)
        dealt.append((hand, np.append(hand, others[np.arange(room) * len(others) // max(room, 1)])))
    halves = [
        order[start::count][half::2] for start in starts[ANSWERING_CONTEXTS:] for half in (0, 1)
    ]
    return dealt + [(half, half) for half in halves]


def _fits(x: Matrix, y: Vector) -> list[Fitted]:
    everyone = np.ones(len(y), bool)
    contexts = [context_of(x, y, everyone)]
    if abs(contexts[0].skew[0]) < NO_SKEW:
        contexts.append(context_of(x, y, everyone, lean=-float(contexts[0].sign[0])))
    return [layers.fit(pretrained(), context) for context in contexts]


def _answer(fitted: Fitted, x: Matrix) -> Answers:
    parts = np.split(x, range(QUERIES_AT_ONCE, len(x), QUERIES_AT_ONCE))
    answers = [fitted.answer(pretrained(), part) for part in parts]
    return Answers(*map(np.concatenate, zip(*answers, strict=True)))


def _mean(answers: list[Answers]) -> Answers:
    parts: list[Float[np.ndarray, "..."]] = [np.mean(p, axis=0) for p in zip(*answers, strict=True)]
    return Answers(*parts)
