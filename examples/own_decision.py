"""From a cost function to a trained rule: how much of two kinds of stock to hold.

Regular stock costs 1 a unit, reserve stock costs 0.5 to hold and 1.5 more if it is used, and a unit
of demand that neither meets costs 6. So the action is two numbers for each query.
"""

import jax
import jax.numpy as jnp

from icl_dro import Problem, attack, evaluate, train
from icl_dro.baselines import ridge
from icl_dro.models import Equivariant
from icl_dro.perturbations import TotalVariation
from icl_dro.tasks import Linear, Vector

STEPS, TASKS = 1500, 4096


class TwoStocks(Linear):
    action = Vector(2)

    def loss(self, prediction, target, label):
        regular, reserve = prediction[:, 0], abs(prediction[:, 1] - prediction[:, 0])
        short = jnp.maximum(label - regular, 0)
        used = jnp.minimum(short, reserve)
        return regular - target + 0.5 * reserve + 1.5 * used + 6 * (short - used)

    metric = loss


def ridge_and_margins(x, y, x_query, mask, penalty=1.0, margin=0.3, reserve=0.5):
    regular = ridge(x, y, x_query, mask, penalty=penalty) + margin
    return jnp.stack([regular, regular + reserve], axis=1)


problem = Problem(TwoStocks(dim=3), TotalVariation(0.1, outliers="gross"), rows=16)
model = train(problem, Equivariant(layers=3), steps=STEPS)
report = evaluate(problem, {"model": model, "ridge": ridge_and_margins}, tasks=TASKS, lengths=1)
print(report)

# The worst context that can be found for one task, when one of its rows may be replaced.
episode = problem.episode(jax.random.key(0))
x, y, x_query, target = episode.x[:-1], episode.y[:-1], episode.x[-1:], episode.target[-1:]
cost = problem.loss_at(episode, slice(-1, None))
worst = attack(model, jax.random.key(1), x, y, x_query, target, epsilon=0.07, loss=cost, effort=0)
costs = [float(cost(model(*context, x_query), target)[0]) for context in ((x, y), worst)]
print("The cost as drawn, and under attack:", costs)
