"""The stock configs that are more than a task class and radii, as changes to a preset."""

import dataclasses
from collections.abc import Callable
from typing import Any

from icl_dro.core.errors import UsageError
from icl_dro.models.architecture import Architecture
from icl_dro.runs import names
from icl_dro.runs.presets import PRESETS, RADII, preset_settings, with_radii
from icl_dro.runs.settings import Settings

MIXED_STEPS_FACTOR = 5
ENCODER_STEPS_SHARE = 0.4


def mixed(settings: Settings) -> Settings:
    """Unknown radii, outliers and noise. Solver attention also trains at three sizes."""
    changes: dict[str, Any] = {
        "perturbation.name": "mixed",
        "task.noise": 0.1,
        "task.most_noise": 2.0,
    }
    if _takes_any_size(settings):
        dim, rows = settings.task.dim, settings.task.rows
        dims = [dim, max(1, dim // 2), dim, max(1, dim // 4)]
        changes |= {
            "train.sizes": ",".join(f"{d}x{rows}" for d in dims),
            "train.steps": MIXED_STEPS_FACTOR * settings.train.steps,
            "eval.every": MIXED_STEPS_FACTOR * settings.eval.every,
        }
    return with_radii(settings.updated(changes), 0.3, 2.0)


def encoder(settings: Settings) -> Settings:
    """The preset's size of model, as an encoder on the few-shot risk."""
    changes = {"model.name": "encoder", "train.queries": 10, "train.length_power": 4.0}
    steps = {"train.steps": max(1, round(ENCODER_STEPS_SHARE * settings.train.steps))}
    return settings.updated(changes | steps | {"train.sizes": "", "train.error_power": 1.0})


def adversarial(settings: Settings) -> Settings:
    """Further training of a stock model. Solver attention takes the small problem for it."""
    changes = {
        "perturbation.name": "adversarial",
        "curriculum.fraction": 0.0,
        "train.start_from": f"{settings.task.name}_tvw_{_stock_preset(settings) or 'small'}",
        "train.queries": 8,
        "train.length_power": 8.0,
        "train.error_power": 0.25,
        "train.learning_rate": settings.train.learning_rate / 2,
        "train.steps": max(1, settings.train.steps // 4),
    }
    if _takes_any_size(settings):
        changes |= {"task.dim": 5, "task.rows": 20, "train.steps": 2 * settings.train.steps}
        changes |= {"train.start_from": "linear_mixed_solver"}
    return with_radii(settings.updated(changes), RADII["tv"][0], RADII["w"][1])


def minimax_start(settings: Settings) -> Settings:
    """The mixed solver, trained on against attacks whose radii it is told."""
    dim, rows = settings.task.dim, settings.task.rows
    small = f"{max(1, dim // 4)}x{max(2, rows // 2)}"
    changes = {
        "model.name": "minimax",
        "perturbation.name": "any_radii",
        "perturbation.attack_steps": 6,
        "train.start_from": f"{settings.task.name}_mixed_solver",
        "train.sizes": f"{small},{small},{small},{dim}x{rows}",
        "train.batch_size": 16,
        "train.queries": 8,
        "train.length_power": 8.0,
        "train.error_power": 1.0,
        "train.learning_rate": settings.train.learning_rate / 2,
        "train.steps": 8 * settings.train.steps,
        "eval.every": 8 * settings.train.steps,
        "eval.lengths": 1,
    }
    return with_radii(settings.updated(changes), 0.3, 2.0)


def minimax(settings: Settings) -> Settings:
    """`minimax_start`, trained on against a longer attack, whose bad rows hide one another."""
    first = minimax_start(settings)
    small, *_, whole = first.train.sizes.split(",")
    changes = {
        "model.name": "group_minimax",
        "perturbation.name": "pursuing",
        "perturbation.attack_steps": 50,
        "train.start_from": f"{settings.task.name}_minimax_start_solver",
        "train.sizes": f"{small},{whole}",
        "train.steps": 3 * settings.train.steps,
        "train.checkpoint_every": 200,
    }
    return first.updated(changes)


def robust(settings: Settings) -> Settings:
    """Inputs, noise and corruption from a broad prior, with clean queries."""
    changes: dict[str, Any] = {
        "perturbation.name": "composed",
        "task.inputs": "varied",
        "task.noise_law": "varied",
        "task.noise": 0.2,
        "task.most_noise": 1.25,
        "train.length_power": 2.0,
        "eval.lengths": 1,
    }
    if _takes_any_size(settings):
        dim, rows = settings.task.dim, settings.task.rows
        sizes = [(dim, rows), (dim // 4, rows // 2), (dim, rows), (dim // 2, rows)]
        changes |= {
            "model.layers": settings.model.layers * 3 // 2,
            "train.sizes": ",".join(f"{max(1, d)}x{max(2, n)}" for d, n in sizes),
            "train.length_power": 4.0,
            "train.error_power": 0.4,
            "train.learning_rate": 3e-3,
            "train.steps": 12 * settings.train.steps,
            "eval.every": 12 * settings.eval.every,
        }
    elif start := _stock_preset(settings):
        changes |= {
            "train.start_from": f"{settings.task.name}_labels_{start}",
            "curriculum.fraction": 0.0,
        }
        changes |= {"train.learning_rate": 2e-3, "train.steps": 2 * settings.train.steps // 3}
    return with_radii(settings.updated(changes), 0.3, 0.0)


def labels(settings: Settings) -> Settings:
    return with_radii(settings.updated({"perturbation.outliers": "labels"}), *RADII["tv"])


def solver_beside(settings: Settings) -> Settings:
    """The solver that a study sets beside its main models, on the same class of tasks.

    It is the stock one, unless the study's models train for fewer steps still, as in a trial.
    """
    stock = preset_settings("solver", settings.task.name, 0.0, 0.0)
    if settings.train.steps < stock.train.steps:
        model = dataclasses.replace(settings.model, name=stock.model.name, options="", dropout=0.0)
        trial = dataclasses.replace(settings, model=model, curriculum=stock.curriculum)
        return trial.updated({"train.queries": stock.train.queries})
    task = dataclasses.replace(settings.task, dim=stock.task.dim, rows=stock.task.rows)
    return dataclasses.replace(stock, task=task)


def sinkhorn(settings: Settings) -> Settings:
    return with_radii(settings.updated({"perturbation.name": "sinkhorn"}), 0.0, 1.0)


def mmd(settings: Settings) -> Settings:
    return with_radii(settings.updated({"perturbation.name": "mmd"}), 0.0, 0.1)


def garg(settings: Settings) -> Settings:
    """The problem of Garg et al. (2022): no noise, isotropic inputs, and up to 2d rows."""
    changes = {"task.noise": 0.0, "task.inputs": "isotropic"}
    return with_radii(settings.updated(changes | {"task.rows": 2 * settings.task.dim + 1}), 0, 0)


def subpopulations(settings: Settings) -> Settings:
    """Three groups, whose marks come on top of the preset's d, and twice its rows."""
    changes = {
        "task.name": "subpopulations",
        "task.dim": settings.task.dim + 3,
        "task.rows": 2 * settings.task.rows,
        "curriculum.fraction": 0.0,
        "train.queries": 12,
        "train.length_power": 8.0,
        "train.error_power": 1.0,
    }
    return with_radii(settings.updated(changes), 0.0, 0.0)


def tabular(settings: Settings) -> Settings:
    """The regressor's model. Wide and long tables cost the most, so few steps have them."""
    usual = ["3x25", "14x49", "14x49"]
    sizes = [*usual * 2, "44x33", *usual, *usual[:2], "8x193"]
    changes = {
        "task.name": "tables",
        "task.dim": 16,
        "task.rows": 49,
        "train.sizes": ",".join(sizes),
        "train.queries": 24,
        "train.error_power": 0.0,
        "train.length_power": 2.0,
        "train.learning_rate": 2e-3,
        # A nearly exact table can have a thousand times the gradient of an ordinary one.
        "train.clip_each": 20.0,
        "train.steps": 12000,
        "train.checkpoint_every": 500,
        "eval.lengths": 1,
        "eval.every": 12000,
        "eval.baselines": "zero,ridge,cauchy,oracle",
    }
    return with_radii(settings.updated(changes), 0.4, 0.0)


RECIPES: dict[str, tuple[Callable[[Settings], Settings], str]] = {
    "": (lambda settings: settings, "{kind}_"),
    "labels": (labels, "labels_"),
    "mixed": (mixed, "mixed_"),
    "encoder": (encoder, "{kind}_encoder_"),
    "adversarial": (adversarial, "adversarial_"),
    "minimax_start": (minimax_start, "minimax_start_"),
    "minimax": (minimax, "minimax_"),
    "robust": (robust, "robust_"),
    "sinkhorn": (sinkhorn, "sinkhorn_"),
    "mmd": (mmd, "mmd_"),
    "garg": (garg, "garg_"),
    "subpopulations": (subpopulations, "mean_"),
    "tabular": (tabular, ""),
}
"""Each with what it puts in a run's name, between the task and the preset."""


def with_recipe(settings: Settings, recipe: str) -> Settings:
    if recipe not in RECIPES:
        known = ", ".join(filter(None, RECIPES))
        raise UsageError(f"there is no recipe {recipe!r}; choose one of {known}")
    return RECIPES[recipe][0](settings)


def _stock_preset(settings: Settings) -> str:
    """The preset that has this model, if any does."""
    return next((p for p in PRESETS if Settings().updated(PRESETS[p]).model == settings.model), "")


def _takes_any_size(settings: Settings) -> bool:
    return not names.built_in(settings.model.name, names.MODELS, Architecture).limits
