"""Does one model, told nothing, match methods that are tuned for each case?"""

from typing import Any

from icl_dro.evaluation.bootstrap import joined
from icl_dro.evaluation.coverage import coverage
from icl_dro.figures.layout import axes
from icl_dro.figures.style import solid
from icl_dro.runs import build, stock
from icl_dro.runs.settings import Settings
from icl_dro.studies import unseen
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, perturbed, variant

MODEL = "pretrained"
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


def plan(study: Study) -> Plan:
    study.require()
    models = {MODEL: study.stock("pretrained")}
    for name in study.own.classes:
        fields = stock.config(study.own.specialists[name][0]).to_dict()
        fields.pop("study", None)
        own = {n: v for n, v in study.overrides.items() if not n.startswith("eval.")}
        models[name] = variant(Settings.from_dict(fields), "tv").updated(own)
    return models


def measure(bench: Bench) -> dict[str, Any]:
    models, panels, cases, means = bench.pooled(), [], [], {}

    def covered(settings: Settings, panel: dict[str, Any]) -> dict[str, Any]:
        tasks, problem = panel["curves"][MODEL]["tasks"], build.problem(settings)
        return panel | {
            "coverage": coverage(models[MODEL][0], problem, tasks, bench.base.eval.seed)
        }

    for name in bench.own.classes:
        settings, rivals = bench.models[name].settings, build.listed(bench.own.specialists[name][1])
        panel = covered(settings, bench.panel(settings, models, bench.baselines(rivals)))
        panels.append(panel | {"shows": "class", "problem": build.problem(settings).size_title})
    for outliers in ("task", "labels"):
        linear, pair = bench.models["linear"].settings, bench.pooled(MODEL, "linear")
        each = [perturbed(linear, epsilon, 0.0, outliers) for epsilon in bench.own.epsilons]
        tasks = min(bench.base.eval.tasks, bench.base.eval.costly_tasks)
        points = [bench.panel(s, pair, [unseen.REFERENCE, "oracle"], tasks=tasks) for s in each]
        curves = joined(bench.own.epsilons, [point["curves"] for point in points])
        panels.append({"shows": "share", "outliers": outliers, "curves": curves})
    for dim, rows, most in bench.own.sizes:
        tasks = min(most, bench.base.eval.tasks)
        found = [
            covered(*c) for c in unseen.at_size(bench, bench.pooled(MODEL), dim, rows, tasks=tasks)
        ]
        means[f"{dim} x {rows - 1}"] = unseen.overall(found, MODEL)
        cases += found
    shares = [case["coverage"]["mean"][0] for case in (*panels, *cases) if "coverage" in case]
    panels.append({"shows": "unseen", "curves": {n: m["geometric_mean"] for n, m in means.items()}})
    return {"panels": panels, "cases": cases, "summary": means, "coverages": sorted(shares)}
