"""Architectures that learn from a context. Any Flax module with a predictor's signature is one."""

from icl_dro.models.encoder import Encoder
from icl_dro.models.equivariant.model import Equivariant
from icl_dro.models.generalist.model import Generalist
from icl_dro.models.gpt2 import GPT2
from icl_dro.models.plain import Plain
from icl_dro.models.solver.model import Solver

__all__ = ["GPT2", "Encoder", "Equivariant", "Generalist", "Plain", "Solver"]
