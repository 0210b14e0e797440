"""Charts drawn by Matplotlib, which is imported only then."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bimarkov.io.atomic import replacing
from bimarkov.models import checks
from bimarkov.report.chart import Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANEL_WIDTH, PANEL_HEIGHT = 5.2, 3.8  # inches


def draw(chart: Chart, ax: Axes | None) -> Axes:
    """Draw a chart on these axes, or on a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    for mark in chart.marks:
        style: dict[str, Any] = {"color": mark.colour, "alpha": mark.opacity, "label": mark.label or None}
        if mark.kind == "area":
            ax.fill_between(mark.x, mark.base, mark.y, linewidth=0, **style).sticky_edges.y[:] = [0]
        else:
            ax.plot(mark.x, mark.y, "-" if mark.kind == "line" else ".", **style)
    if chart.x_log:
        from matplotlib.ticker import LogFormatter

        ax.set_xscale("log")
        ax.xaxis.set_minor_formatter(LogFormatter())  # the usual labels are too wide to stand side by side
    if chart.y_log:
        ax.set_yscale("log", nonpositive="mask")
    if chart.ticks:
        ax.set_yticks(range(len(chart.ticks)), chart.ticks, parse_math=False)
    ax.set(xlabel=chart.x_label, ylabel=chart.y_label)
    ax.set_title(chart.title, parse_math=False)  # a user's label may hold dollar signs
    for text in ax.legend(fontsize="small").get_texts():
        text.set_parse_math(False)
    return ax


def picture_format(path: str | os.PathLike[str]) -> str:
    """The format that a name promises."""
    return checks.choice(Path(path).suffix.lower(), "The picture's suffix", (".png", ".pdf", ".svg"))[1:]


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure as PNG, PDF or SVG."""
    with replacing(path) as draft:
        figure.savefig(draft, format=picture_format(path), dpi=100)


def save_charts(charts: Sequence[Chart], path: str | os.PathLike[str]) -> None:
    """The same for charts, which are drawn two in a row."""
    from matplotlib.figure import Figure

    columns, rows = min(len(charts), 2), (len(charts) + 1) // 2
    figure = Figure((PANEL_WIDTH * columns, PANEL_HEIGHT * rows), layout="constrained")
    for place, chart in enumerate(charts, 1):
        draw(chart, figure.add_subplot(rows, columns, place))
    save_figure(figure, path)
