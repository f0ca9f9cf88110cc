"""How each study's measurements are laid out: the kind of figure, its titles and its axes.

A panel says what it `shows`. Texts are filled in from the panel's own values and from those of the
study. The layout is saved with the results, so a file can always be drawn again as it was.
"""

from collections.abc import Mapping
from typing import Any

from icl_dro.figures.style import style


def _axes(title: str, xlabel: str, ylabel: str = "{metric}", log: str = "", **more: Any) -> dict:
    return {"title": title, "xlabel": xlabel, "ylabel": ylabel, "log": log, **more}


_LOSS, _POOL, _BAYES = "Absolute loss", "Tasks in the pool, m", "Error / the Bayes reference's"
_BOUND = {"title": "{title}\n({constants_kind} constants)", "ylabel": _LOSS, "log": "xy"}
_SLOPES = {"query": "Slope in the query", "context": "Slope in the context, by W1"}
_AT_THE_END, _REPLACED = "{metric} at k = {longest}", "Rows replaced, of {rows}"
_APART, _CHANGE = "Squared difference / d", "Mean change in a prediction"
_CLASS = {
    "figure": "curves",
    "view_titles": ["Models", "The paper's baselines", "Stronger baselines"],
}

PAGES: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("linear", "rbf", "relu"), _CLASS),
    **{name: {"figure": "matrix", "ylabel": _AT_THE_END} for name in ("ambiguity", "shift")},
    "unseen": {
        "figure": "matrix",
        "title": "Linear functions, with faults and inputs that no model was trained on",
        "ylabel": "{metric} on clean queries, at the longest context",
    },
    **{name: {"figure": "curves"} for name in ("moments", "sparse")},
    "trees": {"panel": _axes("{title}\n{standing}", "", _AT_THE_END)},
    "classification": {
        "title": "{task}, k = {longest}. {model}",
        "log_loss": _axes("{title}\n{standing}", "", "Log loss"),
        "error_rate": _axes("{title}\n{standing}", "", "1 - accuracy"),
    },
    "subpopulation": {
        "title": "{task}, k = {longest}, {tasks:,} tasks. {model}",
        "columns": 4,
        "risk": _axes("{title}\n{standing}", "", "Risk: squared error / features"),
        "groups": _axes("The trade, by the risk that was fitted", "Mean", "Worst group"),
        "shifted": _axes("The same for queries from another mixture", "Mean", "Mean there"),
    },
    "mechanism": {
        "title": "{task}. {model}. Shading spans the seeds or, without any, is a 90% band",
        "shade_seeds": True,
        "columns": 4,
        "agreement": _axes("{kind}: which estimator is nearest?", "Layer", _APART, "y"),
        "label": _axes("{kind}: one label is dragged", "Distance", _CHANGE, "xy"),
        "input": _axes("{kind}: one x is dragged", "Distance", _CHANGE, "xy"),
        "breakdown": _axes("{kind}: more rows are replaced", "epsilon", log="y"),
        "replaced": _axes("{kind}: probe for a replaced row", "Layer", "AUC"),
        "weights": _axes("{kind}: probe for w", "Layer", "Variance explained", ylim=(-0.2, 1)),
        "erased": _axes("{kind}: erasure, corrupted data", "After layer", log="y"),
        "erased_clean": _axes("{kind}: erasure, clean data", "After layer", log="y"),
    },
    "radius": {"figure": "curves", "panel": {"title": "{strength}: {title}"}},
    "attention": {"figure": "attention", "title": "Attention to clean and to replaced rows"},
    "headline": {"columns": 2, "panel": _axes("{title}\n{standing}", "", _AT_THE_END, "y")},
    "compute": {
        "title": "{task}. Each point is the mean of whole runs of that length",
        "columns": 1,
        "panel": _axes("{title}", "Training compute (TFLOP)", _AT_THE_END, "x"),
    },
    "dropout": {
        "figure": "curves",
        "ylabel": _AT_THE_END,
        "input_scale": {"title": "", "xlabel": "Inputs multiplied by"},
        "input_shift": {"title": "", "xlabel": "Added to every input coordinate"},
    },
    "garg": {
        "title": "{task}, isotropic inputs and no noise",
        "columns": 2,
        "errors": _axes("{model}", "Context rows k", log="y", ylim=(1e-4, 3)),
        "cost": _axes("Training compute", "", "TFLOP", "y"),
    },
    "mixed": {
        "columns": 2,
        "ratio": _axes("{title}", "Context rows k", "Error / that of the {reference}"),
        "size": _axes("TV at d = {dim}, k = {length}", "k", log="y"),
    },
    "bayes": {
        "length": _axes("{title}", "Context rows k", _BAYES),
        "time": _axes("At k = {longest}", "Seconds of training", _BAYES, "xy"),
        "calibration": _axes("Calibration", "Stated probability", "Share of the rows replaced"),
    },
    "attack": {
        "title": "{task}, k = {longest}. Attacks on {attacked_tasks} tasks",
        "columns": 2,
        "worst": _axes("Worst found at {title}\n{standing}", "", log="y"),
        "clean": _axes("No attack, and the radii told as zero\n{standing}", ""),
    },
    "price": {
        "title": "{task}, k = {longest}, {attacked_tasks} tasks. Lower left is better.\nThe "
        "solver is told the radii that are marked. Baselines go from their best settings on clean "
        "data to their best under attack.",
        "columns": 2,
        "panel": _axes("Attacked at {title}", "Clean: {metric}", "Worst found", "xy"),
    },
    "certificate": {
        "title": "{attacked}, {attacked_tasks} tasks under attack",
        "width": _axes("Width of the 90% interval", _REPLACED, "Widest found", "y"),
        "error": _axes("Error of the prediction", _REPLACED, "Worst: {metric}", "y"),
        "covered": _axes("Coverage of the label", _REPLACED, "Share covered under every attack"),
    },
    "rates": {
        "w1": _axes("Between two samples of one task", "Rows k", "W1", "xy"),
        "risk": _axes("Kernel smoother: k-shot less ideal risk", "Rows k", _LOSS, "xy"),
        "lifted": _axes(
            "Between two samples of tasks", "Tasks m, of 20 rows", "Lifted distance", "xy"
        ),
        "cover": _axes("Covering a task's rows", "Balls q", "Radius", "xy"),
        "bound": _BOUND | {"xlabel": "Rows k"},
    },
    "transfer": {
        "title": "Does the distance between two laws of tasks tell how much the loss rises? If it "
        "did, a panel's lines would coincide.\nEach point is a shift, marked with its size. "
        "Coupled samples share their random draws, and independent ones do not.\n{task}. {model}",
        "rise": _axes(
            "{predictor}: rank correlation {rank_correlation:.2f}",
            "Distance between {distance} samples\n({unshifted:.2f} with no shift)",
            "Rise in absolute loss",
            "x",
            linear_within=0.01,
            ylim=(-0.1, 3),
        ),
        "bound": _BOUND | {"xlabel": "Distance between coupled samples"},
    },
    "diversity": {
        "seen": _axes("On the pool's own tasks", _POOL, log="xy", ylim=(1e-4, 2)),
        "unseen": _axes("On unseen tasks", _POOL, log="xy"),
        "gap": _axes("Unseen less seen", _POOL, _LOSS, "x"),
        "bound": _BOUND | {"xlabel": _POOL},
    },
    "smoothness": {
        "title": "{task}. Measured slopes, which bound the constants from below",
        "columns": 2,
        **{f"typical_{p}": _axes("On clean tasks", "", y, "y") for p, y in _SLOPES.items()},
        **{f"searched_{p}": _axes("After gradient search", "", y, "y") for p, y in _SLOPES.items()},
        "layers": _axes("Proposition 1: the {part}'s tokens", "Layer", "Largest ratio found", "y"),
    },
}
_USUAL = {"figure": "plots", "title": "{task}. {model}", "ylabel": "{metric}"}


