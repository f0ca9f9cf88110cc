"""Does a model order better than classical rules do, and does it meet its service level?"""

from typing import Any

from icl_dro.figures.layout import WITH_STANDING, axes
from icl_dro.figures.style import Style
from icl_dro.runs import build
from icl_dro.runs.names import METRICS
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import RADII, Plan, Study, perturbed

PAGE = {
    "title": "Newsvendor",
    "columns": 2,
    "panel": axes(f"d = {{dim}}, {WITH_STANDING}", "", log="y"),
}
STYLES = {
    "ridge_order": Style("Ridge and a margin", "#E69F00"),
    "quantile_regression": Style("Quantile regression", "#B8A88A"),
    "wasserstein_quantile": Style("Wasserstein DRO", "#332288"),
    "screened_order": Style("Screened and a margin", "#B2182B"),
    "posterior_order": Style("Screened posterior", "#117733"),
}


def plan(study: Study) -> Plan:
    return study.seeded({"model": study.stock("newsvendor")})


def measure(bench: Bench) -> dict[str, Any]:
    panels, saved = [], bench.models["model"]
    models = {saved.model.method: bench.pooled()["model"]}
    for kind in bench.own.kinds:
        for dim, rows in bench.own.sizes:
            size = {"task.dim": dim, "task.rows": rows}
            settings = perturbed(saved.settings.updated(size), *RADII[kind])
            served = bench.panel(
                settings.updated({"task.metric": METRICS["service_level"]}), models
            )
            about = {"dim": dim, "service_level": served["curves"][saved.model.method]}
            rivals = bench.baselines(list(build.problem(settings).baselines()))
            panels.append(bench.panel(settings, models, rivals) | about)
    return {"panels": panels}
