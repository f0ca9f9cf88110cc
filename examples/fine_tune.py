"""Fine-tune a model of linear functions on another class: products of columns."""

from pathlib import Path

import jax

import icl_dro
from icl_dro import Problem, evaluate, train
from icl_dro.perturbations import TotalVariation
from icl_dro.tasks import Isotropic, Regression

STEPS, TASKS = 300, 1024


class Products(Regression):
    def function(self, key):
        weights = jax.random.normal(key, (self.dim, self.dim)) / self.dim**0.5
        return lambda x: (x @ weights * x).sum(1)


problem = Problem(Products(dim=3, inputs=Isotropic()), TotalVariation(0.1), rows=20)
linear = icl_dro.load(Path(__file__).parents[1] / "results/models/linear_tv_equivariant")
tuned = train(problem, linear, steps=STEPS)
report = evaluate(problem, {"tuned": tuned, "linear": linear}, TASKS, lengths=1)
print(report)
