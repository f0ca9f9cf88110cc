"""What a run records of its data: their sizes, and a fingerprint that shows any change to them."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from icl_dro import __version__
from icl_dro.core.actions import from_list
from icl_dro.core.errors import UsageError
from icl_dro.core.keys import Stream
from icl_dro.core.memory import program_hash
from icl_dro.core.predictor import in_parts
from icl_dro.models.preparation import Medians, Ranges, medians
from icl_dro.problem import Problem
from icl_dro.runs import build, names
from icl_dro.runs.settings import Settings
from icl_dro.tasks import TaskClass
from icl_dro.training.losses import episode_loss
from icl_dro.training.step import Trainer

EPISODES, SIZED_EPISODES = 256, 2048
# Other hardware rounds differently, which now and then tips a comparison in one episode.
TOLERANCE, MOST_TIPPED = 1e-4, 2


@dataclasses.dataclass(frozen=True)
class TrainingData:
    labelled: bool
    kernel: str
    scales: Any = (0, 0)
    """The typical size of x and of y, which version 2 files have in place of `ranges`."""
    fingerprint: Any = ()
    """A number for each of some fixed episodes, and then a second that depends on their order."""
    ranges: Any = None
    program: Any = ("", "")
    """For a run with a user's code: the versions of the libraries, and a hash of its program."""
    action: Any = ()
    """Without it, the action is a number or, for tasks without labels, the moments."""

    @classmethod
    def of(
        cls, trainer: Trainer, settings: Settings, twin: "TrainingData | None" = None
    ) -> "TrainingData":
        """A `twin` is known to have the same episodes."""
        return cls(
            trainer.problem.task.labelled,
            trainer.problem.task.kernel,
            fingerprint=twin.fingerprint if twin else _fingerprint(trainer),
            program=_program(trainer) if settings.has_own_code else cls.program,
            action=trainer.problem.task.action.to_list(),
        )

    @classmethod
    def of_version_1(cls, settings: Settings) -> "TrainingData":
        kind = names.built_in(settings.task.name, names.TASKS, TaskClass)
        return cls(kind.labelled, kind.kernel)

    def with_ranges(self, trainer: Trainer, settings: Settings) -> "TrainingData":
        """They take seconds to draw, and only a run that is trained needs them."""
        problem = trainer.problem.for_stream(Stream.TRAINING)
        ranges = _ranges(problem, settings) if trainer.model.prepares else None
        return dataclasses.replace(self, ranges=ranges)

    def ranges_for(self, settings: Settings) -> Ranges | None:
        """Files before version 3 have none, so theirs are drawn from their config's problem.

        If that is a user's code, which is never run from a file, they lie widely about the scales.
        """
        if ranges := self.ranges or _stored_ranges(settings):
            return Ranges(*ranges)
        if not all(self.scales):
            return None
        x, y = np.log(self.scales) - [0, np.log(settings.task.dim) / 2]
        ends = np.array([[x, x - 0.3, 0, y, y - 0.3]]).T + np.outer([2, 3, 3, 3, 4], [-1, 0, 1])
        return Ranges([1], ends[..., None], [1e3 * scale for scale in (*self.scales, 1e27)])

    def stand_in(self, dim: int) -> TaskClass:
        """All that a model asks of its task class, without the class's code."""
        usual = ["Number" if self.labelled else "MeanAndSd"]
        known = {"labelled": self.labelled, "kernel": self.kernel}
        return type("Saved", (TaskClass,), known | {"action": from_list(self.action or usual)})(dim)

    def differs(self, other: "TrainingData") -> bool:
        """Programs are compared only between equal versions, since any release may rewrite them."""
        pairs = enumerate(zip(self.fingerprint, other.fingerprint, strict=False))
        tipped = {index % EPISODES for index, (a, b) in pairs if abs(a - b) > TOLERANCE}
        (versions, program), (others, other_program) = self.program, other.program
        return len(tipped) > MOST_TIPPED or (versions == others and program != other_program)


def _fingerprint(trainer: Trainer) -> list[float]:
    task, drawn = trainer.problem.task, trainer.drawn(trainer.problem)

    def summary(index: Any) -> Any:
        episode = drawn.episode(Stream.TRAINING.key(0, index))
        loss = drawn.loss_at(episode)(task.blank(episode.target), episode.target)
        parts = (episode.x, episode.y, episode.target, loss)
        cells = [jnp.arcsinh(jnp.nan_to_num(a) + 1).ravel() for a in parts]
        ordered = sum((a * jnp.cos(jnp.arange(len(a)))).mean() for a in cells)
        return sum(map(jnp.mean, cells)) + episode.replaced.mean(), ordered

    values = jax.jit(lambda: in_parts(summary, jnp.arange(EPISODES), 16))()
    return np.array(values, float).ravel().round(5).tolist()


@functools.cache
def _stored_ranges(settings: Settings) -> Ranges | None:
    try:
        return _ranges(build.stored_problem(settings), settings)
    except UsageError:
        return None


def _ranges(problem: Problem, settings: Settings) -> Ranges:
    """Training's smallest d has the widest ranges, and its own d the largest labels."""
    lengths = np.unique(np.geomspace(1, problem.rows - 1, 6).round().astype(int))
    dims = sorted(
        {problem.dim, min((size.dim for size in settings.train.shapes()), default=problem.dim)}
    )

    def sizes(dim: int, index: Any) -> Any:
        episode = problem.resized(problem.rows, dim).episode(Stream.TRAINING.key(0, index))
        masks = jnp.arange(problem.rows)[None] < lengths[:, None]
        by_length = jax.vmap(medians, (None, None, 0))(episode.x, episode.y, masks)
        columns = jnp.pad(by_length.columns, ((0, 0), (0, dims[-1] - dim)), constant_values=np.nan)
        return by_length._replace(columns=columns), [abs(episode.x).max(), abs(episode.y).max()]

    over_episodes = jax.jit(in_parts, static_argnums=(0, 2))
    parts = [
        over_episodes(functools.partial(sizes, d), np.arange(SIZED_EPISODES), 32) for d in dims
    ]
    seen, largest = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
    return Ranges.of(lengths.tolist(), Medians(*seen), np.nan_to_num(largest).max(1), problem.task)


def _program(trainer: Trainer) -> list[str]:
    def whole(key: Any) -> Any:
        problem, model, optimizer = trainer.problem, trainer.model, trainer.optimizer
        params, episode = model.init(key), trainer.drawn(problem).episode(key)
        loss = episode_loss(problem, model, trainer.recipe, params, episode, key)
        return loss, optimizer.update(params, optimizer.init(params), params)

    with jax.default_matmul_precision("highest"):
        versions = f"{__version__} {jax.__version__} {jax.default_backend()}"
        return [versions, program_hash(whole, jax.random.key(0)) or ""]
