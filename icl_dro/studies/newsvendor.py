"""Does a model order better than classical rules do, and does it meet its service level?"""

from typing import Any

from icl_dro.figures.layout import WITH_STANDING, axes
from icl_dro.figures.style import Style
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
    panels = []
    for kind in bench.own.kinds:
        for dim, rows in bench.own.sizes:
            size, saved = {"task.dim": dim, "task.rows": rows}, bench.models[kind]
            served = saved.settings.updated(size | {"task.metric": METRICS["service_level"]})
            level = bench.panel(served, bench.pooled(kind))["curves"][kind]
            panels.append(bench.own_panel(kind, size) | {"dim": dim, "service_level": level})
    return {"panels": panels}
