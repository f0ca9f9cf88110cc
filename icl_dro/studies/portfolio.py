"""Does a model choose better portfolios than DRO does, on its own markets and on another?"""

from typing import Any

from icl_dro.figures.layout import WITH_STANDING, axes
from icl_dro.figures.style import Style
from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, perturbed

PAGE = {
    "title": "Portfolios",
    "columns": 2,
    "portfolio": axes(f"k = {{rows}}, {WITH_STANDING}", "", "Regret", "y"),
    "esfahani_kuhn": axes("Mohajerin Esfahani and Kuhn, k = {rows}", "", "Cost"),
}
STYLES = {
    "equal_weights": Style("Equal weights", "#999999"),
    "sample_average": Style("Sample average", "#B8A88A"),
    "wasserstein_portfolio": Style("Wasserstein DRO", "#332288"),
    "cross_validated": Style("DRO, cross-validated", "#6699CC"),
    "gaussian_plug_in": Style("Gaussian plug-in", "#E69F00"),
    "common_covariance": Style("One common covariance", "#CC79A7"),
    "ledoit_wolf": Style("Ledoit-Wolf plug-in", "#44AA99"),
    "shrunk_plug_in": Style("Shrunk plug-in", "#117733"),
}


def plan(study: Study) -> Plan:
    return study.seeded({"model": study.stock("portfolio")})


def measure(bench: Bench) -> dict[str, Any]:
    panels, saved = [], bench.models["model"]
    for task, rows, *perturbation in bench.own.cases:
        fields = {"task.name": task, "task.dim": bench.own.assets, "task.rows": rows}
        settings = perturbed(saved.settings.updated(fields), *perturbation)
        usual = [*build.problem(settings).baselines(), *["cross_validated"] * (task != "portfolio")]
        models = {saved.model.method: bench.pooled()["model"]}
        panel = bench.panel(settings, models, bench.baselines(usual))
        panels.append(panel | {"shows": task, "rows": rows - 1})
    return {"panels": panels}
