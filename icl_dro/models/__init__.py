"""Transformers that learn from a context."""

from icl_dro.models.transformer import MODELS, Architecture, Params, Transformer

__all__ = ["MODELS", "Architecture", "Params", "Transformer"]
