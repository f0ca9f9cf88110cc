"""The loss on one episode: over its own rows, or over separate queries after any attack."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.episode import Episode, drawn_length, lesson_of
from icl_dro.core.predictor import shaped
from icl_dro.models.architecture import Architecture, Params
from icl_dro.models.trained import bind
from icl_dro.problem import Problem
from icl_dro.training.recipe import Recipe


def episode_loss(
    problem: Problem,
    model: Architecture,
    recipe: Recipe,
    params: Params,
    episode: Episode,
    key: PRNGKeyArray,
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """The loss, and what to log beside it."""
    perturbation = problem.perturbation

    def errors_of(predictions: Array) -> Array:
        predictions = perturbation.scored(predictions, episode.target, episode.replaced)
        reached = problem.task.reached(predictions, episode.dims)
        losses = problem.loss_at(episode)(reached, episode.target)
        return shaped("a loss", losses, episode.y.shape)

    if not recipe.queries:
        loss, error = model.learn_rows(params, episode, errors_of, recipe, key)
        return loss, _metrics(error, episode.replaced, episode.rows, episode.moved)

    length_key, attack_key, model_key = jax.random.split(key, 3)
    length = drawn_length(length_key, episode.rows[recipe.queries :].sum(), recipe.length_power)
    lesson, victim = lesson_of(episode, recipe.queries, length), jax.lax.stop_gradient(params)
    lesson = lesson._replace(radii=perturbation.radii)
    lesson = perturbation.attack(
        attack_key, bind(model, victim), lesson, problem.lesson_loss(lesson)
    )
    unit = model.label_unit(jax.random.fold_in(model_key, 1), recipe)
    predictions, further_loss = model.learn(params, lesson._replace(y=unit * lesson.y), model_key)
    predictions = perturbation.scored(
        predictions / unit, lesson.target, episode.replaced[: recipe.queries]
    )
    risk = problem.risk(predictions, lesson)
    metrics = _metrics(risk, lesson.replaced, lesson.mask, lesson.moved)
    return _power(perturbation.weight(lesson) * risk, recipe.error_power) + further_loss, metrics


def _power(risk: Float[Array, ""], power: float) -> Float[Array, ""]:
    """risk^power / power, or the log at 0. Below 1, easy tasks count for more."""
    if power == 1:
        return risk
    return jnp.log(risk + 1e-8) if power == 0 else (risk + 1e-8) ** power / power


def _metrics(error: Array, replaced: Array, rows: Array, moved: Array) -> dict[str, Array]:
    share = replaced.sum(where=rows) / jnp.maximum(rows.sum(), 1)
    return {"mean_error": error, "replaced_share": share, "moved_distance": moved}
