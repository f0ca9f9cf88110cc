"""The presets, as changes to the defaults in `settings`."""

from typing import Any

from icl_dro.core.errors import UsageError
from icl_dro.runs import names
from icl_dro.runs.settings import Settings
from icl_dro.tasks import TaskClass

RADII = {"tv": (0.1, 0.0), "w": (0.0, 1.0), "tvw": (0.05, 0.5), "clean": (0.0, 0.0)}
"""The benchmark's (epsilon, rho) for each kind of perturbation."""

_PAPER_SIZE = {"task.dim": 20, "task.rows": 40}

_FAST_RECIPE = {
    "model.name": "plain",
    "model.heads": 2,
    "curriculum.first_rows_share": 1.0,
    "curriculum.first_alpha": 1.0,
    "curriculum.keep_variance": True,
    "train.batch_size": 32,
    "train.optimizer": "muon",
    "train.warmup_steps": 50,
    "train.decay_fraction": 0.8,
    "train.clip_norm": 1.0,
    "train.length_power": 2.0,
}

_NARROW_GPT2 = (
    _FAST_RECIPE
    | _PAPER_SIZE
    | {
        "model.name": "gpt2",
        "model.width": 64,
        "model.hidden": 128,
        "curriculum.fraction": 0.15,
        "curriculum.first_dim_share": 0.2,
        "train.batch_size": 16,
        "train.length_power": 3.0,
        "train.learning_rate": 3e-3,
        "train.momentum": 0.95,
        "train.weight_decay": 0.03,
        "train.steps": 26_000,
        "eval.lengths": 8,
        "eval.every": 2000,
    }
)

PRESETS: dict[str, dict[str, Any]] = {
    "equivariant": _FAST_RECIPE
    | _PAPER_SIZE
    | {
        "model.name": "equivariant",
        "model.layers": 8,
        "model.width": 32,
        "model.hidden": 32,
        "curriculum.fraction": 0.0,
        "curriculum.keep_variance": False,
        "curriculum.smaller_share": 0.1,
        "train.batch_size": 16,
        "train.learning_rate": 7e-3,
        "train.warmup_steps": 30,
        "train.decay_fraction": 0.7,
        "train.weight_decay": 0.02,
        "train.clip_each": 1.0,
        "train.length_power": 4.0,
        "train.extra_rows": 8,
        "train.balance": 0.75,
        "train.stretched": 0.1,
        "train.steps": 8000,
        "eval.lengths": 8,
        "eval.every": 2000,
    },
    "small": _FAST_RECIPE
    | {
        "model.context": "full",
        "model.layers": 10,
        "model.width": 32,
        "model.hidden": 32,
        "curriculum.fraction": 0.1,
        "train.length_power": 4.0,
        "train.extra_rows": 4,
        "train.stretched": 0.05,
        "train.learning_rate": 5e-3,
        "train.steps": 8000,
    },
    "quick": _FAST_RECIPE
    | {
        "model.layers": 6,
        "model.width": 48,
        "model.hidden": 48,
        "curriculum.fraction": 0.1,
        "train.learning_rate": 5e-3,
        "train.steps": 6000,
    },
    "large": _FAST_RECIPE
    | _PAPER_SIZE
    | {
        "model.context": "full",
        "model.layers": 10,
        "model.width": 64,
        "model.hidden": 32,
        "curriculum.fraction": 0.06,
        "curriculum.first_dim_share": 0.2,
        "train.batch_size": 16,
        "train.length_power": 4.0,
        "train.extra_rows": 8,
        "train.balance": 0.75,
        "train.learning_rate": 3e-3,
        "train.momentum": 0.95,
        "train.weight_decay": 0.03,
        "train.steps": 30_000,
        "eval.lengths": 8,
        "eval.every": 3000,
    },
    "solver": _FAST_RECIPE
    | _PAPER_SIZE
    | {
        "model.name": "solver",
        "model.layers": 4,
        "model.width": 32,
        "model.hidden": 48,
        "curriculum.fraction": 0.0,
        "train.queries": 16,
        "train.error_power": 0.25,
        "train.length_power": 3.0,
        "train.learning_rate": 5e-3,
        "train.steps": 1200,
        "eval.tasks": 2048,
        "eval.lengths": 8,
        "eval.every": 200,
    },
    "narrow_gpt2": _NARROW_GPT2,
    # A step at the paper's width costs ten narrow ones, so the narrow model does most of the work.
    "gpt2": _NARROW_GPT2
    | {
        "model.width": 256,
        "model.heads": 8,
        "model.hidden": 1024,
        "curriculum.fraction": 0.0,
        "train.start_from": "{task}_{kind}_narrow_gpt2",
        "train.batch_size": 32,
        "train.learning_rate": 2e-4,
        "train.warmup_steps": 20,
        "train.steps": 200,
        "train.checkpoint_every": 50,
    },
    # The paper's model, dropout included, with a recipe that one CPU core can afford.
    "full_gpt2": _FAST_RECIPE
    | _PAPER_SIZE
    | {
        "model.name": "gpt2",
        "model.heads": 8,
        "model.dropout": 0.1,
        "curriculum.fraction": 0.25,
        "curriculum.first_dim_share": 0.2,
        "train.length_power": 3.0,
        "train.learning_rate": 3e-3,
        "train.momentum": 0.95,
        "train.weight_decay": 0.03,
        "train.warmup_steps": 100,
        "train.steps": 9000,
        "train.checkpoint_every": 50,
        "eval.tasks": 4096,
        "eval.lengths": 10,
        "eval.every": 1000,
    },
    "paper": _PAPER_SIZE
    | {"model.dropout": 0.1, "train.checkpoint_every": 10_000, "eval.every": 10_000},
}


