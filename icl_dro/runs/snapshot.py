"""A model at one moment of its training: what checkpoints and exports both hold."""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from icl_dro.models.architecture import Architecture, Params
from icl_dro.models.trained import bind
from icl_dro.runs import build, names
from icl_dro.runs.prior import Prior
from icl_dro.runs.settings import Settings
from icl_dro.training.loop import Progress


@dataclasses.dataclass(frozen=True, eq=False)
class Snapshot:
    settings: Settings
    prior: Prior
    progress: Progress = dataclasses.field(default_factory=Progress)
    params: Params = dataclasses.field(default_factory=dict)
    own: Any = None
    """A user's architecture, which no file holds."""

    @classmethod
    def parse(cls, document: Mapping[str, Any], own: Any = None) -> "Snapshot":
        """The inverse of `describe`, without the weights."""
        settings = Settings.from_dict(document["config"])
        prior = Prior(**document["prior"]) if "prior" in document else Prior.of_version_1(settings)
        record = document.get("training", {})
        fields: Any = {n: tuple(v) if isinstance(v, list) else v for n, v in record.items()}
        built_in = settings.model.name in names.MODELS
        return cls(settings, prior, Progress(**fields), own=None if built_in else own)

    def describe(self) -> dict[str, Any]:
        records = {"prior": vars(self.prior), "training": vars(self.progress)}
        return {"config": self.settings.to_dict(), **records}

    @property
    def digest(self) -> str:
        """A hash of the weights' names and float32 values, however they are stored."""
        parts = (
            n.encode() + np.asarray(a, "<f4").tobytes() for n, a in sorted(self.params.items())
        )
        return hashlib.sha256(b"".join(parts)).hexdigest()

    @property
    def finished(self) -> bool:
        return self.progress.step >= self.settings.train.steps

    @property
    def model(self) -> Architecture:
        return build.architecture(
            self.settings, self.prior.stand_in(self.settings.task.dim), self.own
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
        return bind(self.model, params, tuple(self.prior.scales), (ball.epsilon, ball.rho))
