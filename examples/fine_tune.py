"""Fine-tune the pretrained model on a class that its prior does not hold: products of columns."""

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
tuned = train(problem, icl_dro.pretrained(), steps=STEPS)
report = evaluate(problem, {"tuned": tuned, "pretrained": icl_dro.pretrained()}, TASKS, lengths=1)
print(report)