# Studies of the longest context alone can afford the full count of tasks.
_LONGEST_ONLY = {"eval.tasks": 12_800, "eval.lengths": 1}
STUDY_PROTOCOLS: dict[str, dict[str, Any]] = {
    "headline": _LONGEST_ONLY | {"eval.tasks": 102_400, "eval.tuning_tasks": 16_384},
    "compute": _LONGEST_ONLY | {"eval.costly_tasks": 12_800, "eval.tuning_tasks": 16_384},
    "mixed": _LONGEST_ONLY | {"eval.tuning_tasks": 1024},
    "attack": _LONGEST_ONLY | {"eval.costly_tasks": 128},
    "price": _LONGEST_ONLY | {"eval.costly_tasks": 64},
    "ambiguity": _LONGEST_ONLY,
    "shift": _LONGEST_ONLY,
    "classification": _LONGEST_ONLY | {"eval.tuning_tasks": 4096},
    "subpopulation": _LONGEST_ONLY | {"eval.tasks": 6400, "eval.tuning_tasks": 1024},
    "mechanism": _LONGEST_ONLY | {"eval.costly_tasks": 1024},
    "unseen": _LONGEST_ONLY | {"eval.tasks": 4096},
}

# A `large` model takes half an hour, and these studies need eighteen. So each model trains on from
# the linear one for its kind of perturbation, and is measured at fewer lengths on fewer tasks.
_BRIEF = {"eval.tasks": 6400, "eval.lengths": 4, "eval.tuning_tasks": 1024}
_FURTHER = _BRIEF | {
    "curriculum.fraction": 0.0,
    "train.start_from": "linear_{kind}_large",
    "train.learning_rate": 1e-3,
    "train.steps": 1500,
}
_NEW_CLASS = _FURTHER | {"train.learning_rate": 2e-3, "train.steps": 3000}
# Moments need no iteration, and so little depth, but room for the 2 d sums.
_MOMENTS = _BRIEF | {
    "curriculum.fraction": 0.0,
    "model.layers": 4,
    "model.width": 96,
    "model.hidden": 64,
    "train.length_power": 2.0,
    "train.learning_rate": 5e-3,
    "train.steps": 5000,
    "eval.every": 1000,
}
STUDY_BUDGETS: dict[str, dict[str, dict[str, Any]]] = {
    "large": {
        "linear": _BRIEF | {"eval.tasks": 12_800},
        **dict.fromkeys(("rbf", "relu", "sparse"), _NEW_CLASS),
        # Forests are slow to tune, so they are tuned and measured at the longest context alone.
        "trees": _NEW_CLASS | {"eval.lengths": 1},
        **dict.fromkeys(("radius", "dropout"), _FURTHER),
        **dict.fromkeys(("moments", "attention"), _MOMENTS),
        "attack": {"eval.costly_tasks": 32, "eval.tuning_tasks": 32},
        "garg": _NEW_CLASS
        | {"train.start_from": "linear_tv_large", "train.steps": 4000, "eval.lengths": 8},
    }
}


def preset_settings(preset: str, task: str, epsilon: float, rho: float) -> Settings:
    if preset not in PRESETS:
        raise UsageError(f"there is no preset {preset!r}; choose one of {', '.join(PRESETS)}")
    return with_radii(for_task(Settings().updated(PRESETS[preset]), task), epsilon, rho)


def study_settings(study: str, preset: str) -> Settings:
    changes = STUDY_PROTOCOLS.get(study, {}) | STUDY_BUDGETS.get(preset, {}).get(study, {})
    return preset_settings(preset, "linear", 0.0, 0.0).updated(changes)


def kind_of(settings: Settings) -> str:
    """The key in `RADII` that has the same radii positive."""
    radii = settings.perturbation
    return "tv" * (radii.epsilon > 0) + "w" * (radii.rho > 0) or "clean"


def for_task(settings: Settings, task: str) -> Settings:
    """Regression settings for another task. Moments take 50 rows for 20, and 100 for 40."""
    factor = names.built_in(task, names.TASKS, TaskClass).rows_factor
    return settings.updated({"task.name": task, "task.rows": round(factor * settings.task.rows)})


def with_radii(settings: Settings, epsilon: float, rho: float) -> Settings:
    return settings.updated({"perturbation.epsilon": epsilon, "perturbation.rho": rho})
