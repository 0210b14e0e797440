"""A plot as plain numbers and words, which Matplotlib and the page each draw in their own way."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from bimarkov.arrays import Floats

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6d31", "#777777")
DATA, MODEL, GREY = COLOURS[0], COLOURS[1], COLOURS[-1]


@dataclass(frozen=True)
class Mark:
    """A "line" or "dots" through (x, y), or an "area" from `base` up to y. One with no label stays off the legend."""

    kind: Literal["line", "dots", "area"]
    x: Floats
    y: Floats
    colour: str
    label: str = ""
    _: KW_ONLY
    base: Floats | float = 0.0
    opacity: float = 1.0


def bars(edges: Floats, heights: Floats) -> Mark:
    """A histogram of the data."""
    return Mark("area", np.repeat(edges, 2)[1:-1], np.repeat(heights, 2), DATA, "data", opacity=0.4)


@dataclass(frozen=True)
class Chart:
    """`caption` says how to read it. `ticks` names the whole values of y, where they stand for labels."""

    title: str
    x_label: str
    y_label: str
    marks: list[Mark]
    _: KW_ONLY
    caption: str = ""
    x_log: bool = False
    y_log: bool = False
    ticks: tuple[str, ...] = ()
