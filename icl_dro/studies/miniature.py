"""A study's own code on a few tasks, so that `--verify` can check more than errors on a problem.

A study that attacks, probes or bounds has a `MINIATURE`: the fields under `study` that make it
short. A slice there takes that part of the config's own value.
"""

import dataclasses
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from icl_dro.core.memory import remembered
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.studies import module_of
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Study

PROTOCOL = {"tasks": 32, "costly_tasks": 32, "tuning_tasks": 128, "tuning_rounds": 0, "lengths": 1}
BANDS = ("low", "high")


def record(bench: Bench) -> dict[str, Any]:
    """What a results file keeps of its study's miniature. Most studies need none."""
    if (shorter := getattr(module_of(bench.own.name), "MINIATURE", None)) is None:
        return {}
    own = {n: bench.own[n][v] if isinstance(v, slice) else v for n, v in shorter.items()}
    changes = {"eval": PROTOCOL, "study": own}

    def measure() -> dict[str, Any]:
        return {"changes": changes, "numbers": _measured(bench.study, changes, bench.models)}

    return {"miniature": remembered(bench.parts, "miniature", measure)}


def again(results: Mapping[str, Any], models: Mapping[str, Snapshot]) -> dict[str, list[float]]:
    """The numbers that today's code gives for the miniature of a results file."""
    study = Study.of(ConfigDict(_with_tuples(results["config"])))
    return _measured(study, _with_tuples(results["miniature"]["changes"]), models)


def _measured(
    study: Study, changes: Mapping[str, Any], models: Mapping[str, Snapshot]
) -> dict[str, list[float]]:
    base = study.base.updated({"eval": changes["eval"]})
    small = dataclasses.replace(
        study, base=base, own=ConfigDict(study.own.to_dict() | changes["study"])
    )
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(small, models, Path(folder), Path(folder))
        return dict(_numbers(module_of(study.own.name).measure(bench), ""))


def _numbers(value: Any, path: str) -> Iterator[tuple[str, list[float]]]:
    """Each number or list of numbers, by its place. Bands are left out."""
    if isinstance(value, float):
        yield path, [value]
    elif isinstance(value, Mapping):
        for key in (key for key in value if key not in BANDS):
            yield from _numbers(value[key], f"{path}/{key}".lstrip("/"))
    elif isinstance(value, list | tuple) and value:
        if all(isinstance(item, float) for item in value):
            yield path, list(value)
        else:
            yield from _numbers(dict(enumerate(value)), path)


def _with_tuples(value: Any) -> Any:
    """As a config had them, before JSON made them lists."""
    if isinstance(value, Mapping):
        return {key: _with_tuples(item) for key, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
