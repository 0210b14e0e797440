"""Charts as inline SVG. Importing Matplotlib and drawing with it would take longer than many a fit."""

import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.report.chart import Chart, Mark
from bimarkov.report.markup import tag

WIDTH, HEIGHT = 400, 260
LEFT, RIGHT, TOP, BOTTOM = 62, 388, 8, 218
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class _Axis:
    """A map from values onto the pixels between two ends."""

    def __init__(self, values: Floats, log: bool, begin: float, end: float) -> None:
        self.log, self.begin, self.end = log, begin, end
        shown = self._scaled(values)
        shown = shown[np.isfinite(shown)]
        low, high = (float(shown.min()), float(shown.max())) if len(shown) else (0.0, 1.0)
        margin = max(0.03 * (high - low), (0.4 - high + low) / 2 if log else 1e-9 * abs(high)) or 1.0
        self.low, self.high = low - margin * (log or low != 0), high + margin

    def _scaled(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log10(values) if self.log else values

    def __call__(self, values: Floats) -> Floats:
        return self.begin + (self._scaled(values) - self.low) / (self.high - self.low) * (self.end - self.begin)

    def ticks(self) -> list[tuple[float, str]]:
        """Round values, and how each is written."""
        span = self.high - self.low
        if self.log:
            powers = range(math.floor(self.low), min(math.ceil(self.high) + 1, 308), math.ceil(span / 6))
            leads = (1,) if span > 2.5 else (1, 2, 5) if span > 0.8 else (1, 1.5, 2, 3, 5, 7)
            values = [lead * 10.0**power for power in powers for lead in leads]
            return [(value, _written(value, 2)) for value in values if 10**self.low <= value <= 10**self.high]
        unit = 10.0 ** math.floor(math.log10(span / 5))
        step = next(unit * lead for lead in (1, 2, 5, 10) if span / (unit * lead) <= 6)
        digits = 2 + math.ceil(math.log10(max(abs(self.low), abs(self.high)) / step))
        return [
            (k * step, _written(k * step, digits))
            for k in range(math.ceil(self.low / step), int(self.high // step) + 1)
        ]


def _written(value: float, digits: int) -> str:
    lead, power = f"{value:.{digits - 1}e}".split("e")
    if -4 < int(power) < 6:
        return f"{float(f'{lead}e{power}'):,.12g}".replace("-", "−")
    lead = lead.rstrip("0").rstrip(".").replace("-", "−")
    return f"{lead}×" * (lead != "1") + "10" + str(int(power)).translate(SUPERSCRIPTS)


def figure(chart: Chart) -> Element:
    """The chart with its title, legend and caption."""
    bases = [np.atleast_1d(mark.base) for mark in chart.marks if mark.kind == "area"]
    x = _Axis(np.concatenate([mark.x for mark in chart.marks]), chart.x_log, LEFT, RIGHT)
    heights = [
        *(mark.y for mark in chart.marks),
        *bases,
        np.array([-0.3, len(chart.ticks) - 0.7] if chart.ticks else []),
    ]
    y = _Axis(np.concatenate(heights), chart.y_log, BOTTOM, TOP)
    drawing = tag(
        "svg",
        *_frame(chart, x, y),
        *(_mark(mark, x, y) for mark in chart.marks),
        viewBox=f"0 0 {WIDTH} {HEIGHT}",
        role="img",
        aria_label=chart.title,
    )
    keys = (
        tag("span", tag("i", class_=mark.kind, style=f"background:{mark.colour};opacity:{mark.opacity}"), mark.label)
        for mark in chart.marks
        if mark.label
    )
    return tag(
        "figure", tag("h3", chart.title), tag("p", *keys, class_="legend"), drawing, tag("figcaption", chart.caption)
    )


def _frame(chart: Chart, x: _Axis, y: _Axis) -> Iterator[Element]:
    for value, text in x.ticks():
        place = float(x(np.array(value)))
        yield tag("path", d=f"M{place:.1f} {TOP}V{BOTTOM}", class_="grid")
        yield tag("text", text, x=min(place, WIDTH - 3.3 * len(text)), y=BOTTOM + 16, text_anchor="middle")
    for value, text in list(enumerate(chart.ticks)) or y.ticks():
        place = float(y(np.array(value)))
        yield tag("path", d=f"M{LEFT} {place:.1f}H{RIGHT}", class_="grid")
        yield tag("text", text, x=LEFT - 5, y=place + 4, text_anchor="end")
    yield tag("path", d=f"M{LEFT} {TOP}V{BOTTOM}H{RIGHT}", class_="axis")
    yield tag("text", chart.x_label, x=(LEFT + RIGHT) / 2, y=HEIGHT - 6, text_anchor="middle")
    yield tag("text", chart.y_label, transform=f"translate(11 {(TOP + BOTTOM) / 2}) rotate(-90)", text_anchor="middle")


def _mark(mark: Mark, x: _Axis, y: _Axis) -> Element:
    points = np.column_stack([x(mark.x), y(mark.y)])
    if mark.kind == "area":
        points = np.vstack([points, np.column_stack([x(mark.x), y(mark.base + 0 * mark.x)])[::-1]])
    shown = np.isfinite(points.sum(axis=1))
    joined = np.append(False, shown[:-1])[shown] & (mark.kind != "dots")
    end = "h0" * (mark.kind == "dots")  # a stroke of no length, whose round caps make the dot
    path = "".join(
        f"{'ML'[on]}{a:.1f} {b:.1f}{end}" for on, (a, b) in zip(joined.tolist(), points[shown].tolist(), strict=True)
    )
    paint = {"fill": mark.colour} if mark.kind == "area" else {"stroke": mark.colour, "fill": "none"}
    return tag("path", d=path, class_=mark.kind, opacity=mark.opacity, **paint)
