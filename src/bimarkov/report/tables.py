"""Aligned tables in plain text."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.words import counted

MOST_ROWS = 40
WIDEST_MATRIX = 10  # columns; a wider one becomes a list of its largest entries
LISTED_ENTRIES = 20
NEGLIGIBLE = 1e-12  # EM brings a move that was never seen ever nearer to zero, but not to it


class TitledTable(NamedTuple):
    """Columns of text under their names, and a note that may be empty."""

    title: str
    columns: dict[str, list[str]]
    note: str = ""


def pruned(values: Floats, scale: float) -> Floats:
    """The values, with zero for those that are negligible beside `scale`."""
    return np.where(np.abs(values) > NEGLIGIBLE * scale, values, 0.0)


def number(value: float) -> str:
    """Four significant digits, or all those before the point for thousands and millions."""
    if math.isinf(value):
        return "for ever"
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e9 else f"{value + 0.0:.4g}"


def numbers(values: Iterable[float]) -> list[str]:
    return [number(value) for value in values]


def share(value: float) -> str:
    """A percentage, with enough digits that only a negligible one shows as zero."""
    return f"{100 * value:.1f}%" if value >= 0.01 else "0%" if value < NEGLIGIBLE else f"{100 * value:.2g}%"


def shares(values: Iterable[float]) -> list[str]:
    return [share(value) for value in values]


def table(columns: Mapping[str, Sequence[str]], most: int | None = MOST_ROWS) -> str:
    """Columns under their names, aligned to the right and cut short after `most` rows."""
    cells = [[name, *column[:most]] for name, column in columns.items()]
    widths = [max(map(len, column)) for column in cells]
    lines = ["  " + "  ".join(map(str.rjust, row, widths)).rstrip() for row in zip(*cells, strict=True)]
    left_out = max(map(len, columns.values())) - (len(lines) - 1)
    return "\n".join(lines + [f"  and {counted(left_out, 'more row')}"] * (left_out > 0))


def matrix(title: str, values: Floats, names: Sequence[str]) -> str:
    """Rates or probabilities from each state to each, with a dot for zero. Empty if all are zero."""
    count = np.count_nonzero(values)
    if not count:
        return ""
    if len(names) <= WIDEST_MATRIX:
        columns = {
            f"to {name}": [number(value) if value else "." for value in column]
            for name, column in zip(names, values.T, strict=True)
        }
        return f"{title}\n{table({'from': names, **columns})}"
    largest = np.argsort(-np.abs(values), axis=None, kind="stable")[: min(count, LISTED_ENTRIES)]
    sources, targets = np.unravel_index(np.sort(largest), values.shape)
    columns = {"from": [names[i] for i in sources], "to": [names[j] for j in targets]}
    note = f": the largest {len(largest)} of {count:,}" if count > len(largest) else ""
    return f"{title}{note}\n{table(columns | {'value': numbers(values[sources, targets])})}"


def arrays(title: str, named: Mapping[str, Floats]) -> str:
    """Every entry of some arrays, a row each, under the name by which Python would index it."""
    entries = [(name, *entry) for name, values in named.items() for entry in np.ndenumerate(values)]
    names = [f"{name}{list(index) or ''}" for name, index, _ in entries]
    return f"{title}\n{table({'entry': names, 'value': [f'{value + 0.0:.6g}' for *_, value in entries]}, most=None)}"
