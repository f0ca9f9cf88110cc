"""Decision trees, as in Garg et al. (2022)."""

import dataclasses
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from icl_dro.baselines import Baseline
from icl_dro.baselines.screening import screened_kernel_ridge
from icl_dro.baselines.tree_average import tree_average
from icl_dro.baselines.trees import boosting, forest, same_leaf
from icl_dro.core.predictor import Inputs, Labels, Predictor
from icl_dro.core.rules import require, whole
from icl_dro.tasks.regression import Function, Regression


@dataclasses.dataclass(frozen=True, kw_only=True)
class Trees(Regression):
    """Full trees. A node asks for the sign of a random coordinate, and a leaf holds N(0, d).

    Args:
        dim: d, the columns of x.
        depth: The questions on the way to a leaf.

    The other arguments are those of `Regression`.
    """

    depth: int = 4
    title = "Decision trees"
    usual_baselines = ("zero", "nearest_neighbours", "leaf_kernel_ridge", "boosting", "forest")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "task.options: ", depth=whole(1, 8))

    def function(self, key: PRNGKeyArray) -> Function:
        split_key, leaf_key = jax.random.split(key)
        # Node 1 is the root, and node i has the children 2i and 2i + 1.
        splits = jax.random.randint(split_key, (2**self.depth,), 0, self.dim)
        leaves = self.dim**0.5 * jax.random.normal(leaf_key, (2**self.depth,))

        def evaluate(x: Inputs) -> Labels:
            node = jnp.ones(len(x), int)
            for _ in range(self.depth):
                node = 2 * node + (x[jnp.arange(len(x)), splits[node]] > 0)
            return leaves[node - len(leaves)]

        return evaluate

    def baselines(self) -> dict[str, Baseline]:
        in_kernel = partial(screened_kernel_ridge, kernel=partial(same_leaf, self.depth))
        own: dict[str, Predictor] = {
            "leaf_kernel_ridge": in_kernel,
            "boosting": boosting,
            "forest": self.oracle(),
            "tree_average": partial(tree_average, self.depth),
        }
        return super().baselines() | {n: Baseline(method, costly=True) for n, method in own.items()}

    def oracle(self) -> Predictor:
        return Baseline(partial(forest, self.depth), costly=True)
