"""What a study works with: its trained models, and comparisons that survive an interruption."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from icl_dro import devices
from icl_dro.config import build
from icl_dro.config.presets import RADII, for_task, with_radii
from icl_dro.config.settings import Settings
from icl_dro.evaluation.curves import compare
from icl_dro.evaluation.errors import Method
from icl_dro.experiment import status_line
from icl_dro.figures import captions
from icl_dro.store import formats
from icl_dro.store.loading import bound
from icl_dro.store.snapshot import Snapshot

KINDS = ("tv", "w", "tvw")


def variant(base: Settings, task: str, kind: str, strength: float = 1.0) -> Settings:
    """`base` for a task class and a kind of perturbation, at a multiple of the usual radii."""
    epsilon, rho = RADII[kind]
    return with_radii(for_task(base, task), strength * epsilon, strength * rho)


def with_seeds(name: str, settings: Settings, seeds: int) -> dict[str, Settings]:
    """`name` at the config's seed, then `name_seed1` and so on at the following ones."""
    return {
        name + (f"_seed{offset}" if offset else ""): settings.updated(
            {"seed": settings.seed + offset}
        )
        for offset in range(seeds)
    }


@dataclasses.dataclass(frozen=True)
class Bench:
    base: Settings
    models: Mapping[str, Snapshot]
    scratch: Path

    def method(self, name: str) -> Method:
        return Method(bound(self.models[name]))

    def panel(
        self, settings: Settings, models: Mapping[str, Method], baselines: Sequence[str]
    ) -> dict[str, Any]:
        """The models and baselines on one problem. Those in `eval.baselines` are added."""
        extra = [name.strip() for name in settings.eval.baselines.split(",")]
        names = dict.fromkeys([*baselines, *extra])
        settings = settings.updated({"eval.baselines": ",".join(names)})
        title = captions.perturbation(settings)

        def measure() -> dict[str, Any]:
            with status_line(title) as announce:
                problem, chosen = build.problem(settings), build.baselines(settings)
                return {"title": title, **compare(problem, models, chosen, settings.eval, announce)}

        return self.remembered([settings.to_dict(), list(models)], measure)

    def remembered(self, key: Any, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """`measure()`, unless an interrupted run of this study has saved it already."""
        path = self.scratch / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]}.json"
        if devices.from_main(path.exists()):
            return formats.read("results", path)["part"]
        part = measure()
        if devices.is_main():
            formats.write("results", path, {"part": part})
        return part
