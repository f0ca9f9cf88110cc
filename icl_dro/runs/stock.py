"""The stock configs by name, such as `tv`, `tv:large` or `studies/headline`."""

import importlib
import re
from pathlib import Path

from ml_collections import ConfigDict

from icl_dro.configs import base, presets
from icl_dro.core.errors import UsageError
from icl_dro.runs.settings import Settings

FOLDER = Path(base.__file__).parent
NAMES = sorted(
    path.relative_to(FOLDER).with_suffix("").as_posix()
    for path in FOLDER.rglob("*.py")
    if path.stem not in ("__init__", "base", "presets")
)


def file_of(choice: str) -> str:
    """What `--config` was given, with a stock config's file in place of its name."""
    name, colon, preset = choice.partition(":")
    return f"{FOLDER / name}.py{colon}{preset}" if name in NAMES else choice


def config(choice: str) -> ConfigDict:
    name, *preset = choice.split(":", 1)
    if name not in NAMES:
        raise UsageError(f"there is no stock config {name!r}; choose one of {', '.join(NAMES)}")
    return importlib.import_module(f"icl_dro.configs.{name.replace('/', '.')}").get_config(*preset)


def settings(choice: str) -> Settings:
    return Settings.from_dict(config(choice).to_dict())


def source_of(run: str) -> tuple[str, str] | None:
    """The config and the task of the run with this name: `tv:large` and `rbf` for rbf_tv_large."""
    match = re.fullmatch(rf"(\w+?)_({'|'.join(NAMES)})_({'|'.join(presets.PRESETS)})", run)
    return (f"{match[2]}:{match[3]}", match[1]) if match else None
