"""Saved JSON documents. Each says what it is and its format's version, and a result has a seal.

JSON has no NaN or infinity, so they are written as null. In a list, null is read as NaN.
"""

import contextlib
import hashlib
import json
import math
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from icl_dro.core.errors import UsageError

VERSIONS = {"run": 3, "checkpoint": 3, "export": 3, "results": 3}


def stamp(kind: str, document: Mapping[str, Any]) -> dict[str, Any]:
    return {"format": f"icl_dro.{kind}", "format_version": VERSIONS[kind], **document}


def parse(path: Path) -> dict[str, Any]:
    """Any JSON object. Other JSON is read as an empty one."""
    try:
        document = json.loads(path.read_bytes(), object_hook=_with_nans)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {error}") from error
    return document if isinstance(document, dict) else {}


def read(kind: str, path: Path) -> dict[str, Any]:
    if (document := parse(path)).get("format") != f"icl_dro.{kind}":
        raise UsageError(f"{path} is not an icl_dro {kind} file")
    if document.get("format_version") not in range(1, VERSIONS[kind] + 1):
        raise UsageError(
            f"{path} has format version {document.get('format_version')}, and this icl_dro reads "
            f"versions up to {VERSIONS[kind]}; upgrade it"
        )
    return document


def write(kind: str, path: Path, document: Mapping[str, Any]) -> None:
    whole = _plain(stamp(kind, document))
    whole |= {"seal": seal(whole)} if kind == "results" else {}
    write_whole(path, (_layout(whole) + "\n").encode())


def seal(document: Mapping[str, Any]) -> str:
    """A hash of the content, which shows whether a file was edited after it was written."""
    content = _plain({key: value for key, value in document.items() if key != "seal"})
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a kill leaves the old content or the new."""
    write_together({path: content})


def write_together(files: Mapping[Path, bytes]) -> None:
    """Replace no file until all are written, so that a full disk leaves the old ones whole.

    A file that is replaced keeps its permissions, and a symbolic link is followed.
    """
    drafts = {}
    with contextlib.ExitStack() as cleanup:
        for path, content in files.items():
            with writing(path):
                real = path.resolve()
                real.parent.mkdir(parents=True, exist_ok=True)
                drafts[path] = draft = real.with_name(f".{real.name}.{os.getpid()}.partial")
                draft.touch(0o600 if real.exists() else 0o666)
                cleanup.callback(draft.unlink, missing_ok=True)
                draft.write_bytes(content)
                if real.exists():
                    _copy_permissions(real, draft)
        for path, draft in drafts.items():
            with writing(path):
                draft.replace(path.resolve())


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    # Only root may give a file away, and Windows has no owners of this kind.
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with contextlib.suppress(OSError, AttributeError):
            os.chown(new, *owner)
    new.chmod(status.st_mode)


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


def _plain(document: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(document), parse_constant=lambda _: None)


def _with_nans(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_nans(v) if isinstance(v, list) else v for key, v in value.items()}
    if isinstance(value, list):
        return list(map(_with_nans, value))
    return math.nan if value is None else value


def _layout(value: Any, indent: str = "") -> str:
    """Indented JSON in which a list of numbers takes one line, so that a curve can be read."""
    inner = indent + " "
    if isinstance(value, Mapping) and value:
        items = [f"{inner}{json.dumps(key)}: {_layout(v, inner)}" for key, v in value.items()]
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"
    if isinstance(value, list | tuple) and value and isinstance(value[0], Mapping | list):
        return "[\n" + ",\n".join(inner + _layout(v, inner) for v in value) + f"\n{indent}]"
    return json.dumps(value)
