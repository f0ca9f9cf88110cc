"""What makes two runs the same experiment, and how their differences are put into names."""

import hashlib
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from icl_dro.runs import build
from icl_dro.runs.settings import Settings
from icl_dro.runs.store.snapshot import Snapshot

WITHOUT_EFFECT = ("name", "eval.every", "train.checkpoint_every", "train.steps_per_call")
LONGEST_SUFFIX, MOST_FIELDS_IN_A_LABEL = 80, 3


def identity(settings: Settings) -> dict[str, Any]:
    """The fields that affect the weights. Resuming and reuse ask that these be equal."""
    ignored = ("eval.", "task.metric", *WITHOUT_EFFECT, *build.idle_fields(settings))
    return {n: v for n, v in settings.fields().items() if not n.startswith(ignored)}


def contrast(saved: Snapshot, asked: Snapshot) -> str:
    """The first few ways in which two experiments differ. Empty if they are the same."""
    there = saved.settings.fields()
    changed = [
        f"{name} is {there[name]} there, not {value}"
        for name, value in identity(asked.settings).items()
        if value != there[name]
    ]
    if not changed and saved.data.differs(asked.data):
        return "the fields are the same, but the code of its data, model or optimiser has changed"
    return "; ".join(changed[:3]) + (f"; and {len(changed) - 3} more" if changed[3:] else "")


def flags_for(saved: Settings, asked: Settings) -> list[str]:
    """The flags that turn the config `asked` into the experiment `saved`."""
    here = asked.fields()
    return [shlex.quote(f"--config.{n}={v}") for n, v in identity(saved).items() if v != here[n]]


def named_after(settings: Settings, overridden: Collection[str]) -> Settings:
    """With those overridden fields that affect the weights in its name: linear_tv_small_seed=1."""
    if "name" in overridden:
        return settings
    name, shown = settings.name, {n: v for n, v in identity(settings).items() if n in overridden}
    if task := shown.pop("task.name", None):
        name = f"{task}_{name.partition('_')[2]}"
    return settings.updated({"name": with_suffix(name, shown)})


def with_suffix(name: str, fields: Mapping[str, Any]) -> str:
    """A file name that ends in the fields: spelled out or, if that is too long, hashed."""
    if len(suffix := "".join(f"_{n}={value}" for n, value in fields.items())) > LONGEST_SUFFIX:
        suffix = "_" + hashlib.sha256(suffix.encode()).hexdigest()[:10]
    return re.sub(r"[^\w.=+-]", "-", name + suffix)


def labels(runs: Sequence[Mapping[str, Any]]) -> list[str]:
    """Each run's values of the fields that differ. Of many, only enough to tell the runs apart."""

    def kinds(names: Sequence[str]) -> int:
        return len({tuple(run[name] for name in names) for run in runs})

    shown = differing = [name for name in runs[0] if kinds([name]) > 1]
    if len(differing) > MOST_FIELDS_IN_A_LABEL:
        shown = []
        for name in sorted(differing, key=lambda name: not name.endswith(".name")):
            shown += [name] * (kinds([*shown, name]) > kinds(shown))
    return [", ".join(f"{name}={run[name]}" for name in shown) for run in runs]
