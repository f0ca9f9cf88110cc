"""The rows of a CSV or TSV file, none of which a stray quote may swallow."""

import collections
import csv
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from icl_dro.core.errors import UsageError
from icl_dro.tabular.read.limits import MOST_CHARACTERS_IN_A_LINE, check_most
from icl_dro.tabular.read.numbers import amount_of

# No file holds this one, so it stands for a file of one column, whose commas are decimal marks.
NO_DELIMITER = "\x1f"
DELIMITERS = NO_DELIMITER + ",;\t|"


def lines_of(file: IO[str]) -> Iterator[str]:
    while text := file.readline(MOST_CHARACTERS_IN_A_LINE + 1):
        check_most(file.name, len(text), MOST_CHARACTERS_IN_A_LINE, "characters in a line")
        yield text


def records(
    path: Path, lines: Iterable[str], delimiter: str, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells. Without `strict`, a bad quote is no error."""
    ended, own = [], []
    source = itertools.chain(lines, iter(lambda: ended.append(True), None))
    kept = (own.append(text) or text for text in source)  # type: ignore[func-returns-value]
    reader, line = csv.reader(kept, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            if strict and (ended or (reader.line_num > line and _holds_rows(cells, delimiter))):
                raise csv.Error("the file ends in a quoted cell")
            # Spaces are skipped only so that a quote after them counts.
            spaced = next(csv.reader(own, delimiter=delimiter)) if " " in own[0] else cells
            same = spaced is cells or [cell.lstrip(" ") for cell in spaced] == cells
            yield line, spaced if same else cells
            line = reader.line_num + 1
            own.clear()
    except csv.Error as error:
        if strict:
            unclosed = "a quote is opened and not closed. Remove it, or close it on that line"
            cause = unclosed if ended or reader.line_num > line else error
            raise UsageError(f"{path}, line {line}: {cause}") from error


def _holds_rows(cells: list[str], delimiter: str) -> bool:
    """Whether two lines of this row are as wide as a row, and have a number in the same place."""
    lines = [line.split(delimiter) for line in delimiter.join(cells).splitlines()]
    places = collections.Counter(
        (len(own), place)
        for own in lines
        for place, cell in enumerate(own)
        if len(own) >= len(cells) and amount_of(cell, cell.strip())
    )
    return max(places.values(), default=0) > 1
