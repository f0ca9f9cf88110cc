"""Whether today's code still gives saved results, on the first few tasks of each."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from icl_dro.core import formats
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

# Other hardware rounds differently, which now and then tips a choice in one task.
TOLERANCE, MOST_TIPPED_SHARE = 0.02, 1 / 8


def with_problem(check: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """One of a report's checks, with the fields from which its problem can be built again."""
    return {"problem": {g: vars(getattr(settings, g)) for g in ("task", "perturbation")}, **check}


def verify(path: Path, runs: Path) -> bool:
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
            verdict = _verdict(formats.read("results", file), models)
        except UsageError as error:
            verdict = f"cannot be checked: {error}"
        say(f"{file} {verdict or 'holds'}")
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


def _verdict(results: Mapping[str, Any], models: Mapping[str, Path]) -> str:
    """Empty if the results hold. What can be checked is checked, even if not everything can."""
    if results["format_version"] >= 3 and results.get("seal") != formats.seal(results):
        return "no longer holds: it was edited after it was written"
    if not results.get("checks"):
        raise UsageError("it keeps no errors on its first tasks")
    obstacles: list[str] = []
    for check in results["checks"]:
        if "problem" not in check:
            obstacles.append("no config describes how some of it was measured")
        elif change := next(_changes(check, models, obstacles), None):
            return f"no longer holds: {change}"
    return f"cannot be checked: {obstacles[0]}" if obstacles else ""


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
    if not all(digest and digest in models for digest in record["weights"]):
        raise UsageError(f"no export holds the weights of {name}")
    saved = [exports.read(models[digest]) for digest in record["weights"]]
    return [Method(each.predictor(record["bare"]), record["oracle"]) for each in saved]
