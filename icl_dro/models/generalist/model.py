"""The generalist as a model: its sizes, its outputs and its losses."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from icl_dro.core.episode import Episode, Lesson, drawn_length
from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import clear_masked
from icl_dro.core.rules import require, whole
from icl_dro.models.architecture import Architecture, Errors, Params, apply, flat, for_each_prompt
from icl_dro.models.generalist import law
from icl_dro.models.generalist.network import Answer, Network
from icl_dro.models.generalist.prompt import VIEWS, Prompt, prompt_of

FEWEST_ROWS, MOST_COLUMNS = 2, 50
CONTEXT_WEIGHT, QUANTILE_WEIGHT, CORRUPTION_WEIGHT, FORECAST_WEIGHT = 0.2, 0.5, 1.0, 0.1
USUAL_ERROR, LEAST_EXPECTED_ERROR, RARE_ERROR = 0.1, 3e-4, 100.0
"""The first two are relative to the labels' variance, and the last to the expected error."""


@dataclasses.dataclass(frozen=True)
class Generalist(Architecture):
    """The equivariant transformer, with heads that solve Gaussian process regressions exactly.

    It standardises every column and y, so multiplying x or y by a constant changes the answer only
    by that unit. It also gives quantiles, and each row's probability of being corrupted.

    Args:
        layers: The number of blocks.
        width: The scalars in a token.
        heads: The attention heads in a block.
        hidden: The feed-forward width. 0 takes `width`.
        vectors: The vectors in a token, each with one entry a column.
        solves: The regressions that a block solves.
    """

    layers: int = 8
    width: int = 64
    _: dataclasses.KW_ONLY
    vectors: int = 4
    solves: int = 2
    title = "Generalist"
    family = method = "generalist"
    limits: ClassVar = ()
    most_rows, standardises, examples_per_cpu_pass = 500, True, 4
    recipe: ClassVar[Mapping[str, Any]] = {
        "batch_size": 16,
        "learning_rate": 5e-4,
        "extra_rows": 8,
        "balance": 0.75,
        "stretched": 0.0,
        "fraction": 0.0,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "model.", width=whole(2, 16_384))
        require(self, "model.options: ", vectors=whole(1, 1024), solves=whole(1, 64))

    @property
    def needs_queries(self) -> bool:
        return False

    def check(self, queries: int) -> None:
        super().check(queries)
        self.check_prompt(self.rows - 1, self.dim)

    def check_prompt(self, rows: int, dim: int) -> None:
        if not FEWEST_ROWS <= rows <= self.most_rows:
            limits = f"{FEWEST_ROWS} to {self.most_rows}"
            raise UsageError(f"the context has {rows} rows, but this model takes {limits}")
        if not 1 <= dim <= MOST_COLUMNS:
            raise UsageError(f"x has {dim} columns, but this model takes 1 to {MOST_COLUMNS}")

    def init(self, key: PRNGKeyArray) -> Params:
        return flat(Network(self).init(key, prompt_of(jnp.eye(2), jnp.ones(2), jnp.ones(2, bool))))

    def forward_flops(self) -> int:
        """Counting the many small operations at what they cost beside a product."""
        solves = self.solves * self.rows**2 * (4 * self.rows + 4 * VIEWS * self.dim)
        attention = 2 * self.heads * self.rows**2 * self.dim
        return 8 * self.layers * (solves + attention + 4 * self.rows * self.width * self.hidden)

    def run(self, params: Params, x: Array, y: Array, mask: Array) -> tuple[Answer, Prompt]:
        """At every row of x, whose first rows are the context's."""
        by_token = {name: w for name, w in params.items() if name.startswith("blocks/tokens")}
        prompt = prompt_of(x, y, mask)
        return apply(Network(self), params | for_each_prompt(by_token, x), prompt), prompt

    def outputs(
        self, params: Params, x: Any, y: Any, x_query: Any, mask: Any, key: Any = None
    ) -> tuple[Array, dict[str, Array]]:
        """The mean of the answers to y and to -y, which makes it odd in y."""
        (x, y, _), k = clear_masked(x, y, mask), len(y)
        rows = jnp.concatenate([x, x_query])
        both, prompts = jax.vmap(lambda y: self.run(params, rows, y, mask))(jnp.stack([y, -y]))
        centre, scale, live = (a[0, 0, 0] for a in prompts.labels)
        laws = scale * live * (both.law[0, k:] + law.mirrored(both.law[1, k:])) / 2
        shown = {
            "law": laws.at[:, 0].add(centre),
            "corruption_probability": mask * jax.nn.sigmoid(both.corruption_logit[:, :k]).mean(0),
            "hidden": both.hidden[0],
        }
        return centre + scale * live * (both.mean[0, k:] - both.mean[1, k:]) / 2, shown

    def spare_rows(self, recipe: Any) -> int:
        return super().spare_rows(recipe) if recipe.queries else recipe.extra_rows

    def learn(
        self, params: Params, lesson: Lesson, key: PRNGKeyArray
    ) -> tuple[Array, Float[Array, ""]]:
        (x, y, _), k = clear_masked(lesson.x, lesson.y, lesson.mask), len(lesson.y)
        sign = jax.random.rademacher(key, (), float)
        answer, prompt = self.run(
            params, jnp.concatenate([x, lesson.x_query]), sign * y, lesson.mask
        )
        centre, scale, live = (a[0, 0] for a in prompt.labels)
        quantiles = law.pinball(answer.law[k:], (sign * lesson.label - centre) / scale).mean()
        further = QUANTILE_WEIGHT * live * quantiles + _corruption_loss(
            answer, lesson.replaced, lesson.mask
        )
        # The error that joins this is in the labels' units, over d.
        weight = jax.lax.stop_gradient(USUAL_ERROR * scale**2 / self.dim)
        return sign * (centre + scale * live * answer.mean[k:]), weight * further

    def learn_rows(
        self, params: Params, episode: Episode, errors_of: Errors, recipe: Any, key: PRNGKeyArray
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """One context length is drawn. An error counts by a power of what the model expects of it.

        That weight depends on the prompt alone, so the best prediction stays the mean.
        """
        (length_key, unit_key), rows = jax.random.split(key), episode.rows
        room, longest = len(rows) - recipe.extra_rows - 1, rows.sum() - recipe.extra_rows - 1
        length = FEWEST_ROWS + drawn_length(length_key, longest - FEWEST_ROWS, recipe.length_power)
        known = jnp.arange(len(rows)) < length
        x, sign, offset, rounded = _in_other_units(unit_key, episode, recipe.stretched)
        y, label = (sign * rounded(values) + offset for values in (episode.y, episode.label))
        answer, prompt = self.run(params, x, y[:room], known[:room])
        centre, scale, live = (a[0, 0] for a in prompt.labels)
        errors = errors_of(sign * (centre - offset + scale * live * answer.mean))

        fixed = jax.lax.stop_gradient
        expected = LEAST_EXPECTED_ERROR + jnp.exp(jnp.minimum(answer.log_expected_error, 30))
        ratios = errors * x.shape[1] / scale**2 / fixed(expected)
        tamed = 2 * RARE_ERROR * (jnp.sqrt(1 + abs(ratios) / RARE_ERROR) - 1) * jnp.sign(ratios)
        weights = fixed(jnp.minimum(expected, 1) / USUAL_ERROR) ** (1 - recipe.balance)
        forecast = jnp.log(expected) + fixed(abs(tamed) * expected) / expected
        quantiles = law.pinball(answer.law, (label - centre) / scale)
        losses, asked = weights * tamed / 2 + FORECAST_WEIGHT * forecast, rows & ~known
        loss = (losses + QUANTILE_WEIGHT * quantiles).mean(where=asked)
        loss += CONTEXT_WEIGHT * losses.mean(where=known)
        loss = live * loss + _corruption_loss(answer, episode.replaced[:room], known[:room])
        return loss, errors.mean(where=asked)


def _corruption_loss(answer: Answer, replaced: Bool[Array, " k"], mask: Bool[Array, " k"]) -> Array:
    surprise = optax.sigmoid_binary_cross_entropy(answer.corruption_logit[: len(mask)], replaced)
    return CORRUPTION_WEIGHT * surprise.sum(where=mask) / (mask.sum() + 1)


def _in_other_units(
    key: PRNGKeyArray, episode: Episode, share: float
) -> tuple[Float[Array, "n d"], Float[Array, ""], Float[Array, ""], Callable[[Array], Array]]:
    """x; and a sign, an offset and a rounding for y.

    In this share of the episodes, the columns may get scales of their own, the columns may be
    shifted, and the labels may be shifted or rounded. Labels that stop at zero keep their origin.
    """
    uniform_key, normal_key = jax.random.split(key)
    (chance, flip, *_), used, sizes = jax.random.uniform(uniform_key, (3, 4))
    used = (chance < share) * (used < jnp.array([0.6, 0.6, 0.6, 0.4]))
    least, spans = jnp.array([[0.2, 0.2, 0.2, 0.03], [10, 100, 100, 40]])
    scaled, shifted, lifted, step = used * least * spans**sizes
    scales, shifts, lifts = jax.random.normal(normal_key, (3, 1, episode.x.shape[1]))
    x = (episode.x + shifted * shifts * episode.x.std(0, keepdims=True)) * jnp.exp(scaled * scales)
    step *= episode.y.std(where=~episode.replaced)
    lifted *= (episode.target != 0).all(where=episode.rows & episode.x.any(1))

    def rounded(y: Array) -> Array:
        return jnp.where(step > 0, step * jnp.round(y / step), y)

    return x, jnp.where(flip < 0.5, -1.0, 1.0), lifted * lifts[0, 0] * episode.y.std(), rounded
