"""The shapes and first values of the solver's weights.

A name that ends in `/kernel` under `blocks/` is a hidden matrix, which Muon trains. Everything that
sets a solve starts at zero, so an untrained model is a mildly robust ridge regression.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from icl_dro.models.architecture import Architecture, Params
from icl_dro.models.solver import network
from icl_dro.models.solver.solve import Widths

Plan = dict[str, tuple[tuple[int, ...], float]]
"""Each weight's shape, and its sd in units of 1 / sqrt(inputs)."""


def initial(key: PRNGKeyArray, architecture: Architecture, widths: Widths) -> Params:
    plan = _plan(architecture, widths)
    sizes = [math.prod(shape) for shape, _ in plan.values()]
    draws = jnp.split(jax.random.normal(key, (sum(sizes),)), list(_offsets(sizes)))
    return {
        name: draw.reshape(shape) * sd / math.sqrt(max(1, (1, *shape)[-2]))
        for draw, (name, (shape, sd)) in zip(draws, plan.items(), strict=True)
    }


def _offsets(sizes: list[int]) -> list[int]:
    return [sum(sizes[:index]) for index in range(1, len(sizes))]


def _plan(a: Architecture, widths: Widths) -> Plan:
    width, heads = a.width, a.heads
    column_width = width if widths.columns else 0
    row_features = network.ROW_FEATURES + widths.row_features
    overall = network.RESIDUAL_FEATURES + network.FIT_FEATURES + widths.kernel + widths.evidence
    neighbours = network.NEIGHBOUR_HEADS * (1 + network.NEIGHBOUR_SIZE)
    block: Plan = {
        "absorb/rows": ((heads * network.RESIDUAL_FEATURES, width), 1.0),
        "absorb/summary": ((heads * overall, width), 1.0),
        "absorb/columns": ((heads * (widths.column_evidence + widths.columns), column_width), 1.0),
        "neighbours/value/kernel": ((width, neighbours), 1.0),
        "neighbours/sharpness": ((network.NEIGHBOUR_HEADS,), 0.2),
        "neighbours/output/kernel": ((neighbours, width), 0.0),
        "tell/rows/kernel": ((width, width), 0.5),
        **_swiglu("rows", width, a.hidden, width),
        **_swiglu("summary", 2 * width + column_width, a.hidden, width),
        **_row_readout("choose/doubt", width, heads),
        "choose/kernel_settings": ((width, heads * (1 + widths.kernel)), 0.0),
        "choose/columns": ((column_width, heads * widths.columns), 0.0),
    }
    if column_width:
        block["tell/columns/kernel"] = ((2 * width, width), 0.5)
        block |= _swiglu("columns", width, a.hidden, width)
    return {
        "start/rows": ((row_features, width), 1.0),
        "start/row": ((width,), 0.5),
        "start/summary": ((network.SIZE_FEATURES + row_features, width), 1.0),
        "start/columns": ((widths.column_features, column_width), 1.0),
        "start/doubt": ((row_features, heads), 0.0),
        "start/kernel": ((heads, 1 + widths.kernel), 0.3),
        "start/by_column": ((heads, 1, widths.columns), 0.3),
        **{f"blocks/{name}": ((a.layers, *shape), sd) for name, (shape, sd) in block.items()},
        **_row_readout("corruption", width, 1),
        "query/features": ((heads * network.QUERY_FEATURES + widths.query_features, width), 1.0),
        "query/summary": ((width, width), 1.0),
        **_swiglu("query", width, a.hidden, width),
        "query/readout": ((width, heads + 2 + network.SPREADS), 0.0),
    }


def _swiglu(name: str, inputs: int, hidden: int, outputs: int) -> Plan:
    return {
        f"{name}/gate/kernel": ((inputs, hidden), 1.0),
        f"{name}/up/kernel": ((inputs, hidden), 1.0),
        f"{name}/down/kernel": ((hidden, outputs), 0.0),
    }


def _row_readout(name: str, width: int, outputs: int) -> Plan:
    return {f"{name}/{source}": ((width, outputs), 0.0) for source in ("rows", "summary")}
