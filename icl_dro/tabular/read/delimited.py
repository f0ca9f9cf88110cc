"""The rows of a CSV or TSV file, none of which a stray quote may swallow."""

import collections
import csv
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from icl_dro.core.errors import UsageError
from icl_dro.tabular.read.numbers import amount_of

# No file holds this one, so it stands for a file of one column, whose commas are decimal marks.
NO_DELIMITER = "\x1f"
DELIMITERS = NO_DELIMITER + ",;\t|"


def records(
    path: Path, lines: Iterable[str], delimiter: str, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells. Without `strict`, a bad quote is no error."""
    ended = []
    source = itertools.chain(lines, iter(lambda: ended.append(True), None))
    reader, line = csv.reader(source, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            if strict and (ended or (reader.line_num > line and _holds_rows(cells, delimiter))):
                raise csv.Error("the file ends in a quoted cell")
            yield line, cells
            line = reader.line_num + 1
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
