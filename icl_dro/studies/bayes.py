"""How near does the solver come to the Bayes predictor, how soon, and does it know the bad rows?"""

from typing import Any

from icl_dro.evaluation import calibration
from icl_dro.evaluation.protocol import COSTLY_LENGTHS
from icl_dro.figures.layout import axes
from icl_dro.figures.style import Style, solid
from icl_dro.models import Solver
from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, variant

_RATIO = "Error / the Bayes reference's"
PAGE = {
    "length": axes("{title}", "Context rows k", _RATIO),
    "time": axes("At k = {longest}", "Seconds of training", _RATIO, "xy"),
    "calibration": axes("Calibration", "Stated probability", "Share of the rows replaced"),
}
STYLES = {
    "solver_labels": solid("Solver, trained on labels outliers", "#C51B7D"),
    "diagonal": Style("Equality", "#999999", ":"),
}
MINIATURE: dict[str, Any] = {}


def plan(study: Study) -> Plan:
    study.require(Solver)
    build.problem(tv := variant(study.base, "tv")).baselines("bayes")
    matched = {"solver_tv": tv, "solver_labels": study.changed(tv, study.own.labels)}
    return matched | {"solver_mixed": study.stock("mixed")}


def measure(bench: Bench) -> dict[str, Any]:
    rows = [bench.remembered(name, _row, bench, name) for name in ("solver_tv", "solver_labels")]
    return {"panels": [panel for row in rows for panel in row["panels"]]}


def _row(bench: Bench, matched: str) -> dict[str, Any]:
    run, protocol = bench.models[matched], bench.base.eval
    models = bench.pooled(matched, "solver_mixed")
    problem, tasks = build.problem(run.settings), protocol.monitored.tasks
    methods = models | bench.tuned(run.settings, ["bayes", "oracle"])
    compared = bench.panel(
        run.settings, methods, tasks=tasks, lengths=protocol.lengths or COSTLY_LENGTHS
    )
    others, errors = [name for name in methods if name != "bayes"], compared["curves"]
    level = {"k": errors["bayes"]["k"], "mean": [1] * len(errors["bayes"]["k"])}
    by_length = {"shows": "length", "title": compared["title"], "errors": errors}
    by_length["curves"] = {name: compared["ratios"][name]["bayes"] for name in others} | {
        "bayes": level
    }
    by_length["excess"] = {name: compared["differences"][name]["bayes"] for name in others}

    # A run's own record is on these tasks only if it was trained under this protocol.
    own, history = run.settings.eval, run.progress.history
    seconds, by_time = [point["seconds"] for point in history], {}
    if (own.seed, own.monitored.tasks) == (protocol.seed, tasks):
        ratios = [point["error"] / errors["bayes"]["mean"][-1] for point in history]
        by_time[matched] = {"x": seconds, "mean": ratios}
    by_time["bayes"] = {"x": [min(seconds), max(seconds)], "mean": [1, 1]}

    stated = {"diagonal": {"x": [0, 1], "mean": [0, 1]}}
    stated |= {
        n: calibration.reliability(m[0], problem, tasks, protocol.seed) for n, m in models.items()
    }
    return {
        "panels": [
            by_length,
            {"shows": "time", "curves": by_time},
            {"shows": "calibration", "curves": stated},
        ]
    }
