"""Results that are kept on disk under a key, so that they survive an interruption."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from icl_dro.core import devices, formats


def remembered(folder: Path | None, key: Any, compute: Callable[[], dict]) -> dict[str, Any]:
    """`compute()`, unless `folder` holds its result under `key`. No folder keeps nothing."""
    if folder is None:
        return compute()
    path = folder / f"{hash_of(key)}.json"
    if devices.from_main(path.exists()):
        return formats.read("results", path)["part"]
    part = compute()
    if devices.is_main():
        formats.write("results", path, {"part": part})
    return part


def program_hash(function: Callable[..., Any], *arguments: Any) -> str | None:
    """A hash of all that `function` computes, whoever wrote it.

    A program that calls back to Python has none, since it does not show what that call does.
    """
    text = jax.jit(function).lower(*arguments).as_text()
    return None if "_callback" in text else hash_of(text)


def hash_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
