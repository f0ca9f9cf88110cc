"""Do rows that are given a probability p of being corrupted turn out so that often?"""

from typing import Any

import numpy as np
from jaxtyping import Array, Float

from icl_dro.core import devices
from icl_dro.core.episode import Episode
from icl_dro.core.keys import Stream
from icl_dro.evaluation.bootstrap import Tally
from icl_dro.evaluation.scoring import Scorer
from icl_dro.models.trained import TrainedPredictor
from icl_dro.problem import Problem

EDGES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)


def reliability(model: TrainedPredictor, problem: Problem, tasks: int, seed: int) -> dict[str, Any]:
    """At the longest context: each bin's mean probability `x`, and its share of replaced rows.

    `calibration_error` is the mean over rows of the gap between the two in their bin.
    """
    probabilities, tally = devices.over_examples(_probabilities), Tally()
    for batch in Scorer(problem).batches(seed, Stream.EVALUATION, tasks):
        stated, replaced = probabilities(model, batch), np.asarray(batch.replaced)[:, :-1]
        bins = np.digitize(stated, EDGES)[..., None] == np.arange(len(EDGES) + 1)
        values = {"rows": np.ones_like(stated), "stated": stated, "replaced": replaced}
        tally.add({name: (bins * v[..., None]).sum(1) for name, v in values.items()})
    rows, stated, observed = (
        np.array(tally.band(n)["mean"]) for n in ("rows", "stated", "replaced")
    )
    used = rows > 0
    band = {part: np.array(v)[used].tolist() for part, v in tally.ratio("replaced", "rows").items()}
    return band | {
        "x": (stated[used] / rows[used]).tolist(),
        "rows": (rows[used] * tasks).round().tolist(),
        "tasks": tasks,
        "calibration_error": abs(stated - observed).sum() / rows.sum(),
    }


def _probabilities(model: TrainedPredictor, episode: Episode) -> Float[Array, " k"]:
    return model.inspect(episode.x[:-1], episode.y[:-1], episode.x[-1:])["corruption_probability"]
