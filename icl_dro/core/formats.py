"""The header of every saved JSON document: what it is, and its format's version."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from icl_dro.core.errors import UsageError

VERSIONS = {"run": 3, "checkpoint": 3, "export": 3, "results": 3}


def stamp(kind: str, document: Mapping[str, Any]) -> dict[str, Any]:
    return {"format": f"icl_dro.{kind}", "format_version": VERSIONS[kind], **document}


def read(kind: str, path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {error}") from error
    if not isinstance(document, dict) or document.get("format") != f"icl_dro.{kind}":
        raise UsageError(f"{path} is not an icl_dro {kind} file")
    if document.get("format_version") not in range(1, VERSIONS[kind] + 1):
        raise UsageError(
            f"{path} has format version {document.get('format_version')}, and this icl_dro reads "
            f"versions up to {VERSIONS[kind]}; upgrade it"
        )
    return document


def write(kind: str, path: Path, document: Mapping[str, Any]) -> None:
    write_whole(path, (_layout(stamp(kind, document)) + "\n").encode())


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a kill leaves the old content or the new."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
        draft.write_bytes(content)
        draft.replace(path)


def check_writable(folder: Path) -> None:
    """Before long work whose result goes into `folder`, which need not exist yet."""
    with writing(folder):
        tempfile.TemporaryFile(dir=next(p for p in (folder, *folder.parents) if p.exists())).close()


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write to {path}: {error.strerror}") from error


def _layout(value: Any, indent: str = "") -> str:
    """Indented JSON in which a list of numbers takes one line, so that a curve can be read."""
    inner = indent + " "
    if isinstance(value, Mapping) and value:
        items = [f"{inner}{json.dumps(key)}: {_layout(v, inner)}" for key, v in value.items()]
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"
    if isinstance(value, list | tuple) and value and isinstance(value[0], Mapping | list):
        return "[\n" + ",\n".join(inner + _layout(v, inner) for v in value) + f"\n{indent}]"
    return json.dumps(value)
