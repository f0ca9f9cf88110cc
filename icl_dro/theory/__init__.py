"""The quantities of Mroueh (2023), for any predictor and any distribution of tasks.

A row is z = (x, y), with y last. `docs/theory.md` maps each numbered result to its function.
"""

from icl_dro.theory.bounds import (
    Bound,
    corollary_1,
    corollary_2,
    lemma_1,
    proposition_3,
    theorem_1,
    theorem_2,
    theorem_3,
    theorem_4,
)
from icl_dro.theory.diagnostics import clustered_rate, cover_radii, task_dimension
from icl_dro.theory.distances import (
    batched_wasserstein,
    few_shot_wasserstein,
    lifted_wasserstein,
    wasserstein,
)
from icl_dro.theory.features import feature_wasserstein, layer_features, prediction_features
from icl_dro.theory.lipschitz import Lipschitz, measure_layers, measure_lipschitz
from icl_dro.theory.provable import BoundedAttention, KernelSmoother
from icl_dro.theory.risks import Loss, empirical_risk, few_shot_risk, lifted_risk
from icl_dro.theory.samples import Sample, draw

__all__ = [
    "Bound",
    "BoundedAttention",
    "KernelSmoother",
    "Lipschitz",
    "Loss",
    "Sample",
    "batched_wasserstein",
    "clustered_rate",
    "corollary_1",
    "corollary_2",
    "cover_radii",
    "draw",
    "empirical_risk",
    "feature_wasserstein",
    "few_shot_risk",
    "few_shot_wasserstein",
    "layer_features",
    "lemma_1",
    "lifted_risk",
    "lifted_wasserstein",
    "measure_layers",
    "measure_lipschitz",
    "prediction_features",
    "proposition_3",
    "task_dimension",
    "theorem_1",
    "theorem_2",
    "theorem_3",
    "theorem_4",
    "wasserstein",
]
