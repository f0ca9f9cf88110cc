"""The models, sizes and budgets that any config can take after a colon, as in `tv.py:large`.

Each config writes its own default out in full. The fields that are left out are in `base.py`.
"""

from collections.abc import Mapping
from typing import Any

from icl_dro.core.errors import UsageError

Changes = dict[str, Any]

PRESETS: dict[str, Changes] = {
    "equivariant": {
        "task.dim": 20,
        "task.rows": 40,
        "model.name": "equivariant",
        "model.layers": 8,
        "model.width": 32,
        "train.steps": 5000,
        "train.batch_size": 16,
        "train.learning_rate": 0.004,
        "train.warmup_steps": 30,
        "train.decay_fraction": 0.7,
        "train.weight_decay": 0.1,
        "train.clip_each": 1.0,
        "train.length_power": 4.0,
        "train.extra_rows": 8,
        "train.balance": 0.75,
        "train.stretched": 0.1,
        "curriculum.keep_variance": False,
        "curriculum.smaller_share": 0.1,
        "eval.lengths": 8,
        "eval.every": 2000,
    },
    # For the paper's figures: until the error has stopped falling, and at every context length.
    "long": {
        "task.dim": 20,
        "task.rows": 40,
        "model.name": "equivariant",
        "model.layers": 8,
        "model.width": 32,
        "train.steps": 8000,
        "train.batch_size": 48,
        "train.learning_rate": 0.004,
        "train.warmup_steps": 30,
        "train.decay_fraction": 0.7,
        "train.weight_decay": 0.1,
        "train.clip_each": 1.0,
        "train.length_power": 2.0,
        "train.extra_rows": 8,
        "train.balance": 0.75,
        "train.checkpoint_every": 8000,
        "curriculum.keep_variance": False,
        "eval.tasks": 6400,
        "eval.tuning_tasks": 1024,
        "eval.lengths": 10,
    },
    "quick": {
        "task.dim": 5,
        "task.rows": 20,
        "model.name": "plain",
        "model.layers": 6,
        "model.width": 48,
        "model.hidden": 48,
        "train.steps": 6000,
        "train.batch_size": 32,
        "train.learning_rate": 0.005,
        "curriculum.fraction": 0.1,
    },
    "small": {
        "task.dim": 5,
        "task.rows": 20,
        "model.name": "plain",
        "model.layers": 10,
        "model.width": 32,
        "model.context": "full",
        "train.steps": 8000,
        "train.batch_size": 32,
        "train.learning_rate": 0.005,
        "train.length_power": 4.0,
        "train.extra_rows": 4,
        "train.stretched": 0.05,
        "curriculum.fraction": 0.1,
    },
    "large": {
        "task.dim": 20,
        "task.rows": 40,
        "model.name": "plain",
        "model.layers": 10,
        "model.width": 64,
        "model.context": "full",
        "train.steps": 30_000,
        "train.batch_size": 16,
        "train.learning_rate": 0.003,
        "train.momentum": 0.95,
        "train.weight_decay": 0.03,
        "train.length_power": 4.0,
        "train.extra_rows": 8,
        "train.balance": 0.75,
        "curriculum.fraction": 0.06,
        "curriculum.first_dim_share": 0.2,
        "eval.lengths": 8,
        "eval.every": 3000,
    },
    "solver": {
        "task.dim": 20,
        "task.rows": 40,
        "model.name": "solver",
        "model.layers": 4,
        "model.width": 32,
        "model.hidden": 48,
        "train.steps": 1200,
        "train.batch_size": 32,
        "train.learning_rate": 0.005,
        "train.queries": 16,
        "train.error_power": 0.25,
        "train.length_power": 3.0,
        "eval.tasks": 2048,
        "eval.lengths": 8,
        "eval.every": 200,
    },
    "narrow_gpt2": {
        "task.dim": 20,
        "task.rows": 40,
        "model.name": "gpt2",
        "model.layers": 12,
        "model.width": 64,
        "model.hidden": 128,
        "train.steps": 26_000,
        "train.batch_size": 16,
        "train.learning_rate": 0.003,
        "train.momentum": 0.95,
        "train.weight_decay": 0.03,
        "train.length_power": 3.0,
        "curriculum.fraction": 0.15,
        "curriculum.first_dim_share": 0.2,
        "eval.lengths": 8,
        "eval.every": 2000,
    },
    # The paper's model, dropout included, with a recipe that a CPU can finish in hours.
    "gpt2": {
        "task.dim": 20,
        "task.rows": 40,
        "model.name": "gpt2",
        "model.layers": 12,
        "model.width": 256,
        "model.heads": 8,
        "model.hidden": 1024,
        "model.dropout": 0.1,
        "train.steps": 12_000,
        "train.batch_size": 32,
        "train.learning_rate": 0.002,
        "train.momentum": 0.95,
        "train.weight_decay": 0.03,
        "train.length_power": 3.0,
        "train.warmup_steps": 100,
        "train.checkpoint_every": 100,
        "curriculum.fraction": 0.15,
        "curriculum.first_dim_share": 0.2,
        "eval.lengths": 10,
    },
    "paper": {
        "task.dim": 20,
        "task.rows": 40,
        "model.name": "gpt2",
        "model.layers": 12,
        "model.width": 256,
        "model.heads": 8,
        "model.hidden": 1024,
        "model.dropout": 0.1,
        "train.steps": 500_000,
        "train.batch_size": 64,
        "train.learning_rate": 0.0001,
        "train.optimizer": "adam",
        "train.warmup_steps": 0,
        "train.decay_fraction": 0.0,
        "train.clip_norm": 0.0,
        "train.length_power": 0.0,
        "train.checkpoint_every": 10_000,
        "curriculum.fraction": 0.4,
        "curriculum.first_rows_share": 0.5,
        "curriculum.first_alpha": 20.0,
        "curriculum.keep_variance": False,
        "eval.every": 10_000,
    },
}

OTHER_ROWS = {("moments", 20): 50, ("moments", 40): 100}
"""Kim and Yang estimate moments from more rows than they regress on."""


def find(preset: str, own: Mapping[str, Changes] | None = None, task: str = "linear") -> Changes:
    """A preset's fields for a class of tasks: from a config's `own` table, or the shared one."""
    known = {**PRESETS, **(own or {})}
    if preset not in known:
        raise UsageError(f"there is no preset {preset!r}; choose one of {', '.join(known)}")
    rows = known[preset]["task.rows"]
    return known[preset] | {"task.name": task, "task.rows": OTHER_ROWS.get((task, rows), rows)}


def only(preset: str, offered: str, run: Changes) -> Changes:
    """For a config that has one run."""
    if preset != offered:
        raise UsageError(f"this config has only the preset {offered}, not {preset!r}")
    return run
