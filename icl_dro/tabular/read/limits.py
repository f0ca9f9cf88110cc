"""The largest table that is accepted."""

from icl_dro.core.errors import UsageError

MOST_ROWS, MOST_COLUMNS = 100_000, 100


def check_size(rows: int, columns: int) -> None:
    for count, most, what in ((rows, MOST_ROWS, "rows"), (columns, MOST_COLUMNS, "columns")):
        if count > most:
            raise UsageError(f"the table has {count:,} {what}, and the most is {most:,}")
