"""Classical methods for regression. Each is a predictor whose further arguments are its settings.

Those for `Moments` come from that class's `baselines()`.
"""

import functools

from icl_dro.baselines import (
    bisquare,
    fitted_network,
    kernel,
    leave_one_out,
    linear,
    nietert,
    offset,
    regularised,
    reweighted,
    screening,
    trimmed,
)
from icl_dro.baselines.baseline import Baseline

_for_relu = functools.partial(functools.partial, kernel=kernel.arc_cosine)

zero = Baseline(linear.zero)
ols = Baseline(linear.ols)
ridge = Baseline(linear.ridge)
averaging = Baseline(linear.averaging)
lasso = Baseline(regularised.lasso)
wassdro = Baseline(regularised.wassdro)
wassdro_joint = Baseline(regularised.wassdro_joint)
shrunk_ridge = Baseline(regularised.shrunk_ridge)
huber = Baseline(reweighted.huber)
cauchy = Baseline(reweighted.cauchy)
screened = Baseline(screening.screened)
pulled = Baseline(offset.pulled_ridge)
read_out = Baseline(offset.pulled_ridge, terms=16)
leave_one_out_em = Baseline(leave_one_out.leave_one_out_em)
lts = Baseline(trimmed.least_trimmed_squares, costly=True)
screened_lts = Baseline(trimmed.screened_lts, costly=True)
mm = Baseline(bisquare.mm, costly=True)
outlier_wdro = Baseline(nietert.outlier_wdro, costly=True)
nearest_neighbours = Baseline(kernel.nearest_neighbours)
kernel_regression = Baseline(kernel.kernel_regression, costly=True)
kernel_averaging = Baseline(kernel.kernel_averaging)
kernel_ridge = Baseline(kernel.kernel_ridge)
robust_kernel_ridge = Baseline(kernel.robust_kernel_ridge, costly=True)
screened_kernel_ridge = Baseline(screening.screened_kernel_ridge, costly=True)
pulled_kernel_ridge = Baseline(offset.pulled_kernel_ridge)
arc_cosine_ridge = Baseline(_for_relu(kernel.kernel_ridge))
robust_arc_cosine_ridge = Baseline(_for_relu(kernel.robust_kernel_ridge), costly=True)
screened_arc_cosine_ridge = Baseline(_for_relu(screening.screened_kernel_ridge), costly=True)
pulled_arc_cosine_ridge = Baseline(_for_relu(offset.pulled_kernel_ridge))
network = Baseline(fitted_network.fitted_network, costly=True)

__all__ = [name for name, value in list(globals().items()) if isinstance(value, Baseline)]
