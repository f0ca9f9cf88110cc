"""A study's config, and the ways in which a study says which models it needs."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from icl_dro.core.errors import UsageError
from icl_dro.runs import build, stock
from icl_dro.runs.identity import WITHOUT_EFFECT, named_after, with_suffix
from icl_dro.runs.settings import Settings, dotted

Plan = dict[str, Settings]
"""The models that a study needs, by name."""
RADII = {"tv": (0.1, 0.0), "w": (0.0, 1.0), "tvw": (0.05, 0.5), "clean": (0.0, 0.0)}
"""The benchmark's epsilon and rho for each kind of perturbation."""
MOST_SEEDS = 100
_RADII = ("perturbation.epsilon", "perturbation.rho")
_SHAPES = {"task.dim", "model.name", "model.layers", "model.width", "model.heads", "model.hidden"}
_OF_ONE_ARCHITECTURE = ("model.name", "model.options", "train.queries", "train.start_from")


@dataclasses.dataclass(frozen=True)
class Study:
    base: Settings
    """What its models share."""
    own: ConfigDict
    """The fields under `study`."""
    overrides: Mapping[str, Any]
    """The fields of `base` in which the user has departed from the stock config."""
    label: str
    """The preset and every change to it, so that a trial never overwrites a preset's result."""

    @classmethod
    def of(cls, config: ConfigDict) -> "Study":
        own, tree = config.study, config.to_dict()
        usual = dotted(stock.config(f"studies/{own.name}:{own.preset}").to_dict())
        changed = {n: v for n, v in dotted(tree).items() if v != usual.get(n) and n != "name"}
        if radii := changed.keys() & _RADII:
            raise UsageError(f"a study chooses {min(radii)} itself, so it cannot be set")
        if not 1 <= own.seeds <= MOST_SEEDS:
            raise UsageError(f"study.seeds must be from 1 to {MOST_SEEDS}, not {own.seeds}")
        label = with_suffix(own.preset, {n: changed[n] for n in changed if n not in WITHOUT_EFFECT})
        del tree["study"]
        base = Settings.from_dict(tree | {"name": f"{own.name}_{label}"})
        return cls(base, own, {n: v for n, v in changed.items() if n in base.fields()}, label)

    def name_of(self, model: str) -> str:
        """What a model of the plan is called as a run, unless it is a stock run."""
        return f"{self.base.name}_{model}"

    def seeded(self, runs: Plan) -> Plan:
        """Each of the runs at `study.seeds` seeds."""
        seeds = (with_seeds(name, run, self.own.seeds) for name, run in runs.items())
        return {name: run for plan in seeds for name, run in plan.items()}

    def by_kind(self, *kinds: str, family: str = "model") -> Plan:
        """`base` under each kind of perturbation, with names such as `model_tv`."""
        return {f"{family}_{kind}": variant(self.base, kind) for kind in kinds}

    def solvers(self, *configs: str) -> Plan:
        return {f"solver_{config}": self.stock(config, "solver") for config in configs}

    def stock(self, config: str, preset: str = "") -> Settings:
        """A stock run, by default at the study's preset, with the user's overrides."""
        usual, changes = stock.settings(f"{config}:{preset or self.own.preset}"), {**self.overrides}
        if (
            usual.model.name
            != stock.config(f"studies/{self.own.name}:{self.own.preset}").model.name
        ):
            changes = {n: v for n, v in changes.items() if n not in _OF_ONE_ARCHITECTURE}
        if changes.keys() & _SHAPES:
            changes.setdefault("train.start_from", "")
        return named_after(usual.updated(changes), changes)

    def papers_model(self) -> Plan:
        """The paper's GPT-2, if `study.gpt2` asks for it. A trial goes without it."""
        return (
            {"gpt2_tv": stock.settings("tv:gpt2")} if self.own.gpt2 and not self.overrides else {}
        )

    def changed(self, settings: Settings, changes: ConfigDict) -> Settings:
        """With some changes from the study's config, over which the user's overrides still win."""
        return settings.updated(dotted(changes.to_dict()) | dict(self.overrides))

    def require(self, kind: type = object) -> None:
        """Refuse several seeds, and any kind of model but the one that the study is about."""
        study = f"the {self.own.name} study"
        if self.own.seeds != 1:
            raise UsageError(f"study.seeds must be 1 for {study}; set seed for another")
        if not isinstance(build.trainer(self.base).model, kind):
            name = self.base.model.name
            raise UsageError(f"{study} needs a {kind.__name__}, not model.name={name}")


def variant(base: Settings, kind: str, strength: float = 1.0) -> Settings:
    """`base` for a kind of perturbation, at a multiple of the usual radii."""
    return base.updated({n: strength * r for n, r in zip(_RADII, RADII[kind], strict=True)})


def perturbed(base: Settings, epsilon: float, rho: float, outliers: str = "task") -> Settings:
    """`base` under the benchmark's perturbation, whatever its own is."""
    fields = {"name": "tvw", "epsilon": epsilon, "rho": rho, "outliers": outliers, "options": ""}
    return base.updated({"perturbation": fields})


def with_seeds(name: str, settings: Settings, seeds: int) -> Plan:
    """`name` at the config's seed, then `name_seed1` and so on at the following ones."""
    others = {
        f"{name}_seed{n}": settings.updated({"seed": settings.seed + n}) for n in range(1, seeds)
    }
    return {name: settings} | {key: named_after(run, ["seed"]) for key, run in others.items()}
