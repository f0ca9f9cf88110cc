"""The Bayes reference for linear functions under TV: a collapsed Gibbs sampler.

The rows fall into two groups, clean and replaced, each from a task of its own. Both tasks are
integrated out, which leaves only the grouping to sample.

Labels have their exact law, N(0, XX' + noise^2 I) in each group. The law of x is approximated: a
group's covariance is inverse-Wishart with the mean and spread of the true mixture's, and its mean
has a covariance in proportion to it. The query's x is not used as evidence. So the result is a
reference, and no lower bound.

All the likelihoods are determinants and quadratic forms of submatrices. The sweep operator keeps
them current, and shows the odds of moving each row at once. That allows tempered Gibbs sampling
(Zanella and Roberts 2019), in which every step moves a row and weights correct for it.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import multigammaln
from jaxtyping import Array, Bool, Float

from icl_dro.core.linalg import inverse_root
from icl_dro.core.predictor import Inputs, Labels, Mask, Predictions, Queries, Scalar, clear_masked

# With r uniform, E[r^2 + (1 - r)^2] = 2/3, and an off-diagonal entry has variance 1 / 5d.
MEAN_VARIANCE = 2 / 3
FREEDOM_PER_DIMENSION = 2.2

MOVES_PER_ROUND = 40
# A group of fewer than d rows fits any labels, so the posterior has deep false modes. A search
# avoids them by overstating the noise at first, by these factors in its three rounds, and by a
# flattened density early in each round.
NOISE_FACTORS = ((20.0, 4.0, 1.0), (8.0, 3.0, 1.0), (3.0, 1.7, 1.0), (5.0, 1.0, 1.0))
FLATTEST = 0.3


class _Chain(NamedTuple):
    replaced: Mask
    swept: Float[Array, "2 laws n n"]
    """For each group: the labels' matrix and, if x is evidence, that of x. y is the last row."""
    logdets: Float[Array, "2 laws"]


@dataclasses.dataclass(frozen=True)
class Gibbs:
    epsilon: float
    noise: float
    input_evidence: bool = True
    """False where replaced rows keep their x."""
    searches: int = 12
    """Annealed searches for the likeliest grouping, from which sampling starts.

    At the paper's size, three searches all miss it in one task of 200, and six in one of 2,000.
    Those few tasks add a third to the mean error.
    """
    rounds: int = 6

    def __call__(
        self, x: Inputs, y: Labels, x_query: Queries, mask: Mask | None = None
    ) -> Predictions:
        return x_query @ self.posterior(x, y, mask)[0]

    def posterior(
        self, x: Inputs, y: Labels, mask: Mask | None = None
    ) -> tuple[Float[Array, " d"], Labels]:
        """The mean of w, and each row's probability of having been replaced."""
        x, y, kept = clear_masked(x, y, mask)
        if len(y) == 0:
            return jnp.zeros(x.shape[1]), y
        law = _Law(self, x, y, kept > 0)
        searching = np.resize(NOISE_FACTORS, 3 * self.searches)
        factors = np.concatenate([searching, np.ones(self.rounds)])
        uniforms = jax.random.uniform(jax.random.key(0), (len(factors), MOVES_PER_ROUND))
        powers = np.ones(uniforms.shape)
        powers[: len(searching)] = np.minimum(1, np.geomspace(FLATTEST, 2, MOVES_PER_ROUND))

        def move(chain: _Chain, inputs: tuple[Array, Array]) -> tuple[_Chain, tuple]:
            uniform, power = inputs
            density, after = law.densities(chain)
            # A row is chosen in inverse proportion to its chance of staying where it is.
            log_odds = jnp.where(law.kept, jax.nn.softplus(power * (after - density)), -1e9)
            total = jax.nn.logsumexp(log_odds)
            row = (jnp.exp(log_odds - total).cumsum() < uniform).sum()
            row = jnp.minimum(row, len(y) - 1 - law.kept[::-1].argmax())
            seen = (density, chain.replaced, -total, *law.estimates(chain))
            return _flip(chain, row), seen

        def one_round(state: tuple, inputs: tuple) -> tuple[tuple, tuple]:
            replaced, best, highest = state
            index, factor, *draws = inputs
            replaced &= (index % 3 > 0) | (index > len(searching))
            # Each round sweeps afresh, so that rounding does not build up.
            start = law.chain(jnp.where(index == len(searching), best, replaced), factor)
            chain, (densities, groupings, *samples) = jax.lax.scan(move, start, tuple(draws))
            top = jnp.where(factor == 1, densities.max(), -jnp.inf)
            best = jnp.where(top > highest, groupings[densities.argmax()], best)
            return (chain.replaced, best, jnp.maximum(highest, top)), tuple(samples)

        none = jnp.zeros(len(y), bool)
        inputs = (jnp.arange(len(factors)), factors, uniforms, powers)
        _, samples = jax.lax.scan(one_round, (none, none, -jnp.inf), inputs)
        log_weights, duals, replaced = (jnp.concatenate(s[len(searching) :]) for s in samples)
        weights = jax.nn.softmax(log_weights)
        return weights @ duals @ x, kept * (weights @ replaced)


