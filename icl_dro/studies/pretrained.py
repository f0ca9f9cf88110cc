"""Does one model, told nothing, match methods that are tuned for each case?"""

from collections.abc import Iterator, Sequence
from typing import Any

from icl_dro.evaluation.bootstrap import joined
from icl_dro.evaluation.coverage import coverage
from icl_dro.figures.layout import axes
from icl_dro.figures.style import solid
from icl_dro.runs import build, stock
from icl_dro.runs.settings import Settings
from icl_dro.studies import unseen
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, perturbed

Measured = tuple[Settings, dict[str, Any]]
"""A problem, and the panel that was measured on it."""

MODEL, SOLVER = "pretrained", "solver_robust"
PAGE = {
    "title": "One pretrained model, which is told nothing",
    "columns": 3,
    "class": axes("{problem}, TV", "", log="y"),
    "share": axes("Linear functions, {outliers} outliers", "Share of bad rows", log="y"),
    "unseen": axes("Faults that it never saw", "", "Error over that of `screened`"),
}
STYLES = {
    MODEL: solid("Pretrained", "#000000"),
    "linear": solid("Trained on linear", "#004C8C"),
    "sparse": solid("Trained on sparse", "#009E73"),
    "trees": solid("Trained on trees", "#8C510A"),
    "rbf": solid("Trained on RBF", "#D55E00"),
    "relu": solid("Trained on ReLU", "#5E3C99"),
}
MINIATURE = {
    "classes": (),
    "epsilons": (0.1,),
    "sizes": slice(1),
    "cases": slice(1),
    "corners": (),
    "blind_sizes": 0,
}


def plan(study: Study) -> Plan:
    study.require()
    models = {MODEL: study.stock("pretrained")} | study.solvers("robust")
    return models | {name: _specialist(study, name) for name in study.own.classes}


def _specialist(study: Study, task: str) -> Settings:
    config = study.own.specialists[task][0]
    usual = stock.settings(config)
    if usual.task.name != task:
        named = {"name": f"{task}_tv_{usual.model.name}", "task.name": task}
        usual = usual.updated(named).updated(study.own.for_another_class.to_dict())
    return usual.updated({n: v for n, v in study.overrides.items() if not n.startswith("eval.")})


def measure(bench: Bench) -> dict[str, Any]:
    classes, corners, shares = list(_classes(bench)), list(_corners(bench)), list(_shares(bench))
    own = bench.own
    cases, summary = _unseen(bench, own.cases, own.sizes)
    blind, blind_summary = _unseen(bench, own.blind_cases, own.sizes[: own.blind_sizes])
    classes, corners = _covered(bench, classes), _covered(bench, corners)
    by_size = {size: means[MODEL]["geometric_mean"] for size, means in summary.items()}
    return {
        "panels": [*classes, *shares, {"shows": "unseen", "curves": by_size}],
        "cases": cases,
        "corners": corners,
        "summary": summary,
        "blind": {"cases": blind, "summary": blind_summary},
        "coverages": sorted(panel["coverage"]["mean"][0] for panel in (*classes, *cases, *blind)),
    }


def _unseen(bench: Bench, cases: Sequence, sizes: Sequence) -> tuple[list, dict[str, Any]]:
    """Every case's panel, and the means over the cases at each size."""
    panels, summary = [], {}
    for dim, rows, most in sizes:
        models, tasks = bench.pooled(MODEL, SOLVER), min(most, bench.base.eval.tasks)
        found = _covered(bench, [*unseen.at_size(bench, cases, models, dim, rows, tasks=tasks)])
        summary[f"{dim} x {rows - 1}"] = {model: unseen.overall(found, model) for model in models}
        panels += found
    return panels, summary


def _classes(bench: Bench) -> Iterator[Measured]:
    models = bench.pooled(MODEL, *bench.own.classes)
    for name in bench.own.classes:
        settings, rivals = bench.models[name].settings, build.listed(bench.own.specialists[name][1])
        panel = bench.panel(settings, models, bench.baselines(rivals))
        yield settings, panel | {"shows": "class", "problem": build.problem(settings).size_title}


def _shares(bench: Bench) -> Iterator[dict[str, Any]]:
    linear, pair = bench.models["linear"].settings, bench.pooled(MODEL, "linear")
    tasks = min(bench.base.eval.tasks, bench.base.eval.costly_tasks)
    for outliers in ("task", "labels"):
        each = [perturbed(linear, epsilon, 0.0, outliers) for epsilon in bench.own.epsilons]
        points = [bench.panel(s, pair, [unseen.REFERENCE, "oracle"], tasks=tasks) for s in each]
        curves = joined(bench.own.epsilons, [point["curves"] for point in points])
        yield {"shows": "share", "outliers": outliers, "curves": curves}


def _corners(bench: Bench) -> Iterator[Measured]:
    """Linear functions under TV, at the limits of the sizes that the model takes."""
    for dim, rows, most in bench.own.corners:
        settings = bench.models["linear"].settings.updated({"task.dim": dim, "task.rows": rows})
        counts = {n: min(most, getattr(bench.base.eval, n)) for n in ("tasks", "tuning_tasks")}
        panel = bench.panel(settings, bench.pooled(MODEL), ["zero", unseen.REFERENCE], **counts)
        yield settings, panel | {"title": f"{dim} x {rows - 1}"}


def _covered(bench: Bench, measured: Sequence[Measured]) -> Any:
    """The panels, each with the share of its first tasks that the model's interval covers."""

    def measure(settings: Settings, tasks: int) -> dict[str, Any]:
        model, problem = bench.predictor(MODEL), build.problem(settings)
        return coverage(model, problem, min(tasks, bench.own.covered_tasks), bench.base.eval.seed)

    return [
        panel | {"coverage": bench.remembered(repr(s), measure, s, panel["curves"][MODEL]["tasks"])}
        for s, panel in measured
    ]
