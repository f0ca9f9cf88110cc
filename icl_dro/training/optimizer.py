"""The built-in optimiser: Adam, or Muon on the hidden matrices with Adam on the rest."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from icl_dro.models.architecture import Params
from icl_dro.training.recipe import Recipe

# The first three steps of the Polar Express iteration (Amsel et al. 2025). They train as well as
# Muon's usual five, which take a quarter of a small model's step.
NEWTON_SCHULZ = ((8.2872, -23.5959, 17.3004), (4.1071, -2.9478, 0.5448), (3.9487, -2.9089, 0.5518))


def learning_rate(train: Recipe, step: Any) -> Any:
    """A linear warm-up, a flat rate, and a linear decay over the last `decay_fraction`."""
    warm_up = (step + 1) / max(train.warmup_steps, 1)
    decay = (train.steps - step) / max(train.decay_fraction * train.steps, 1)
    least = jnp.minimum if isinstance(step, jax.Array) else np.minimum
    return train.learning_rate * least(1, least(warm_up, decay))


def chain(train: Recipe) -> optax.GradientTransformation:
    b2 = 0.99 if train.optimizer == "muon" else 0.999
    rules = {"adam": optax.chain(optax.scale_by_adam(train.momentum, b2)), "muon": _muon(train)}

    def rule_of(params: Params) -> dict[str, str]:
        return {n: train.optimizer if hidden else "adam" for n, hidden in _hidden(params).items()}

    return optax.chain(
        optax.clip_by_global_norm(train.clip_norm) if train.clip_norm else optax.identity(),
        optax.partition({name: rules[name] for name in ("adam", train.optimizer)}, rule_of),
        optax.add_decayed_weights(train.weight_decay, _hidden),
        optax.scale_by_learning_rate(lambda step: learning_rate(train, step)),
    )


def at_step(state: Any, step: int) -> Any:
    """The state of `chain`, with its schedule moved to this step."""
    return (*state[:-1], optax.ScaleByScheduleState(jnp.int32(step)))


def _muon(train: Recipe) -> optax.GradientTransformation:
    """`optax.contrib.muon` would not take the first axis to count layers."""
    matrix = optax.contrib.MuonDimensionNumbers(reduction_axis=1, output_axis=2)
    orthogonalise = optax.contrib.scale_by_muon(
        NEWTON_SCHULZ,
        ns_steps=len(NEWTON_SCHULZ),
        beta=train.momentum,
        weight_dimension_numbers=lambda tree: jax.tree.map(lambda _: matrix, tree),
    )
    by_shape = optax.stateless_with_tree_map(
        lambda u, _: u * max(1, u.shape[2] / u.shape[1]) ** 0.5
    )
    return optax.chain(orthogonalise, by_shape)


def _hidden(params: Params) -> dict[str, bool]:
    """Which weights are the blocks' matrices."""
    return {
        name: name.startswith("blocks/") and name.endswith("/kernel") and jnp.ndim(weight) == 3
        for name, weight in params.items()
    }
