"""Warnings of what was left out or taken as missing."""

import warnings
from collections.abc import Iterable, Sequence


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if names[12:] else "")


def lines_named(lines: Iterable[int]) -> str:
    lines = sorted(lines)
    more = f" and {len(lines) - 8} more" if len(lines) > 8 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:8]))}{more}"


def warn_of_lines(path: object, lines: Iterable[int], fate: str) -> None:
    if lines := list(lines):
        warn(f"{path}, {lines_named(lines)}: {fate}")