class _Law:
    """The posterior over groupings. The two groups' names may be swapped, and that is summed."""

    def __init__(self, sampler: Gibbs, x: Inputs, y: Labels, kept: Mask) -> None:
        self.kept, (rows, self.dim) = kept, x.shape
        self.log_odds = jnp.log(max(sampler.epsilon, 1e-9) / (1 - sampler.epsilon))
        self.freedom = (1 + FREEDOM_PER_DIMENSION) * self.dim + 1
        gram, identity = x @ x.T, jnp.eye(rows)
        self.noise = jnp.pad(max(sampler.noise, 0.01) ** 2 * identity, (0, 1))
        labels = jnp.pad(gram, (0, 1)) + self.noise
        matrices = [labels.at[-1, :-1].set(y).at[:-1, -1].set(y)]
        if sampler.input_evidence:
            scale = FREEDOM_PER_DIMENSION * self.dim * MEAN_VARIANCE
            matrices.append(jnp.pad(identity + 1 / MEAN_VARIANCE + gram / scale, (0, 1)))
        self.matrices = jnp.stack(matrices)
        self.gammas = multigammaln((self.freedom + jnp.arange(rows + 2)) / 2, self.dim)

    def chain(self, replaced: Mask, noise_factor: Scalar = 1.0) -> _Chain:
        members = jnp.pad(jnp.stack([~replaced, replaced]) & self.kept[None], ((0, 0), (0, 1)))
        matrices = self.matrices.at[0].add((noise_factor**2 - 1) * self.noise)
        by_group = jax.vmap(jax.vmap(_sweep_all, (0, None)), (None, 0))
        return _Chain(replaced & self.kept, *by_group(matrices, members))

    def densities(self, chain: _Chain) -> tuple[Float[Array, ""], Labels]:
        """The log density of this grouping, and that after moving each row."""
        pivots = jnp.diagonal(chain.swept, axis1=2, axis2=3)[..., :-1]
        logdets = chain.logdets[..., None] + jnp.pad(jnp.log(abs(pivots)), ((0, 0), (0, 0), (0, 1)))
        labels = chain.swept[:, 0, -1]
        forms = jnp.pad(labels[:, :-1] ** 2 / pivots[:, 0], ((0, 0), (0, 1))) - labels[:, -1:]
        replaced = chain.replaced.sum() + jnp.pad(1 - 2 * chain.replaced, (0, 1))
        counts = jnp.stack([self.kept.sum() - replaced, replaced])
        likelihood = -(logdets[:, 0] + forms) / 2
        if len(self.matrices) > 1:
            centring = jnp.log1p(jnp.maximum(counts, 0) / MEAN_VARIANCE)
            scatter = (self.freedom + counts) * (logdets[:, 1] - centring)
            likelihood += self.gammas[counts] - (self.dim * centring + scatter) / 2
        density = likelihood.sum(0) + jax.nn.logsumexp(counts * self.log_odds, 0)
        return density[-1], density[:-1]

    def estimates(self, chain: _Chain) -> tuple[Labels, Labels]:
        """The clean group's dual weights, and which rows are replaced, over both namings."""
        swapped = jax.nn.sigmoid((self.kept.sum() - 2 * chain.replaced.sum()) * self.log_odds)
        duals = chain.swept[:, 0, -1, :-1]
        clean = self.kept * jnp.where(chain.replaced, swapped, 1 - swapped)
        return clean * jnp.where(chain.replaced, duals[1], duals[0]), 1 - clean


def _sweep_all(
    matrix: Float[Array, "n n"], members: Bool[Array, " n"]
) -> tuple[Float[Array, "n n"], Float[Array, ""]]:
    """The matrix after a sweep on every member, and the log determinant of their block."""
    both, identity = members[:, None] & members[None], jnp.eye(len(members))
    root = inverse_root(jnp.where(both, matrix, identity))
    half = root @ jnp.where(members[:, None], jnp.where(both, -identity, matrix), 0)
    outside = jnp.where(members[:, None] | members[None], 0, matrix)
    return outside - half.T @ half, -2 * jnp.log(jnp.diag(root)).sum()


def _flip(chain: _Chain, row: Array) -> _Chain:
    """One sweep takes a row out of its group's matrices, and one into the other's."""
    line = chain.swept[:, :, row]
    pivot, here = line[..., row, None], (jnp.arange(line.shape[-1]) == row)[None, None]
    edge, rest = jnp.where(here, -jnp.sign(pivot), line), 1.0 - here
    outer = edge[..., None] * (edge / pivot)[..., None, :]
    return _Chain(
        replaced=chain.replaced ^ here[0, 0, :-1],
        swept=chain.swept * rest[..., None] * rest[..., None, :] - outer,
        logdets=chain.logdets + jnp.log(abs(pivot[..., 0])),
    )
