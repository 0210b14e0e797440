"""The diagnostic charts."""

from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from bimarkov.analysis.comparison import Comparison
from bimarkov.analysis.memory import Curves
from bimarkov.arrays import Floats
from bimarkov.data.dwells import Dwells
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.stepped import SteppedModel
from bimarkov.report.chart import COLOURS, DATA, GREY, MODEL, Chart, Mark, bars
from bimarkov.report.text import state_heading, state_names
from bimarkov.words import shortened

QUANTILES, SHOWN, STRETCHES, MOST_TICKS = 150, 300, 60, 12


def residuals(comparison: Comparison, part: str | None = None) -> Chart:
    parts = comparison.residuals.parts
    part = next(iter(parts)) if part is None else checks.choice(part, "part", parts)
    values = np.sort(parts[part][~np.isnan(parts[part])])
    if not (n := len(values)):
        raise InputError(f"The records have no {part}. Give some that are not missing.")
    reach = ndtri(0.5 / n)
    ranks = np.unique((ndtr(np.linspace(reach, -reach, QUANTILES)) * n).astype(np.int64))
    x, (low, high) = ndtri((ranks + 0.5) / n), ndtri(betaincinv(ranks + 1, n - ranks, [[0.025], [0.975]]))
    marks = [
        Mark("area", x, high, MODEL, "95% band", base=low, opacity=0.2),
        Mark("line", x, x, MODEL, "model"),
        Mark("dots", x, ndtri(values[ranks]), DATA, "data"),
    ]
    caption = "How surprising each observation was, given those before it. Under a true model the dots follow the line."
    return Chart(
        f"Residuals of {'the ' * (not part[-1].isdigit())}{part}",
        "normal quantile",
        "residual, as a normal score",
        marks,
        caption=caption,
    )


def _stays_name(comparison: Comparison, level: Any) -> str:
    if comparison.has_events or (comparison.has_durations and len(comparison.model.phases) == 1):
        return "gaps" if comparison.has_events else "durations"
    return f"{'decoded ' * isinstance(comparison.model, HiddenChain)}dwells in level {shortened(level)}"


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def _bars_and_line(edges: Floats, middles: Floats, data: Floats, model: Floats) -> list[Mark]:
    return [bars(edges, data), Mark("line", middles, model, MODEL, "model")]


def dwells(comparison: Comparison, level: Any = None) -> Chart:
    level = comparison.level_or_busiest(level)
    edges, data, model = comparison.dwells(level)
    decades, roots = np.diff(np.log10(edges)), np.sqrt(edges)
    marks = _bars_and_line(edges, roots[1:] * roots[:-1], data / decades, model / decades)
    caption = "On a log axis, each exponential component is a hump that peaks at its mean."
    if isinstance(comparison.model, HiddenChain):
        caption = "Decoding misses short dwells, so the line is what it finds in records simulated from the model."
    unit = "length in samples" if isinstance(comparison.model, SteppedModel) else "length"
    return Chart(
        _capitalised(_stays_name(comparison, level)), unit, "share per decade", marks, caption=caption, x_log=True
    )


def _value_name(comparison: Comparison) -> str:
    if comparison.has_durations:
        return "gap" if comparison.has_events else "dwell" if isinstance(comparison.records[0], Dwells) else "duration"
    if comparison.common_symbol is not None:
        return "symbol"
    return "count" if comparison.has_counts else "sample" if len(comparison.residuals.parts) == 1 else "first component"


def values(comparison: Comparison) -> Chart:
    edges, data, model = comparison.histogram()
    name, marks = _value_name(comparison), _bars_and_line(edges, (edges[1:] + edges[:-1]) / 2, data, model)
    caption = "The line is from records simulated from the model."
    return Chart(f"{name.capitalize()}s", name + ", by position" * (name == "symbol"), "share", marks, caption=caption)


def _signal_name(comparison: Comparison, level: Any) -> str:
    if comparison.has_durations:
        return _stays_name(comparison, level)
    if comparison.common_symbol is not None:
        return f"showing {shortened(comparison.model.channel.symbols[comparison.common_symbol])}"
    return f"{_value_name(comparison)}s"


def _curves(curves: Curves, relative: bool = False) -> list[Mark]:
    x, data, model, error = curves
    low, high = (model * np.exp(reach) if relative else model + reach for reach in (-2 * error, 2 * error))
    band = Mark("area", x, high, MODEL, "rough 95% band", base=low, opacity=0.2)
    return [band, Mark("line", x, model, MODEL, "model"), Mark("dots", x, data, DATA, "data")]


