"""A model at one moment of its training: what checkpoints and exports both hold."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp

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

    @classmethod
    def parse(cls, document: Mapping[str, Any], own: Any = None) -> "Snapshot":
        """The inverse of `describe`, without the weights."""
        settings = stored_settings(document["config"])
        data = (
            TrainingData(**document["prior"])
            if "prior" in document
            else TrainingData.of_version_1(settings)
        )
        record = document.get("training", {})
        fields: Any = {n: tuple(v) if isinstance(v, list) else v for n, v in record.items()}
        built_in = settings.model.name in names.MODELS
        return cls(settings, data, Progress(**fields), own=None if built_in else own)

    def describe(self) -> dict[str, Any]:
        records = {"prior": vars(self.data), "training": vars(self.progress)}
        weights = {"weights": self.digest} if self.params else {}
        return {"config": self.settings.to_dict(), **records, **weights}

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

    def predictor(self) -> Any:
        params: Params = {name: jnp.asarray(a, jnp.float32) for name, a in self.params.items()}
        ball = self.settings.perturbation
        return bind(self.model, params, tuple(self.data.scales), (ball.epsilon, ball.rho))
