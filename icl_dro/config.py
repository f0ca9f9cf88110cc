"""For a config file of your own: call `experiment` or `study`, change fields, return the result."""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets
from icl_dro.runs import stock
from icl_dro.runs.settings import kind_of

__all__ = ["experiment", "study"]


def experiment(
    preset: str = "small",
    *,
    task: str = "linear",
    epsilon: float = 0.0,
    rho: float = 0.0,
    recipe: str = "",
) -> ConfigDict:
    """The config of one training run.

    Args:
        preset: The model, its size and its budget, as named in `configs/presets.py`.
        task: The class of tasks, unless the recipe has one of its own.
        epsilon: The TV radius, unless the recipe has radii of its own.
        rho: The W radius, likewise.
        recipe: A stock config to start from, such as `labels` or `encoder`.
    """
    radii = {"perturbation.epsilon": epsilon, "perturbation.rho": rho}
    if not recipe:
        name = f"{task}_{kind_of(epsilon, rho)}_{preset}"
        return base.config(name, presets.find(preset, task=task) | radii)
    config = stock.config(f"{recipe.replace('subpopulations', 'subpopulation')}:{preset}")
    if config.task.name == "linear":
        config.name, config.task.name = config.name.replace("linear", task), task
        config.train.start_from = config.train.start_from.replace("linear", task)
    if not (config.perturbation.epsilon or config.perturbation.rho):
        config.update_from_flattened_dict(radii)
    return config


def study(name: str, preset: str = "small", *, seeds: int = 1) -> ConfigDict:
    """The config of a study. A field that you change applies to all the study's models.

    Args:
        name: A file in `configs/studies/`, without its ending.
        preset: The model, its size and its budget.
        seeds: How many training seeds to pool.
    """
    config = stock.config(f"studies/{name}:{preset}")
    config.study.seeds = seeds
    return config