def autocorrelation(comparison: Comparison, level: Any = None) -> Chart:
    level = comparison.level_or_busiest(level) if comparison.has_durations else None
    curves = comparison.autocorrelation(level)
    marks = [Mark("line", curves.x, 0 * curves.x, GREY, opacity=0.4), *_curves(curves)]
    caption = "Dots that stay above the band show memory that the model lacks."
    title = f"Autocorrelation of {_signal_name(comparison, level)}"
    return Chart(title, "lag", "correlation", marks, caption=caption, x_log=True)


def dispersion(comparison: Comparison, level: Any = None) -> Chart:
    level = comparison.level_or_busiest(level) if comparison.has_durations else None
    marks = _curves(comparison.dispersion(level), relative=True)
    x_label = "window, in time" if comparison.has_events else "number summed"
    if comparison.has_counts:
        title, y_label = "Index of dispersion", "variance / mean"
        caption = "The variance of the count in a window over its mean. A Poisson process stays at 1."
    else:
        title, y_label = f"Dispersion of {_signal_name(comparison, level)}", "variance ratio"
        caption = "The variance of a sum over what it would be for independent terms."
    return Chart(title, x_label, y_label, marks, caption=caption, x_log=True, y_log=True)


def _groups(comparison: Comparison) -> tuple[list[str], Any]:
    """A name for each colour, and each observation's colour. The rarest states share the last."""
    model, states = comparison.model, np.concatenate(comparison.own.states)
    hidden = isinstance(model, HiddenChain)
    noun = "level" if hidden else state_heading(model).replace("level:phase", "state")
    names = [f"{noun} {shortened(name)}" for name in (model.labels if hidden else state_names(model))]
    if len(names) <= len(COLOURS):
        return names, states
    kept = np.sort(np.argsort(-np.bincount(states[states >= 0], minlength=len(names)))[: len(COLOURS) - 1])
    colours = np.append(np.full(len(names), len(kept)), -1)
    colours[kept] = np.arange(len(kept))
    return [*(names[state] for state in kept), "others"], colours[states]


def decoded(comparison: Comparison, start: int = 0, stop: int | None = None) -> Chart:
    (names, groups), y = _groups(comparison), np.concatenate(comparison.own.values)
    start = checks.whole_number(start, "start", 0, max(len(y) - 1, 0))
    stop = min(start + SHOWN if stop is None else checks.whole_number(stop, "stop", start + 1), len(y))
    x, y, groups = np.arange(start, stop, dtype=np.float64), y[start:stop], groups[start:stop]
    marks = [Mark("line", x, y, GREY, opacity=0.25)]
    marks += [Mark("dots", x[groups == k], y[groups == k], COLOURS[k], name) for k, name in enumerate(names)]
    symbols = () if comparison.common_symbol is None else comparison.model.channel.symbols
    ticks = tuple(shortened(symbol, 7) for symbol in symbols) if len(symbols) <= MOST_TICKS else ()
    caption = f"Observations {start:,} to {stop - 1:,}, each in the colour of its likeliest state given all the data."
    logarithmic = comparison.has_durations and bool(np.any(y > 0))
    return Chart(
        "The decoded record",
        "observation",
        _value_name(comparison),
        marks,
        caption=caption,
        y_log=logarithmic,
        ticks=ticks,
    )


def shares(comparison: Comparison) -> Chart:
    names, groups = _groups(comparison)
    edges = np.unique(np.linspace(0, len(groups), STRETCHES + 1).round().astype(np.int64))
    counts = np.array([np.add.reduceat(groups == k, edges[:-1], dtype=np.int64) for k in range(len(names))])
    tops = np.repeat(np.cumsum(np.pad(counts / np.maximum(counts.sum(axis=0), 1), ((1, 0), (0, 0))), axis=0), 2, axis=1)
    x = np.repeat(1.0 * edges, 2)[1:-1]
    marks = [Mark("area", x, tops[k + 1], COLOURS[k], name, base=tops[k], opacity=0.85) for k, name in enumerate(names)]
    caption = "The share of observations decoded to each state. A trend, or one long block, suggests drift."
    return Chart("Across the record", "observation", "share", marks, caption=caption)
