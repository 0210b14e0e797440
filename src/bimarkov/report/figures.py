"""Several charts as one picture."""

import os
from collections.abc import Sequence
from pathlib import Path

from bimarkov.io.atomic import replacing
from bimarkov.models import checks
from bimarkov.report.chart import Chart
from bimarkov.report.plots import draw

PANEL = 5.2, 3.8  # inches


def picture_format(path: str | os.PathLike[str]) -> str:
    """The format that a name promises."""
    return checks.choice(Path(path).suffix.lower(), "The picture's suffix", (".png", ".pdf", ".svg"))[1:]


def save_charts(charts: Sequence[Chart], path: str | os.PathLike[str]) -> None:
    """Draw the charts two in a row, and write them as PNG, PDF or SVG."""
    from matplotlib.figure import Figure

    form, columns, rows = picture_format(path), min(len(charts), 2), (len(charts) + 1) // 2
    figure = Figure((PANEL[0] * columns, PANEL[1] * rows), layout="constrained")
    for place, chart in enumerate(charts, 1):
        draw(chart, figure.add_subplot(rows, columns, place))
    with replacing(path) as draft:
        figure.savefig(draft, format=form, dpi=100)
