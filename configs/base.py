"""Every field of a config, with the value that it has where a config leaves it alone.

`docs/configuration.md` says more about each one.
"""

from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

FIELDS: dict[str, Any] = {
    "name": "run",  # With the overrides that are given, it names the run's folder.
    "seed": 0,  # Of the first weights, the training data and dropout.
    "task": {
        "name": "linear",
        "dim": 20,  # d, the columns of x.
        "rows": 40,  # N, the rows of an episode. The longest context has one fewer.
        "noise": 0.5,  # The standard deviation of the label noise.
        "alpha": 1.0,  # Larger values make correlated inputs more isotropic.
        "input_scale": 1.0,
        "input_shift": 0.0,
        "most_noise": 0.0,  # If positive, each task draws its noise, up to this.
        "pool": 0,  # If positive, all tasks come from a fixed pool of this many.
        "inputs": "correlated",
        "noise_law": "gaussian",
        "loss": "",  # As module:attribute. Empty takes the task class's own.
        "metric": "",
        "options": "",  # Further parameters of the class, such as "active=3".
    },
    "perturbation": {
        "epsilon": 0.0,  # The share of the rows that is replaced.
        "rho": 0.0,  # The root mean square distance by which the rows are moved.
        "outliers": "task",  # What a replaced row holds.
        "exact_count": False,
        "solver": "exact",  # How a move pairs the rows with those of a second task.
        "sinkhorn_regularisation": 0.05,
        "attack_steps": 4,  # Of an attack in training.
        "name": "tvw",
        "options": "",
    },
    "curriculum": {
        "fraction": 0.0,  # The share of the steps over which tasks get harder.
        "first_dim_share": 0.5,
        "first_rows_share": 1.0,
        "first_alpha": 1.0,
        "keep_variance": True,
        "smaller_share": 0.0,  # The share of all episodes that have a random smaller d.
    },
    "model": {
        "name": "plain",
        "layers": 10,
        "width": 32,
        "heads": 2,
        "hidden": 32,  # The feed-forward width.
        "dropout": 0.0,
        "dtype": "auto",  # bfloat16 on accelerators, and float32 on CPUs.
        "kernel": "auto",  # For the solver.
        "attention": "dot",  # For the encoder.
        "context": "causal",  # For the plain transformer.
        "options": "",
    },
    "train": {
        "steps": 8000,
        "batch_size": 32,
        "optimizer": "muon",
        "learning_rate": 5e-3,
        "momentum": 0.9,
        "warmup_steps": 50,
        "decay_fraction": 0.8,  # The rate falls to zero over this last share of the steps.
        "weight_decay": 0.0,
        "clip_norm": 1.0,  # Of the batch's gradient.
        "length_power": 2.0,  # A context of k rows has the weight (k + 1) to this power.
        "extra_rows": 0,  # Further rows in an episode, as queries.
        "balance": 0.5,  # How much hard tasks are weighted down.
        "stretched": 0.0,  # The share of episodes that are put in other units.
        "queries": 0,  # If positive, a task has one context and this many separate queries.
        "error_power": 1.0,
        "sizes": "",  # Sizes d x N that the steps take in turn, such as "20x40,5x40".
        "start_from": "",  # A finished model to train on from.
        "steps_per_call": 0,
        "checkpoint_every": 1000,
        "clip_each": 0.0,  # Of each example's own gradient.
    },
    "eval": {
        "tasks": 12_800,
        "costly_tasks": 2048,  # For baselines that are slow.
        "tuning_tasks": 2048,
        "seed": 0,
        "lengths": 0,  # The context lengths in a curve. 0 means all.
        "tuning_rounds": 5,
        "baselines": "",  # Empty takes the task class's usual ones.
        "fixed": "",  # Settings that are not tuned, such as "ridge.penalty=0.5".
        "every": 1000,  # The steps between measurements during training.
    },
}


def config(name: str, changes: Mapping[str, Any]) -> ConfigDict:
    """The fields above, with other values for some dotted names such as `train.steps`."""
    run = ConfigDict(FIELDS | {"name": name})
    run.update_from_flattened_dict(changes)
    return run


def study(name: str, preset: str, changes: Mapping[str, Any], **own: Any) -> ConfigDict:
    """The fields that a study's models share, and under `study` its `own`.

    `study.seeds` counts the training seeds, and `study.baselines` replaces the usual rivals. With
    `study.bare` the networks get their prompts as they are, so that the study sees how they fail.
    """
    whole = config(f"{name}_{preset}", changes)
    usual = {"name": name, "preset": preset, "seeds": 1, "baselines": "", "bare": True}
    whole.study = ConfigDict(usual | own)
    return whole
