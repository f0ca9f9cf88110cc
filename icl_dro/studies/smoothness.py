"""Is a model trained on perturbed contexts smoother than one trained on clean ones?

All the slopes are measured, on the same clean tasks, so they bound the constants from below.
"""

from typing import Any

from icl_dro import theory
from icl_dro.evaluation.bootstrap import Tally
from icl_dro.figures.layout import axes
from icl_dro.figures.style import solid
from icl_dro.models import Encoder
from icl_dro.studies import measures
from icl_dro.studies.bench import Bench
from icl_dro.studies.measures import key_of
from icl_dro.studies.study import Plan, Study, variant
from icl_dro.theory.lipschitz import local_slopes

KINDS = ("clean", "tv", "w")
LAYER_TASKS = 4
PARTS = ("query", "context")

_SLOPES = {"query": "Slope in the query", "context": "Slope in the context, by W1"}
PAGE = {
    "title": "{task}. Measured slopes, which bound the constants from below",
    "columns": 2,
    **{f"typical_{p}": axes("On clean tasks", "", y, "y") for p, y in _SLOPES.items()},
    **{f"searched_{p}": axes("After gradient search", "", y, "y") for p, y in _SLOPES.items()},
    "layers": axes("Proposition 1: the {part}'s tokens", "Layer", "Largest ratio found", "y"),
}
STYLES = {
    "encoder_clean": solid("Encoder, trained clean", "#01665E"),
    "encoder_tv": solid("Encoder, trained on TV", "#4393C3"),
    "encoder_w": solid("Encoder, trained on W", "#8C510A"),
}
MINIATURE = {"search_steps": 2, "distance_tasks": 4}


def plan(study: Study) -> Plan:
    study.require()
    encoder = study.stock("encoder").updated({"name": study.base.name})
    families = {"encoder": encoder, "model": study.base}
    return {f"{n}_{kind}": variant(run, kind) for n, run in families.items() for kind in KINDS}


def measure(bench: Bench) -> dict[str, Any]:
    settings = bench.models["encoder_clean"].settings
    tasks, k = measures.risk_tasks(bench.base), settings.task.rows - 1
    sample = theory.draw(measures.law(settings), key_of(bench.base, 0), tasks, k=k, reference=1)
    encoder, model = (bench.remembered(f, _family, bench, f, sample) for f in ("encoder", "model"))
    panels = [
        {"shows": f"{search}_{part}", "curves": encoder[search][part] | model[search][part]}
        for part in PARTS
        for search in ("typical", "searched")
    ]
    for part in PARTS:
        curves = {name: layers[part] for name, layers in encoder["layers"].items()}
        panels.append({"shows": "layers", "part": part, "curves": curves})
    return {"panels": panels}


def _family(bench: Bench, family: str, sample: theory.Sample) -> dict[str, Any]:
    predictors = {f"{family}_{kind}": bench.predictor(f"{family}_{kind}") for kind in KINDS}
    measured: dict[str, Any] = {}
    searches = {
        "typical": (sample, 0),
        "searched": (sample.first(bench.own.distance_tasks), bench.own.search_steps),
    }
    for search, (starts, steps) in searches.items():
        slopes = {name: local_slopes(f, starts, steps) for name, f in predictors.items()}
        measured[search] = {}
        for column, part in enumerate(PARTS):
            tally = Tally({name: values[:, column, None] for name, values in slopes.items()})
            measured[search][part] = {
                name: tally.band(name)
                | {"tasks": tally.tasks, "largest": values[:, column].max()}
                | {"over_clean": tally.ratio(name, f"{family}_clean")}
                for name, values in slopes.items()
            }
    measured["layers"] = {}
    for name, encoder in ((n, f) for n, f in predictors.items() if isinstance(f.model, Encoder)):
        ratios = theory.measure_layers(encoder, key_of(bench.base, 1), sample.first(LAYER_TASKS))
        x = list(range(1, len(ratios.context) + 1))
        by_part = {part: {"x": x, "mean": getattr(ratios, part).tolist()} for part in PARTS}
        measured["layers"][name] = by_part
    return measured
