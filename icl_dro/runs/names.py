"""The built-in components by the names that a config gives them. A new one is one line here."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from icl_dro.core.errors import UsageError

TASKS = {
    "linear": "icl_dro.tasks.linear:Linear",
    "rbf": "icl_dro.tasks.rbf:RBF",
    "rbf_printed": "icl_dro.tasks.rbf:PrintedRBF",
    "relu": "icl_dro.tasks.relu:ReLU",
    "relu_unbiased": "icl_dro.tasks.relu:UnbiasedReLU",
    "moments": "icl_dro.tasks.moments:Moments",
    "sparse": "icl_dro.tasks.sparse:Sparse",
    "trees": "icl_dro.tasks.trees:Trees",
    "logistic": "icl_dro.tasks.logistic:Logistic",
    "subpopulations": "icl_dro.tasks.subpopulations:Subpopulations",
    "broad": "icl_dro.tasks.broad:Broad",
    "newsvendor": "icl_dro.tasks.newsvendor:Newsvendor",
    "portfolio": "icl_dro.tasks.portfolio:Portfolio",
    "esfahani_kuhn": "icl_dro.tasks.portfolio:EsfahaniKuhn",
    "bandit": "icl_dro.tasks.bandit:Bandit",
    "tables": "icl_dro.tabular.prior:Tables",
}
INPUTS = {
    "correlated": "icl_dro.tasks.inputs:Correlated",
    "isotropic": "icl_dro.tasks.inputs:Isotropic",
    "varied": "icl_dro.tasks.varied:Varied",
    **{name: f"icl_dro.tasks.unseen:{name}" for name in ("sparse", "serial", "counts")},
    **{name: f"icl_dro.tasks.unseen:{name}" for name in ("powers", "categories", "waves")},
}
METRICS = {
    "error_rate": "icl_dro.tasks.logistic:error_rate",
    "service_level": "icl_dro.tasks.newsvendor:service_level",
}
PERTURBATIONS = {
    "tvw": "icl_dro.perturbations.tvw:TVW",
    "mixed": "icl_dro.perturbations.mixed:Mixed",
    "drawn": "icl_dro.perturbations.assorted:Drawn",
    "assorted": "icl_dro.perturbations.assorted:Assorted",
    "unseen": "icl_dro.perturbations.unseen:Unseen",
    "sinkhorn": "icl_dro.perturbations.divergences:Sinkhorn",
    "mmd": "icl_dro.perturbations.divergences:MMD",
    "w_ascent": "icl_dro.perturbations.harmful:Ascent",
    "sinkhorn_ascent": "icl_dro.perturbations.harmful:SinkhornAscent",
    "mmd_ascent": "icl_dro.perturbations.harmful:MMDAscent",
    "composed": "icl_dro.perturbations.composed:Composed",
    "adversarial": "icl_dro.perturbations.adversarial:Adversarial",
    "any_radii": "icl_dro.perturbations.adversarial:AnyRadii",
    "pursuing": "icl_dro.perturbations.adversarial:Pursuing",
}
MODELS = {
    "equivariant": "icl_dro.models.equivariant.model:Equivariant",
    "generalist": "icl_dro.models.generalist.model:Generalist",
    "plain": "icl_dro.models.plain:Plain",
    "gpt2": "icl_dro.models.gpt2:GPT2",
    "solver": "icl_dro.models.solver.model:Solver",
    "minimax": "icl_dro.models.solver.minimax:Minimax",
    "group_minimax": "icl_dro.models.solver.minimax:GroupMinimax",
    "encoder": "icl_dro.models.encoder:Encoder",
}
# Tables are drawn whole, and the solver has a network of its own for their kernel.
PROBLEMS = {"tables": "icl_dro.tabular.prior:TableProblem"}
MODELS_FOR_A_KERNEL = {("solver", "tables"): "icl_dro.tabular.network.architecture:TableSolver"}


def built_in(name: Any, known: Mapping[Any, str], otherwise: Any = None) -> Any:
    """Imports only this package's own code, so a name from a saved file is safe to pass."""
    return pkgutil.resolve_name(known[name]) if name in known else otherwise


def resolve(field: str, name: str, known: Mapping[str, str]) -> Any:
    """A built-in component, or one that is named as `module:attribute`."""
    if name not in known and ":" not in name:
        choices = f" or one of {', '.join(known)}" if known else ""
        raise UsageError(f"{field} must be module:attribute{choices}, not {name!r}")
    try:
        return pkgutil.resolve_name(known.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"{field} names {name}, which cannot be imported: {error}") from error


def name_of(thing: Any, known: Mapping[str, str]) -> str:
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    path = f"{named.__module__}:{named.__qualname__}"
    return next((name for name, target in known.items() if target == path), path)
