"""A model at one moment of its training: what checkpoints and exports both hold."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from icl_dro.core.errors import UsageError
from icl_dro.models.architecture import Architecture, Params, digest
from icl_dro.models.trained import bind
from icl_dro.runs import build, names
from icl_dro.runs.settings import Settings
from icl_dro.runs.store.migrations import stored_settings
from icl_dro.runs.store.training_data import TrainingData
from icl_dro.training.loop import Progress


@dataclasses.dataclass(frozen=True, eq=False)
class Snapshot:
    settings: Settings
    data: TrainingData
    progress: Progress = dataclasses.field(default_factory=Progress)
    params: Params = dataclasses.field(default_factory=dict)
    own: Any = None
    """A user's architecture, which no file holds."""
    answers: Any = ()
    """What that architecture said to a fixed prompt when these weights were saved."""

    @classmethod
    def parse(cls, document: Mapping[str, Any], own: Any = None) -> "Snapshot":
        """The inverse of `describe`, without the weights."""
        try:
            settings, record = stored_settings(document["config"]), document.get("training", {})
            data = TrainingData.of_version_1(settings)
            data = TrainingData(**document["prior"]) if "prior" in document else data
            fields: Any = {n: tuple(v) if isinstance(v, list) else v for n, v in record.items()}
            progress = Progress(**fields)
        except (KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"the description of this model is damaged: {error!r}") from error
        own = None if settings.model.name in names.MODELS else own
        return cls(settings, data, progress, own=own, answers=document.get("answers", ()))

    def describe(self) -> dict[str, Any]:
        records: dict[str, Any] = {"prior": vars(self.data), "training": vars(self.progress)}
        if self.params:
            records["weights"] = self.digest
        if self.params and self.settings.model.name not in names.MODELS:
            records["answers"] = self.fixed_answers().tolist()
        return {"config": self.settings.to_dict(), **records}

    def fixed_answers(self) -> np.ndarray:
        rng, task = np.random.default_rng(0), self.settings.task
        x, y = rng.normal(size=(task.rows + 7, task.dim)), rng.normal(size=task.rows - 1)
        context = (x[8:], y) if self.data.labelled else (x[8:],)
        answers = self.model.action.ask(
            self.predictor(bare=True), context, jnp.asarray(x[:8]), None
        )
        return np.asarray(answers, float)

    @property
    def digest(self) -> str:
        return digest(self.params)

    @property
    def finished(self) -> bool:
        return self.progress.step >= self.settings.train.steps

    @property
    def model(self) -> Architecture:
        return build.architecture(
            self.settings, self.data.stand_in(self.settings.task.dim), self.own
        )

    @property
    def caption(self) -> str:
        step, steps = self.progress.step, self.settings.train.steps
        done = f"{step:,} of " if 0 < step < steps else ""
        further = "further " * bool(self.settings.train.start_from)
        return f"{self.model.caption}, {done}{steps:,} {further}steps"

    def predictor(self, bare: bool = False) -> Any:
        params: Params = {name: jnp.asarray(a, jnp.float32) for name, a in self.params.items()}
        ball, model = self.settings.perturbation, self.model
        ranges = self.data.ranges_for(self.settings) if model.prepares and not bare else None
        return bind(model, params, ranges, (ball.epsilon, ball.rho))
