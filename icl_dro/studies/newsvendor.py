"""Does a model order better than classical rules do, and does it meet its service level?"""

from typing import Any

from icl_dro.figures.layout import WITH_STANDING, axes
from icl_dro.figures.style import Style
from icl_dro.runs import build
from icl_dro.runs.names import METRICS
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, variant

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
    usual = study.stock("newsvendor")
    names = {kind: usual.name + f"_{kind}" * (kind != usual.kind) for kind in study.own.kinds}
    return study.seeded({k: variant(usual, k).updated({"name": n}) for k, n in names.items()})


def measure(bench: Bench) -> dict[str, Any]:
    """Clean contexts go to the first kind's model."""
    panels, kinds = [], bench.own.kinds
    for kind, trained in zip(("clean", *kinds), (kinds[0], *kinds), strict=True):
        saved, seeds = bench.models[trained], bench.pooled(trained)[trained]
        for dim, rows in bench.own.sizes:
            settings = variant(saved.settings, kind).updated({"task.dim": dim, "task.rows": rows})
            rivals, models = list(build.problem(settings).baselines()), {saved.model.method: seeds}
            served = bench.panel(
                settings.updated({"task.metric": METRICS["service_level"]}), models
            )
            about = {"dim": dim, "service_level": served["curves"][saved.model.method]}
            panels.append(bench.panel(settings, models, bench.baselines(rivals)) | about)
    return {"panels": panels}
