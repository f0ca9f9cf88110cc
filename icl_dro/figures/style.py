"""One name, colour and line for each method, in every figure."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

RC: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "figure.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "0.92",
    "legend.frameon": False,
    "savefig.dpi": 150,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "legend.fontsize": 8,
}


class Style(NamedTuple):
    label: str
    color: str
    linestyle: Any = "--"
    linewidth: float = 1.2


Styles = Callable[[str], Style]


def solid(label: str, color: str) -> Style:
    """The style of a trained model."""
    return Style(label, color, "-", 2.0)


# Transformers are solid and thick, baselines dashed, and references dotted.
STYLES = {
    "transformer": solid("Transformer", "#0072B2"),
    "equivariant": solid("Equivariant transformer", "#004C8C"),
    "equivariant_tv": solid("Equivariant, trained on TV", "#004C8C"),
    "equivariant_w": solid("Equivariant, trained on W", "#009E73"),
    "equivariant_tvw": solid("Equivariant, trained on TVW", "#D55E00"),
    "plain": solid("Plain transformer", "#56B4E9"),
    "model_tv": solid("Transformer, trained on TV", "#0072B2"),
    "model_w": solid("Transformer, trained on W", "#009E73"),
    "model_tvw": solid("Transformer, trained on TVW", "#D55E00"),
    "gpt2_tv": solid("GPT-2, trained on TV", "#E7298A"),
    "model_clean": solid("Transformer, trained clean", "#8C8C8C"),
    "solver_minimax": solid("Minimax solver", "#5E3C99"),
    "screened_lts": Style("Screened LTS", "#8C510A", "-."),
    "averaged_lts": Style("Averaged LTS", "#BF812D", ":"),
    "shrunk_ridge": Style("Shrunk ridge", "#8C510A"),
    "solver": solid("Solver attention", "#5E3C99"),
    "solver_tv": solid("Solver, trained on TV", "#5E3C99"),
    "solver_w": solid("Solver, trained on W", "#1B7837"),
    "solver_tvw": solid("Solver, trained on TVW", "#8C510A"),
    "solver_mixed": solid("Solver, trained on mixed", "#00A6A6"),
    "solver_robust": solid("Solver, broad prior", "#E08214"),
    "model_robust": solid("Transformer, broad prior", "#0B3C5D"),
    "encoder": solid("Encoder", "#01665E"),
    "bayes": Style("Bayes reference", "#117733", ":", 1.5),
    "zero": Style("Zero", "#999999", ":"),
    "oracle": Style("Oracle (told the replaced rows)", "#000000", ":", 1.5),
    "ols": Style("OLS", "#B8A88A"),
    "ridge": Style("Ridge", "#E69F00"),
    "lasso": Style("Lasso", "#AA4499", "-."),
    "wassdro": Style("WassDRO", "#332288", (0, (2, 3))),
    "wassdro_joint": Style("WassDRO, labels move", "#6699CC"),
    "averaging": Style("Averaging", "#999933"),
    "nearest_neighbours": Style("3 nearest neighbours", "#661100"),
    "huber": Style("Huber", "#56B4E9"),
    "cauchy": Style("Cauchy", "#CC79A7"),
    "screened": Style("Screened", "#B2182B", "--", 1.5),
    "pulled": Style("Pulled ridge", "#6699CC", "-."),
    "read_out": Style("Fitted read-out", "#332288", "-."),
    "leave_one_out_em": Style("Leave-one-out EM", "#44AA99", "-."),
    "lts": Style("LTS", "#882255"),
    "mm": Style("MM", "#117733"),
    "outlier_wdro": Style("Outlier-robust WDRO", "#C9B400"),
    "kernel_regression": Style("Kernel regression", "#B8A88A", "-."),
    "kernel_ridge": Style("Kernel ridge", "#E69F00", "-."),
    "kernel_averaging": Style("Kernel averaging", "#999933", "-."),
    "robust_kernel_ridge": Style("Robust kernel ridge", "#CC79A7", "-."),
    "arc_cosine_ridge": Style("Arc-cosine kernel ridge", "#56B4E9", "-."),
    "robust_arc_cosine_ridge": Style("Robust arc-cosine ridge", "#AA4499"),
    "screened_kernel_ridge": Style("Screened kernel ridge", "#B2182B", "-.", 1.5),
    "screened_arc_cosine_ridge": Style("Screened arc-cosine ridge", "#B2182B", (0, (4, 1)), 1.5),
    "pulled_kernel_ridge": Style("Pulled kernel ridge", "#6699CC", "-."),
    "pulled_arc_cosine_ridge": Style("Pulled arc-cosine ridge", "#6699CC", (0, (4, 1))),
    "screened_mean": Style("Screened mean", "#B2182B", (0, (6, 2)), 1.5),
    "network": Style("Fitted network", "#C9B400", "-."),
    "reweighted_lasso": Style("Reweighted lasso", "#E69F00"),
    "subset_average": Style("Average over subsets", "#117733"),
    "leaf_kernel_ridge": Style("Kernel ridge, same-leaf kernel", "#B2182B", "-."),
    "boosting": Style("Robust boosting", "#E69F00"),
    "forest": Style("Robust forest", "#117733"),
    "tree_average": Style("Average over trees", "#882255"),
    "logistic": Style("Logistic regression", "#E69F00"),
    "screened_logistic": Style("Screened logistic", "#B2182B"),
    "bounded_logistic": Style("Bounded-loss logistic", "#CC79A7"),
    "wasserstein_logistic": Style("Wasserstein logistic", "#332288"),
    "averaged_logistic": Style("Posterior average", "#117733"),
    "dro_mean": Style("Ridge, for the mean", "#B8A88A"),
    "group_blend": Style("Group blend", "#117733"),
    "entry_trim": Style("EntryTrim", "#EE7733"),
    "norm_trim": Style("NormTrim", "#EE3377"),
    "mixture_mean": Style("Two Gaussians by EM", "#8C510A"),
    "median_mad": Style("Median and MAD", "#44AA99"),
}
SPARE_COLORS = ("#CC3311", "#117733", "#6A3D9A", "#8B4513", "#008080", "#4B0082")


def style(method: str, own: Mapping[str, Style] | None = None) -> Style:
    """A user's own method gets a colour from its name, so that it too is the same everywhere."""
    known, (name, _, seed) = STYLES | dict(own or {}), method.partition("_seed")
    if seed and name in known:
        return known[name]._replace(label=f"{known[name].label}, other seeds", linewidth=0.7)
    spare = SPARE_COLORS[zlib.crc32(method.encode()) % len(SPARE_COLORS)]
    return known.get(method, Style(method, spare, "-."))