def laid_out(study: str, measured: Mapping[str, Any], **about: Any) -> dict[str, Any]:
    page: dict[str, Any] = _USUAL | PAGES[study]
    facts, panels = {**about, **measured}, []
    for panel in measured["panels"]:
        texts = facts | panel | {"standing": _standing(panel)}
        panels.append(panel | _filled(page.get(panel.get("shows", "panel"), {}), texts))
        if "view_titles" in page:
            panels[-1]["views"] = _views(panel)
    whole = {name: value for name, value in page.items() if not isinstance(value, dict)}
    return {**measured, **_filled(whole, facts), "panels": panels}


def _filled(layout: Mapping[str, Any], texts: Mapping[str, Any]) -> dict[str, Any]:
    return {name: v.format_map(texts) if isinstance(v, str) else v for name, v in layout.items()}


def _standing(panel: Mapping[str, Any]) -> str:
    if not (best := panel.get("best_baseline")):
        return ""
    ratio = next(iter(panel["ratios"].values()))[best]
    mean, low, high = (ratio[part][-1] for part in ("mean", "low", "high"))
    name = label if (label := style(best).label)[-1].isupper() else label.lower()
    return f"Ratio to {name}: {mean:.3f} ({low:.3f}, {high:.3f})"


def _views(panel: Mapping[str, Any]) -> list[list[str]]:
    """The models; the matched one with the paper's baselines; and it with all the others."""
    (matched, *others), models, paper = panel["curves"], panel["models"], panel["paper_baselines"]
    beside = panel.get("beside", [])
    oracle = [name for name in others if name == "oracle"]
    return [
        [*models, *oracle],
        [matched, *beside, *paper],
        [matched, *beside, *(n for n in others if n not in (*models, *paper))],
    ]
