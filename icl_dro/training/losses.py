"""The loss on one episode: over all its prefixes, or over separate queries."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro import devices
from icl_dro.config import build
from icl_dro.config.settings import Settings, TrainSettings
from icl_dro.models import Params, Transformer
from icl_dro.models.trained import bind
from icl_dro.tasks import Moments
from icl_dro.tasks.episode import Episode, lesson_of

Loss = Callable[[Params, Episode, PRNGKeyArray], tuple[Array, dict[str, Array]]]


def make_loss(settings: Settings) -> Loss:
    """(weights, episode, key) -> the loss, and what to log beside it."""
    train, prior, dtype = settings.train, build.problem(settings).prior, settings.model.dtype
    bfloat16 = dtype == "bfloat16" or (dtype == "auto" and not devices.on_cpu())
    model, adversary = build.model(settings, bfloat16), build.adversary(settings)

    def over_prefixes(params: Params, episode: Episode, key: PRNGKeyArray) -> tuple[Array, dict]:
        assert isinstance(model, Transformer)
        predictions = model.prefixes(params, episode.x, episode.y, key)
        errors = prior.error(predictions, episode.target, episode.dims)
        metrics = _metrics(errors.mean(where=episode.rows), episode.replaced, episode.rows)
        return sequence_loss(train, errors, episode.rows), metrics | {
            "moved_distance": episode.moved
        }

    def over_queries(params: Params, episode: Episode, key: PRNGKeyArray) -> tuple[Array, dict]:
        assert not isinstance(prior, Moments)
        length_key, attack_key, model_key = jax.random.split(key, 3)
        share = jax.random.uniform(length_key) ** (1 / (1 + train.length_power))
        lesson = lesson_of(episode, train.queries, share)
        if adversary:
            lesson = adversary(attack_key, bind(model, jax.lax.stop_gradient(params)), lesson)
        predictions, further_loss = model.learn(params, lesson, model_key)
        risk = prior.risk(predictions, lesson)
        metrics = _metrics(risk, lesson.replaced, lesson.mask) | {"moved_distance": lesson.moved}
        return _power(risk, train.error_power) + further_loss, metrics

    return over_queries if train.queries else over_prefixes


def sequence_loss(
    train: TrainSettings, errors: Float[Array, " n"], rows: Array
) -> Float[Array, ""]:
    """The mean error over context lengths k, with weights (k + 1)^length_power.

    Errors at short lengths are large and mostly beyond any predictor, so they drown the gradient
    unless they are weighted down. The best prediction at each length stays the same.
    """
    weights = jnp.where(rows, (1.0 + jnp.arange(len(errors))) ** train.length_power, 0)
    return (weights * errors).sum() / weights.sum()


def _power(risk: Float[Array, ""], power: float) -> Float[Array, ""]:
    """risk^power / power, or the log at 0. Below 1, easy tasks count for more."""
    return jnp.log(risk + 1e-8) if power == 0 else (risk + 1e-8) ** power / power


def _metrics(error: Array, replaced: Array, rows: Array) -> dict[str, Array]:
    share = replaced.sum(where=rows) / jnp.maximum(rows.sum(), 1)
    return {"mean_error": error, "replaced_share": share}
