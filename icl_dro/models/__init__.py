"""Models that learn from a context, as pure functions of their weights."""

import jax

from icl_dro.models.architecture import MODELS, Architecture, Params
from icl_dro.models.encoder import Encoder
from icl_dro.models.solver.model import Solver
from icl_dro.models.transformer import Transformer

__all__ = [
    "MODELS",
    "Architecture",
    "Encoder",
    "Model",
    "Params",
    "Solver",
    "Transformer",
    "shapes",
]

Model = Transformer | Solver | Encoder


def shapes(model: Model) -> dict[str, jax.ShapeDtypeStruct]:
    return jax.eval_shape(lambda: model.init(jax.random.key(0)))
