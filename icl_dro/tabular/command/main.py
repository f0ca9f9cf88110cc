"""Find a table's wrong cells or, with --target, its suspect rows and predictions for new rows."""

import argparse
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from icl_dro.core import formats
from icl_dro.core.errors import UsageError

PLOT_FORMATS = (".png", ".pdf", ".svg")


def main(argv: Sequence[str] | None = None) -> None:
    arguments, said = _parser().parse_args(argv), set()

    def show(message: Any, *where: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            _say(f"warning: {message}", sys.stderr)

    try:
        with warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = show  # type: ignore[assignment]
            _run(arguments)
    except (UsageError, OSError) as error:
        _say(f"icl_dro: {error}", sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m icl_dro.tabular", description=__doc__)
    add = parser.add_argument
    add("file", metavar="FILE", help="CSV, TSV or xlsx; BOOK.xlsx:SHEET names a sheet")
    add("--target", metavar="COLUMN", help="the column to predict; without it, cells are checked")
    add("--predict", metavar="NEW", help="a file of new rows; needs --out")
    add(
        "--out",
        type=Path,
        metavar="OUT.csv",
        help="NEW's rows with their predictions or, without --target, the suspect cells",
    )
    add("--cleaned", type=Path, metavar="COPY.csv", help="a copy with the suspect cells replaced")
    add("--level", type=float, default=0.9, help="of the intervals (default: %(default)s)")
    add(
        "--plot",
        nargs="?",
        const="",
        metavar="IMAGE",
        help="draw the fit, or a map of the cells (default: FILE's name with _fit.png or _map.png)",
    )
    divider = parser.add_mutually_exclusive_group().add_argument
    divider("--group", metavar="COLUMN", help="validate on groups that the model has not seen")
    divider("--forward", metavar="COLUMN", help="validate on rows later than those it has seen")
    lists: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
    add("--ignore", **lists, help="leave these columns out")
    add("--categorical", **lists, help="read these columns as categories")
    add("--as-number", **lists, help="read these columns as numbers; other cells are missing")
    add("--as-date", **lists, help="read these columns as dates; other cells are missing")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , where 1.234 could be either")
    add("--dates", choices=("day", "month"), default="", help="which is first in 01/02/2024")
    add("--encoding", default="utf-8-sig", help="of text files (default: UTF-8)")
    return parser


def _run(arguments: argparse.Namespace) -> None:
    sources = [_source(text) for text in (arguments.file, arguments.predict) if text is not None]
    usual = f"{sources[0][0].stem}_{'map' if arguments.target is None else 'fit'}.png"
    plot = None if arguments.plot is None else Path(arguments.plot or usual)
    _check_flags(arguments)
    _check_outputs(arguments, [path for path, _ in sources], plot)

    # This takes seconds to import, which a bad flag should not have to wait for.
    from icl_dro.tabular.command import jobs

    job = jobs.check_cells if arguments.target is None else jobs.predict
    for index, text in enumerate(job(arguments, sources, plot)):
        _say("\n" * bool(index) + text)


def _source(text: str) -> tuple[Path, str | None]:
    path, _, sheet = text.rpartition(":")
    return (Path(path), sheet) if path.lower().endswith((".xlsx", ".xlsm")) else (Path(text), None)


def _check_flags(arguments: argparse.Namespace) -> None:
    if arguments.target is None:
        for flag in ("predict", "group", "forward"):
            if getattr(arguments, flag) is not None:
                raise UsageError(f"--{flag} needs --target")
    elif arguments.cleaned:
        raise UsageError("--cleaned checks every cell, so it does not go with --target")
    elif (arguments.predict is None) != (arguments.out is None):
        raise UsageError("--predict and --out go together")
    if not 0 < arguments.level < 1:
        raise UsageError(f"--level must lie between 0 and 1, such as 0.9, not {arguments.level:g}")


def _check_outputs(arguments: argparse.Namespace, inputs: list[Path], plot: Path | None) -> None:
    out, cleaned = arguments.out, arguments.cleaned
    if out and cleaned and out.resolve() == cleaned.resolve():
        raise UsageError("--out and --cleaned name the same file")
    for output in filter(None, (out, cleaned, plot)):
        if output.is_dir():
            raise UsageError(f"{output} is a folder; name a file to write")
        if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
            raise UsageError(f"{output} is an input file, and is never overwritten; name another")
        formats.check_writable(output.absolute().parent)
    for flag, path in (("--out", out), ("--cleaned", cleaned)):
        if path and path.suffix.lower() != ".csv":
            raise UsageError(f"{flag} writes CSV, so its name must end in .csv, unlike {path}")
    if plot and plot.suffix.lower() not in PLOT_FORMATS:
        raise UsageError(f"--plot's name must end in {', '.join(PLOT_FORMATS)}, unlike {plot}")


def _say(text: str, stream: Any = None) -> None:
    """A file's own text must not be able to steer the terminal."""
    print(
        "".join(c if c.isprintable() or c == "\n" else "?" for c in text), file=stream, flush=True
    )
