"""What the files of earlier format versions lack, or hold in another form."""

from collections.abc import Mapping
from typing import Any

import jax
import optax

from icl_dro.runs.settings import Settings, dotted

ADDED_FIELDS = {
    "name": "run",
    "task.most_noise": 0.0,
    "task.pool": 0,
    "task.inputs": "correlated",
    "task.noise_law": "gaussian",
    **dict.fromkeys(("task.loss", "task.metric", "task.options"), ""),
    **dict.fromkeys(("perturbation.options", "model.options"), ""),
    "perturbation.attack_steps": 4,
    "curriculum.smaller_share": 0.0,
    "model.kernel": "auto",
    "model.attention": "dot",
    "model.context": "causal",
    "train.momentum": 0.9,
    "train.extra_rows": 0,
    "train.balance": 0.5,
    "train.stretched": 0.0,
    "train.queries": 0,
    "train.error_power": 1.0,
    "train.sizes": "",
    "train.start_from": "",
    "train.clip_each": 0.0,
    "eval.lengths": 0,
    "eval.tuning_rounds": 5,
}
"""What the code did before each field existed. These never change, whatever the defaults become."""


def stored_settings(config: Mapping[str, Any]) -> Settings:
    return Settings.from_dict(ADDED_FIELDS | dotted(config))


def optimizer_of_version_2(state: optax.OptState) -> dict[str, Any]:
    """Today's optimiser state in the layout of versions 1 and 2.

    They hold Adam's and Muon's states by name, each over its own weights alone. The arrays are in
    today's order, and only the schedule's step, which comes last, is missing.
    """

    def present(weights: Any) -> Any:
        if not isinstance(weights, dict):
            return weights
        return {name: array for name, array in weights.items() if jax.tree.leaves(array)}

    rules = {n: rule.inner_state[0] for n, rule in optax.tree.get(state, "inner_states").items()}
    return {name: type(rule)(*map(present, rule)) for name, rule in rules.items()}
