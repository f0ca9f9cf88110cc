"""The largest table that is accepted."""

from icl_dro.core.errors import UsageError

MOST_ROWS, MOST_COLUMNS = 100_000, 100
# A file may also hold blank rows, and columns that are not used.
MOST_LINES, MOST_CELLS_IN_A_LINE = 2**20, 500
MOST_CHARACTERS_IN_A_LINE, MOST_CHARACTERS = 200_000, 200_000_000


def check_most(whole: object, count: int, most: int, what: str) -> None:
    if count > most:
        raise UsageError(f"{whole} has more than {most:,} {what}, which is the most")


def check_size(rows: int, columns: int) -> None:
    for count, most, what in ((rows, MOST_ROWS, "rows"), (columns, MOST_COLUMNS, "columns")):
        if count > most:
            raise UsageError(f"the table has {count:,} {what}, and the most is {most:,}")
