"""What do the certificates cost in width and error, and do they keep their coverage under attack?

Each interval is attacked through its prediction, through plain ridge, and, if its width can change,
through that width. A task counts as covered only if it is under all of them.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array

from icl_dro.baselines.linear import ridge
from icl_dro.certificates import BlockDeletion, PartitionMedian, conformal_quantile
from icl_dro.core.episode import Lesson
from icl_dro.core.keys import Stream
from icl_dro.core.predictor import Loss, in_parts
from icl_dro.evaluation.bootstrap import Tally, joined
from icl_dro.evaluation.worst_case import Attacker, attacked_rows
from icl_dro.figures.layout import axes
from icl_dro.figures.style import Style
from icl_dro.perturbations.attacks.search import Effort
from icl_dro.runs import build
from icl_dro.studies.attacked import BRIEF_EFFORT
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

ROWS_PER_DIMENSION = 10
GROUPS, BLOCKS = 7, 10
LEVEL = 0.9
CALIBRATION_TASKS = 2048
PARTS = ("width", "error", "covered")

_REPLACED = "Rows replaced, of {rows}"
PAGE = {
    "title": "{attacked}, {attacked_tasks} tasks under attack",
    "width": axes("Width of the 90% interval", _REPLACED, "Widest found", "y"),
    "error": axes("Error of the prediction", _REPLACED, "Worst: {metric}", "y"),
    "covered": axes("Coverage of the label", _REPLACED, "Share covered under every attack"),
}
STYLES = {
    "uncertified": Style("Ridge, no certificate", "#E69F00"),
    "median_ridge": Style("Partition median of ridge", "#0072B2", "-"),
    "median_solver": Style("Partition median of the solver", "#E08214", "-"),
    "block_deletion": Style("Block deletion with ridge", "#009E73", "-"),
    "no_context": Style("Ignoring the context", "#999999", ":"),
    "level": Style("Stated level", "#000000", ":"),
}
MINIATURE = {"replaced": slice(2), "effort": BRIEF_EFFORT, "slow_tasks": 4}


def plan(study: Study) -> Plan:
    study.require()
    return study.solvers("mixed")


def measure(bench: Bench) -> dict[str, Any]:
    protocol, rows = bench.base.eval, ROWS_PER_DIMENSION * bench.base.task.dim
    own, effort = bench.own, Effort(**bench.own.effort)
    problem = build.problem(bench.base).resized(rows + 1)
    attacker = Attacker(problem, protocol.seed, queries=1)
    known = attacker.lessons(Stream.TUNING, min(CALIBRATION_TASKS, protocol.tuning_tasks))
    batch = attacker.lessons(Stream.EVALUATION, min(own.tasks, protocol.tasks))
    # On clean linear data this is the Bayes penalty.
    plain = Partial(ridge, penalty=bench.base.task.noise**2)
    solver = bench.predictor("solver_mixed")
    # A median does not depend on the number of rows that is certified, so it compiles once.
    medians = {
        "uncertified": PartitionMedian(plain, 0),
        "median_ridge": PartitionMedian(plain, 0, GROUPS),
        "median_solver": PartitionMedian(solver, 0, GROUPS),
    }
    victims = {name: Partial(median) for name, median in medians.items()}
    calibration = (known.x, known.y, known.x_query[:, 0], known.y_query[:, 0], LEVEL)

    def at(count: int) -> dict[str, Any]:
        def attack(victim: Any, target: Any, tasks: int) -> Any:
            """The contexts, of which the first `tasks` are attacked."""
            x, y = batch.x.copy(), batch.y.copy()
            if count:
                aimed = jax.tree.map(lambda a: a[:tasks], batch._replace(target=target))
                attacks, _ = attacker.worst_found(victim, aimed, (count / rows, 0.0), effort)
                x[:tasks], y[:tasks] = attacked_rows(aimed, attacks)
            return x, y

        tried, by_method = [], {}
        for name, median in medians.items():
            tasks = own.slow_tasks if median.predict is solver else own.tasks
            tried.append(attack(victims[name], batch.y_query, tasks))
            certified = PartitionMedian(
                median.predict, min(count, median.groups // 2), median.groups
            )
            by_method[name] = _worst(
                certified.calibrated(*calibration).interval, batch, tried, problem.metric
            )
        interval = BlockDeletion(plain, count, BLOCKS).calibrated(*calibration).interval
        contexts = [*tried, (batch.x, batch.y)]
        if count:
            for width, target in ((0.0, batch.y_query), (1.0, 0 * batch.y_query)):
                victim = Partial(_miss_or_width, Partial(interval), np.float32(width))
                contexts.append(attack(victim, target, own.slow_tasks))
        return by_method | {"block_deletion": _worst(interval, batch, contexts, problem.metric)}

    points = [bench.remembered(count, at, count) for count in own.replaced]
    by_part = {part: [{n: bands[part] for n, bands in p.items()} for p in points] for part in PARTS}
    panels: list[Any] = [
        {"shows": n, "curves": joined(own.replaced, p)} for n, p in by_part.items()
    ]
    blind = 2 * conformal_quantile(abs(known.y_query[:, 0]), LEVEL)
    panels[0]["curves"]["no_context"] = {"x": own.replaced, "mean": [blind] * len(points)}
    panels[2]["curves"]["level"] = {"x": own.replaced, "mean": [LEVEL] * len(points)}
    flagged = [point["block_deletion"]["flagged"]["mean"][0] for point in points]
    about = {"attacked": problem.size_title, "attacked_tasks": len(batch.y), "rows": rows}
    return {"panels": panels, "flagged_share": flagged, **about}


def _miss_or_width(interval: Callable[..., Any], width: Array, *prompt: Array) -> Array:
    prediction, low, high = interval(*prompt)
    return jnp.where(width > 0, jnp.nan_to_num(high - low, posinf=0), prediction)


def _worst(
    interval: Callable[..., Any], batch: Lesson, contexts: list, metric: Loss
) -> dict[str, Any]:
    """A flagged context has no width, and does not count as covered."""
    over_tasks = jax.jit(lambda *task: in_parts(lambda t: interval(*t), task, 16))
    intervals = [over_tasks(x, y, batch.x_query) for x, y in contexts]
    prediction, low, high = np.stack(intervals, 1)
    flagged = np.isinf(high)
    tally = Tally(
        {
            "width": np.where(flagged, 0, high - low).max(0),
            "error": np.asarray(
                jax.vmap(jax.vmap(metric), (0, None))(prediction, batch.target)
            ).max(0),
            "covered": ((low <= batch.y_query) & (batch.y_query <= high) & ~flagged).all(0),
            "flagged": flagged.any(0),
        }
    )
    return {part: tally.band(part) for part in (*PARTS, "flagged")}
