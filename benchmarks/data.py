"""The share of a `large` step that goes to making W data."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from benchmarks.step import matrix_product_flops
from benchmarks.timing import Trainer, seconds
from icl_dro.core import devices
from icl_dro.runs import stock


def measure() -> dict[str, Any]:
    settings = stock.settings("w:large")
    trainer = Trainer(settings, first_step=settings.train.steps // 2)
    sample = trainer.parts.sampler(trainer.parts.problem)

    placement = trainer.parts.placement

    def data_alone(total: Array, first_step: Array) -> tuple[Array, tuple]:
        examples = placement.own_examples(settings.train.batch_size)
        episodes = sample(jnp.uint32(0), first_step + jnp.arange(trainer.block), examples)
        return total + devices.mean(sum(leaf.sum() for leaf in jax.tree.leaves(episodes))), ()

    program = placement.mapped(data_alone, None)
    first = np.full(len(placement.local), trainer.step, np.int32)
    data = seconds(lambda: program(np.zeros((), np.float32), first), per=trainer.block)
    step = seconds(trainer.advance, per=trainer.block)
    rate = trainer.parts.flops_per_step / step["median"]
    return {
        "data_seconds": data,
        "step_seconds": step,
        "share": data["median"] / step["median"],
        "flops": rate,
        "share_of_matrix_product": rate / matrix_product_flops(),
    }
