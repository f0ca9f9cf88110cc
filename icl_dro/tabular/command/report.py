"""What the command prints."""

from typing import Any

import numpy as np
import pandas as pd

from icl_dro.tabular.arrays import Vector
from icl_dro.tabular.cells import SUSPECT, Checked
from icl_dro.tabular.command.comparison import FEWEST_ROWS, OURS, Comparison
from icl_dro.tabular.command.tables import Layout, Table
from icl_dro.tabular.read.kinds import Levels, Numbers
from icl_dro.tabular.read.numbers import DURATIONS

FEWEST_SHARING = 4
MOST_CELLS_SHOWN = 50


def aim(table: Table) -> str:
    name = _with_unit(str(table.y.name), table.unit)
    text = f"Predicting {name} from {len(table.y):,} rows."
    meanings = [f"{v:g} stands for {own}" for v, own in table.classes.items() if own != f"{v:g}"]
    return text + f" It has two values: {', and '.join(meanings)}." * bool(meanings)


def columns(layout: Layout) -> str:
    def described(name: str) -> str:
        if isinstance(kind := layout.kinds[name], Levels):
            return f"{name} ({layout.read(layout.columns[name], kind).nunique()} categories)"
        return _with_unit(name, kind.unit) if isinstance(kind, Numbers) else f"{name} (dates)"

    lines = [f"Columns used: {', '.join(map(described, layout.kinds))}"]
    if layout.left_out:
        reasons = (f"{name} ({reason})" for name, reason in layout.left_out.items())
        lines.append(f"Columns left out: {', '.join(reasons)}")
    return "\n".join(lines)


def cells(checked: Checked) -> str:
    count, size = len(checked.suspects), checked.probability.size
    if not count:
        return f"No suspect cells: none of {size:,} has a probability above {SUSPECT}."
    listed = checked.suspects.head(MOST_CELLS_SHOWN).rename(
        columns={"row": "line", "slip": "likely slip"}
    )
    listed = listed.assign(probability=listed.probability.map("{:.3f}".format))
    more = [f"--out writes all {count:,} to a file."] * (count > len(listed))
    table = _printed(listed.map(lambda cell: shown(cell)[:60]))
    return "\n".join([f"Suspect cells: {count:,} of {size:,}", table, *more])


def likely_cells(checked: Checked, lines: list[int]) -> str:
    """A sentence for each line, naming the cells that the whole table speaks against."""
    sentences = []
    for line in lines[:MOST_CELLS_SHOWN]:
        own = checked.suspects[checked.suspects.row == line].itertuples()
        named = [
            f"{c.column} is {shown(c.value)} for about {shown(c.expected)}"
            + f" ({c.slip})" * bool(c.slip)
            for c in own
        ]
        likeliest = (
            f"no cell is clearly wrong; the likeliest is {checked.probability.loc[line].idxmax()}"
        )
        sentences.append(f"  line {line}: {'; '.join(named) or likeliest}")
    return "\n".join(["Likely cells:", *sentences])


def suspects(table: Table, expected: Vector, probability: Vector) -> str:
    y, flagged = table.y.to_numpy(), probability > SUSPECT
    if not flagged.any():
        top = probability.argmax()
        highest = f" The highest is {probability[top]:.2f}, in line {table.lines[top]}."
        highest *= bool(probability[top] >= 0.005)
        return f"No suspect rows: none has a probability above {SUSPECT}.{highest}"
    digits = _digits(y[~flagged] if not flagged.all() else y)
    rows = [
        (str(table.lines[i]), f"{y[i]:.12g}", f"{expected[i]:.{digits}g}", f"{probability[i]:.3f}")
        for i in np.argsort(-probability, kind="stable")[: flagged.sum()]
    ]
    title = f"Suspect rows: {flagged.sum():,} of {len(y):,}"
    listed = pd.DataFrame(rows, columns=["line", "value", "expected", "probability"])
    parts = [title, _printed(listed)]
    if not table.classes and (sharing := _shared_shift(y - expected, flagged)):
        parts.append(
            f"{sharing[0]} of them share a shift of about {sharing[1]:+.3g}. They may be a "
            "group that no column tells apart, or have one cause."
        )
    return "\n".join(parts)


def comparison(result: Comparison | None, rows: int) -> str:
    if result is None:
        return f"No comparison with other methods: it needs {FEWEST_ROWS} different rows."
    sample = f" on {result.rows:,} of the rows" if result.rows < rows else ""
    measure, scores = next(iter(result.scores.items()))
    table = pd.DataFrame(result.scores).map("{:.4g}".format).reset_index(names="")
    verdicts = [
        f"{name.capitalize()} does better on this file: its {measure} is "
        f"{1 - score / scores[OURS]:.1%} lower."
        for name, score in scores.items()
        if score < 0.9995 * scores[OURS]
    ]
    verdicts = verdicts or [f"No other method has a lower {measure} on this file."]
    title = f"{result.title}{sample}.{result.remark}"
    return "\n".join([title, _printed(table), *verdicts])


def shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.8g}"
    return str(value).removesuffix(" 00:00:00")


def _with_unit(name: str, unit: str) -> str:
    """The file shows every unit but that of a duration."""
    return f"{name} (in {unit})" if unit in DURATIONS else name


def _shared_shift(residual: Vector, flagged: np.ndarray) -> tuple[int, float] | None:
    """How many suspects are off by one amount, give or take the noise, and that amount."""
    noise = 1.5 * np.median(abs(residual[~flagged])) if not flagged.all() else 0.0
    off = np.sort(residual[flagged])
    reach = np.minimum(np.maximum(3 * noise, 0.05 * abs(off)), 0.3 * abs(off))
    first, last = np.searchsorted(off, off - reach), np.searchsorted(off, off + reach, "right")
    best = (last - first).argmax()
    group = off[first[best] : last[best]]
    enough = len(group) >= max(FEWEST_SHARING, 0.6 * len(off)) and group.any()
    return (len(group), float(group.mean())) if enough else None


def _digits(y: Vector) -> int:
    """Enough to show a hundredth of the spread, however large the offset."""
    spread = np.ptp(np.quantile(y, [0.1, 0.9])) or 1.0
    return int(np.clip(np.log10(abs(np.median(y)) / spread + 1), 0, 8)) + 4


def _printed(table: pd.DataFrame) -> str:
    widths = {name: max(len(name), *map(len, cells)) + 1 for name, cells in table.items()}
    return "\n".join(
        f" {row}".rstrip() for row in table.to_string(index=False, col_space=widths).split("\n")
    )
