"""Train on tasks that you already have: here 600 made-up shops, each with 24 days of sales."""

import numpy as np

from icl_dro import Problem, evaluate, train
from icl_dro.models import Equivariant
from icl_dro.perturbations import TotalVariation
from icl_dro.tasks import Arrays

STEPS, TASKS = 1000, 4096

rng = np.random.default_rng(0)
x = rng.normal(size=(600, 24, 3))
y = np.exp(x @ rng.normal(0, 0.3, size=(600, 3, 1)))[..., 0] + 0.1 * rng.normal(size=(600, 24))

shops = Arrays(x, y)
print({part: len(places) for part, places in shops.parts.items()})
problem = Problem(shops, TotalVariation(0.1, outliers="gross"), rows=20)
model = train(problem, Equivariant(layers=3), steps=STEPS)
methods = {"model": model, **problem.baselines("ridge", "robust_kernel_ridge")}
report = evaluate(problem, methods, tasks=TASKS, lengths=1)
print(report)
