"""A table written in any supported dialect reads back the same, or is refused by its cause."""

import csv
import datetime
import io
import re
import warnings

import numpy as np
import openpyxl
from hypothesis import given, settings
from hypothesis import strategies as st

from icl_dro.core.errors import UsageError

LEVELS = ["Aby", "a, b", "c; d", '12" pipe', "two\nlines", "NA", "Müller", "y"]
MARKS = [(".", ""), (",", ""), (".", ","), (",", "."), (",", " "), (".", "'")]
MONEY = ["{}", "${}", "{} €", "CHF {}"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y", "%Y/%m/%d 00:00"]

cents = st.integers(-(10**9), 10**9) | st.integers(0, 5000).map(lambda whole: 100 * whole)
rows = st.tuples(
    cents.map(lambda amount: amount / 100),
    st.dates(datetime.date(1000, 1, 1), datetime.date(3000, 1, 1)),
    st.sampled_from(LEVELS),
)
tables = st.lists(rows, min_size=3, max_size=6, unique_by=(lambda r: r[0], lambda r: r[1]))
dialects = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
)
layouts = st.fixed_dictionaries(
    {
        "order": st.permutations(range(4)),
        "title": st.sampled_from([[], [["Sales"], []], [["y"]]]),
        "blank": st.sampled_from([[], [[]], [[""] * 4]]),
    }
)


def laid_out(table, order, title, blank):
    header, *body = [["x", "day", "kind", "y"], *([*row, 7 + i] for i, row in enumerate(table))]
    header, *body = ([row[i] for i in order] for row in (header, *body))
    return [*title, header, body[0], *blank, *body[1:]]


def check(found, table):
    x, day, kind = zip(*table, strict=True)
    assert found.y.tolist() == list(range(7, 7 + len(table)))
    assert found.x.x.tolist() == list(x)
    np.testing.assert_array_equal(found.x.day.to_numpy("M8[D]"), np.array(day, "M8[D]"))
    if len(set(kind)) > 1:
        assert found.x.kind.tolist() == [" ".join(level.split()) for level in kind]


@settings(max_examples=120)
@given(tables, dialects, layouts, *map(st.sampled_from, (MARKS, MONEY, DATES)))
def test_text(reader, table, dialect, layout, marks, money, form):
    def spelled(amount):
        digits = f"{amount:,.2f}".removesuffix(".00")
        return money.format(digits.translate(dict(zip(b".,", marks, strict=True))))

    text, written = io.StringIO(), [(spelled(x), d.strftime(form), k) for x, d, k in table]
    csv.writer(text, **dialect).writerows(laid_out(written, **layout))
    hints = {"categorical": ["kind"]}
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            found = reader.table(text.getvalue(), **hints)
            said = [str(warning.message) for warning in caught]
        except UsageError as error:
            assert re.search(r"line \d+, column '(x|day)'.* give --d", str(error))
            said = [str(error)]
        # The flags that a message names must settle its doubt.
        if any(" give --d" in message for message in said):
            hints |= {"decimal": marks[0], "dates": "month" if form.startswith("%m") else "day"}
            found = reader.table(text.getvalue(), **hints)
    check(found, table)


@given(tables, layouts)
def test_workbooks(reader, table, layout):
    book = openpyxl.Workbook(iso_dates=True)
    for row in laid_out(table, **layout):
        book.active.append(row)
    check(reader.table(book, categorical=["kind"]), table)
