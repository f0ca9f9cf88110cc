"""One name, colour and line for each method, in every figure."""

import zlib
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


def _model(label: str, color: str) -> Style:
    return Style(label, color, "-", 2.0)


# Transformers are solid and thick, baselines dashed, and references dotted.
STYLES = {
    "transformer": _model("Transformer", "#0072B2"),
    "equivariant": _model("Equivariant transformer", "#004C8C"),
    "equivariant_tv": _model("Equivariant, trained on TV", "#004C8C"),
    "equivariant_w": _model("Equivariant, trained on W", "#009E73"),
    "equivariant_tvw": _model("Equivariant, trained on TVW", "#D55E00"),
    "plain": _model("Plain transformer", "#56B4E9"),
    "model_tv": _model("Transformer, trained on TV", "#0072B2"),
    "model_w": _model("Transformer, trained on W", "#009E73"),
    "model_tvw": _model("Transformer, trained on TVW", "#D55E00"),
    "gpt2_tv": _model("GPT-2, trained on TV", "#E7298A"),
    "published": Style("Garg et al.'s GPT-2", "#000000", ":"),
    "model_clean": _model("Transformer, trained clean", "#8C8C8C"),
    "model_ideal": _model("Trained clean, told the replaced rows", "#332288"),
    "model_matched": Style("Trained at the test radii", "#332288", "-", 1.1),
    "model_sinkhorn": _model("Transformer, trained on Sinkhorn", "#44AA99"),
    "model_mmd": _model("Transformer, trained on MMD", "#999933"),
    "model_w_ascent": _model("Transformer, W by ascent", "#0B3C5D"),
    "model_sinkhorn_ascent": _model("Transformer, Sinkhorn by ascent", "#44AA99"),
    "model_mmd_ascent": _model("Transformer, MMD by ascent", "#999933"),
    "model_adversarial": _model("Transformer, adversarial", "#0B3C5D"),
    "solver_adversarial": _model("Solver, adversarial", "#7B3294"),
    "solver_adversarial_longer": _model("Solver, adversarial: 10 times the effort", "#7B3294"),
    "solver_adversarial_tv": _model("Solver, adversarial on TV", "#C51B7D"),
    "solver_adversarial_tv_longer": _model("On TV: 10 times the effort", "#C51B7D"),
    "solver_adversarial_w": _model("Solver, adversarial on W", "#1B7837"),
    "solver_adversarial_w_longer": _model("On W: 10 times the effort", "#1B7837"),
    "solver_minimax": _model("Minimax solver", "#5E3C99"),
    "screened_lts": Style("Screened LTS", "#8C510A", "-."),
    "averaged_lts": Style("Averaged LTS", "#BF812D", ":"),
    "shrunk_ridge": Style("Shrunk ridge", "#8C510A"),
    "uncertified": Style("Ridge, no certificate", "#E69F00"),
    "median_ridge": Style("Partition median of ridge", "#0072B2", "-"),
    "median_solver": Style("Partition median of the solver", "#E08214", "-"),
    "block_deletion": Style("Block deletion with ridge", "#009E73", "-"),
    "no_context": Style("Ignoring the context", "#999999", ":"),
    "level": Style("Stated level", "#000000", ":"),
    "solver": _model("Solver attention", "#5E3C99"),
    "solver_tv": _model("Solver, trained on TV", "#5E3C99"),
    "solver_w": _model("Solver, trained on W", "#1B7837"),
    "solver_tvw": _model("Solver, trained on TVW", "#8C510A"),
    "solver_labels": _model("Solver, trained on labels outliers", "#C51B7D"),
    "solver_mixed": _model("Solver, trained on mixed", "#00A6A6"),
    "solver_robust": _model("Solver, broad prior", "#E08214"),
    "model_robust": _model("Transformer, broad prior", "#0B3C5D"),
    "encoder": _model("Encoder", "#01665E"),
    "encoder_clean": _model("Encoder, trained clean", "#01665E"),
    "encoder_tv": _model("Encoder, trained on TV", "#4393C3"),
    "encoder_w": _model("Encoder, trained on W", "#8C510A"),
    "encoder_pool": _model("Encoder, trained on the pool", "#BF812D"),
    "pool_bayes": Style("Bayes for the pool", "#CC3311", ":", 1.5),
    "printed": Style("Bound as printed", "#882255"),
    "sharper": Style("Sharper bound", "#EE7733"),
    "trivial": Style("Largest possible loss", "#999999", ":", 1.5),
    "gap": Style("Measured gap", "#000000", "-", 1.6),
    "dimension_1": Style("Linear, d = 1", "#9ECAE1", "-"),
    "dimension_2": Style("Linear, d = 2", "#4292C6", "-"),
    "dimension_5": Style("Linear, d = 5", "#08306B", "-"),
    "tight_clusters": Style("4 clusters of radius 0.01", "#74C476", "-"),
    "loose_clusters": Style("4 clusters of radius 0.2", "#00441B", "-"),
    "shift_tv": Style("Rows replaced (epsilon)", "#0072B2", "-"),
    "shift_w": Style("Rows moved (rho)", "#009E73", "-"),
    "shift_noise": Style("More noise (sd)", "#999933", "-"),
    "shift_scale": Style("Larger inputs (factor)", "#AA4499", "-"),
    "shift_offset": Style("Labels offset", "#56B4E9", "-"),
    "bayes": Style("Bayes reference", "#117733", ":", 1.5),
    "diagonal": Style("Equality", "#999999", ":"),
    "no_dropout": _model("No dropout", "#0072B2"),
    "dropout": _model("Attention dropout 0.1", "#882255"),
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
    "screened_mean": Style("Screened mean", "#B2182B", (0, (6, 2)), 1.5),
    "network": Style("Fitted network", "#C9B400", "-."),
    "reweighted_lasso": Style("Reweighted lasso", "#E69F00"),
    "subset_average": Style("Average over subsets", "#117733"),
    "leaf_kernel_ridge": Style("Kernel ridge, same-leaf kernel", "#B2182B", "-."),
    "boosting": Style("Robust boosting", "#E69F00"),
    "forest": Style("Robust forest", "#117733"),
    "logistic": Style("Logistic regression", "#E69F00"),
    "screened_logistic": Style("Screened logistic", "#B2182B"),
    "bounded_logistic": Style("Bounded-loss logistic", "#CC79A7"),
    "wasserstein_logistic": Style("Wasserstein logistic", "#332288"),
    "averaged_logistic": Style("Posterior average", "#117733"),
    "dro": Style("Linear DRO", "#E69F00"),
    "dro_mean": Style("Ridge, for the mean", "#B8A88A"),
    "group_blend": Style("Group blend", "#117733"),
    "model_mean": _model("Transformer, for the mean", "#8C8C8C"),
    "untrained": Style("Transformer, random weights", "#999999", ":"),
    "probe_erased": _model("The probe's direction erased", "#D55E00"),
    "random_erased": _model("A random direction erased", "#009E73"),
    "entry_trim": Style("EntryTrim", "#EE7733"),
    "norm_trim": Style("NormTrim", "#EE3377"),
    "median_mad": Style("Median and MAD", "#44AA99"),
}
SPARE_COLORS = ("#CC3311", "#117733", "#6A3D9A", "#8B4513", "#008080", "#4B0082")


def style(method: str) -> Style:
    """A user's own method gets a colour from its name, so that it too is the same everywhere."""
    name, _, seed = method.partition("_seed")
    if seed and name in STYLES:
        return STYLES[name]._replace(label=f"{STYLES[name].label}, other seeds", linewidth=0.7)
    spare = SPARE_COLORS[zlib.crc32(method.encode()) % len(SPARE_COLORS)]
    return STYLES.get(method, Style(method, spare, "-."))
