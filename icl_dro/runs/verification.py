"""Whether today's code still gives saved results, on the first few tasks of each."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from icl_dro.core import devices, formats
from icl_dro.core.console import say
from icl_dro.core.errors import UsageError
from icl_dro.core.keys import Stream
from icl_dro.evaluation.scoring import Method, Scorer
from icl_dro.evaluation.tuning import with_settings
from icl_dro.problem import Problem
from icl_dro.runs import build
from icl_dro.runs.settings import Settings
from icl_dro.runs.store import exports
from icl_dro.runs.store.migrations import stored_settings
from icl_dro.runs.store.snapshot import Snapshot

# Other hardware rounds differently, which now and then tips a choice in one task.
TOLERANCE, MOST_TIPPED_SHARE = 0.02, 1 / 8
ROUNDING = np.finfo(np.float32).eps
"""An iteration resolves a squared error only to this share of the target's square."""
NEGLIGIBLE, MOST_TIPPED_CURVES = 1e-4, 1 / 50

Miniature = Callable[[Mapping[str, Any], Mapping[str, Snapshot]], Mapping[str, list[float]]]
"""From a study's results and its models to the numbers that its miniature gives today."""


def with_problem(check: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """One of a report's checks, with the fields from which its problem can be built again."""
    return {"problem": {g: vars(getattr(settings, g)) for g in ("task", "perturbation")}, **check}


def verify(path: Path, runs: Path, miniature: Miniature | None = None) -> bool:
    """Print a verdict on each results file under `path`, and return whether all of them hold."""
    files = [path] if path.is_file() else sorted(filter(_may_be_a_result, path.rglob("*.json")))
    if not files:
        raise UsageError(f"there is no results file under {path}")
    places = {exports.MODELS, runs, *(folder for f in files for folder in _places_near(f))}
    folders = {file.parent for place in places for file in place.rglob(exports.DESCRIPTION)}
    models = {exports.digest_of(folder): folder for folder in folders}
    failures = 0
    for file in files:
        try:
            results = formats.read("results", file)
            verdict = _verdict(results, models, miniature)
            passed = "is whole; a benchmark is not run again" if "parts" in results else "holds"
        except UsageError as error:
            verdict = f"cannot be checked: {error}"
        say(f"{file} {verdict or passed}")
        failures += bool(verdict)
    return not failures


def _places_near(file: Path) -> tuple[Path, Path]:
    return file.parent, file.parent / ".." / exports.MODELS.name


def _may_be_a_result(file: Path) -> bool:
    """A damaged file may be one. Tuned settings and a study's unfinished parts are not."""
    with contextlib.suppress(UsageError):
        document = formats.parse(file)
        return document.get("format") == "icl_dro.results" and "part" not in document
    return True


def _verdict(
    results: Mapping[str, Any], models: Mapping[str, Path], miniature: Miniature | None
) -> str:
    """Empty if the results hold. What can be checked is checked, even if not everything can."""
    if results["format_version"] >= 3 and results.get("seal") != formats.seal(results):
        return "no longer holds: it was edited after it was written"
    if "parts" in results and results["format_version"] >= 3:
        return ""
    if not (results.get("checks") or "miniature" in results):
        raise UsageError("it keeps no errors on its first tasks")
    obstacles: list[str] = []
    for check in (check for check in results["checks"] if "problem" in check):
        devices.free_programs()
        if change := next(_changes(check, models, obstacles), None):
            return f"no longer holds: {change}"
    if miniature and "miniature" in results:
        saved = {n: _export(n, m["weights"], models) for n, m in results["models"].items()}
        _refuse_code(
            results["config"],
            results["miniature"]["changes"],
            *(s.settings.to_dict() for s in saved.values()),
        )
        if change := _changed_numbers(results["miniature"]["numbers"], miniature(results, saved)):
            return f"no longer holds: in its miniature, {change}"
    elif "miniature" in results or not all("problem" in check for check in results["checks"]):
        obstacles.append("no config describes how some of it was measured")
    return f"cannot be checked: {obstacles[0]}" if obstacles else ""


def _refuse_code(*fields: Mapping[str, Any]) -> None:
    """A study imports whatever a field names as `module:attribute`."""
    if named := re.search(r"[\w.]+:[\w.]*", json.dumps(fields)):
        raise UsageError(f"it names {named[0]}, and no code is run from files")


def _changed_numbers(saved: Mapping[str, list[float]], found: Mapping[str, list[float]]) -> str:
    """Empty unless a curve is gone, or more of them have moved than rounding would tip."""
    if gone := [name for name in saved if len(found.get(name, ())) != len(saved[name])]:
        return f"{gone[0]} is missing, or has another length"

    def agree(name: str) -> bool:
        # A results file has NaN for an infinity too.
        old, new = (np.where(np.isfinite(a), a, np.nan) for a in (saved[name], found[name]))
        return np.allclose(new, old, TOLERANCE, NEGLIGIBLE, equal_nan=True)

    moved = [name for name in saved if not agree(name)]
    if len(moved) <= MOST_TIPPED_CURVES * len(saved):
        return ""
    return f"{moved[0]} had {np.mean(saved[moved[0]]):.4g} and has {np.mean(found[moved[0]]):.4g}"


def _changes(
    check: Mapping[str, Any], models: Mapping[str, Path], obstacles: list[str]
) -> Iterator[str]:
    """The methods whose errors have changed. What keeps one from running joins the `obstacles`."""
    problem = build.stored_problem(stored_settings(check["problem"]))
    scorer, longest = Scorer(problem), np.array([problem.rows - 1])
    for name, record in check["methods"].items():
        try:
            methods = _methods(problem, name, record, models)
        except UsageError as error:
            obstacles.append(str(error))
            continue
        saved = np.array(record["errors"])
        batch = scorer.episodes(check["seed"], Stream.EVALUATION, saved.shape[1])
        errors = np.array([scorer.errors(method, batch, longest)[:, 0] for method in methods])
        slack = TOLERANCE / 10 * np.nan_to_num(np.median(abs(saved)))
        slack += ROUNDING * np.median(np.square(batch.target))
        tipped = ~np.isclose(errors, saved, TOLERANCE, slack, equal_nan=True)
        if tipped.mean(1).max() > MOST_TIPPED_SHARE:
            change = f"{name} had {saved.mean():.4g} and has {errors.mean():.4g}"
            yield f"on the first tasks of {problem.title}, {change}"


def _methods(
    problem: Problem, name: str, record: Mapping[str, Any], models: Mapping[str, Path]
) -> list[Method]:
    if "settings" in record:
        table = {setting: np.array(values) for setting, values in record["settings"].items()}
        return [with_settings(problem.baselines(name)[name], table)]
    saved = [_export(name, digest, models) for digest in record["weights"]]
    return [Method(each.predictor(record["bare"]), record["oracle"]) for each in saved]


def _export(name: str, digest: str, models: Mapping[str, Path]) -> Snapshot:
    if not digest or digest not in models:
        raise UsageError(f"no export holds the weights of {name}")
    return exports.read(models[digest])
