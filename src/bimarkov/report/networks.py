"""Loss, delay and traffic in words and charts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bimarkov.applications.networks import DelayModel, LossModel, Probes, Profile
from bimarkov.arrays import Floats
from bimarkov.data.dwells import Dwells
from bimarkov.report.chart import COLOURS, DATA, GREY, MODEL, Chart, Mark
from bimarkov.report.tables import number, numbers, share, shares, table
from bimarkov.report.text import mean_stays
from bimarkov.words import counted

MS, PROBES_SHOWN = 1000, 600


def describe_loss(loss: LossModel, emulated: LossModel) -> str:
    """`emulated` is the model of at most two states that goes to netem."""
    bursts, count = loss.bursts, len(loss.chances)
    states = {
        "state": numbers(range(count)),
        "share": shares(loss.model.stationary),
        "loss": shares(loss.chances.round(8)),
        "mean stay, packets": mean_stays(loss.model),
    }
    lines = [
        f"Loss: {share(loss.rate)} of packets in the long run, with {counted(count, 'state')}",
        table(states),
        f"Bursts lose {number(bursts.mean())} packets on average, and 99% lose at most {bursts.ppf(0.99):,.0f}.",
        f"Between them {number(loss.runs.mean())} are delivered on average.",
        f"netem {emulated.netem()}",
    ]
    return "\n".join(lines)


def describe_delay(delay: DelayModel, probes: Probes, horizons: Floats) -> str:
    law = delay.model.stationary
    names = [*(f"≤ {edge:.4g}" for edge in delay.edges), "longer", "lost"]
    states = {"state": numbers(range(len(law))), "share": shares(law), "mean stay, s": mean_stays(delay.model)}
    bands = {name: shares(column) for name, column in zip(names, delay.bands.round(4).T, strict=True)}
    ahead = {
        "seconds ahead": [*numbers(horizons), "long run"],
        "chance": shares([*delay.congestion_ahead(probes, horizons), law @ delay.congestion]),
    }
    return (
        f"Delay in ms, with {counted(len(law), 'state')}\n{table(states | bands)}\n\n"
        f"Congestion, which is loss or a delay over {delay.above:.4g} ms\n{table(ahead)}"
    )


def probe_charts(probes: Probes, loss: LossModel | None, delay: DelayModel | None) -> list[Chart]:
    times, delays, lost = probes.times[-PROBES_SHOWN:], probes.delays[-PROBES_SHOWN:], probes.lost[-PROBES_SHOWN:]
    top = np.full(lost.sum(), 1.05 * np.nanmax(delays, initial=1))
    marks = [Mark("dots", times, delays, DATA, "reply"), Mark("dots", times[lost], top, MODEL, "lost")]
    charts = [Chart("The last probes", "time, s", "delay, ms", marks)]
    if delay:
        seconds = probes.times[-1] / len(probes) * np.geomspace(0.1, 1000, 60)
        usual = 0 * seconds + delay.model.stationary @ delay.congestion
        marks = [
            Mark("line", seconds, delay.congestion_ahead(probes, seconds), MODEL, "after the last probe"),
            Mark("line", seconds, usual, GREY, "long run"),
        ]
        charts.append(Chart(f"Loss, or delay over {delay.above:.4g} ms", "seconds ahead", "chance", marks, x_log=True))
    if loss:
        runs = Dwells.merged(probes.lost.astype(np.int64), np.ones(len(probes)))
        for level, title, law, chance in (
            (1, "Lost", loss.bursts, loss.rate),
            (0, "Delivered", loss.runs, 1 - loss.rate),
        ):
            lengths, counts = np.unique(runs.durations[runs.levels == level], return_counts=True)
            seen = np.cumsum(counts[::-1])[::-1] / counts.sum()
            independent = chance ** (lengths - 1)
            independent[independent <= seen[-1] / 100] = np.nan
            marks = [
                Mark("dots", lengths, seen, DATA, "data"),
                Mark("line", lengths, law.sf(lengths - 1), MODEL, "model"),
                Mark("line", lengths, independent, GREY, "independent loss"),
            ]
            charts.append(Chart(f"{title} in a row", "packets", "share at least so long", marks, y_log=True))
    return charts


def describe_traffic(profiles: Mapping[str, Profile]) -> str:
    """A row for each figure, and a column for each kind of traffic."""
    rows = {name: _figures(profile) for name, profile in profiles.items()}
    return table({"": list(rows["trace"])} | {name: numbers(each.values()) for name, each in rows.items()}, None)


def _figures(each: Profile) -> dict[str, Any]:
    figures = {"packets a second": each.rate, "variance / mean² of gaps": each.variation}
    for window, value in zip(each.windows, each.dispersion, strict=True):
        if np.log10(window).round(9).is_integer():
            figures[f"variance / mean of packets in {window:g} s"] = value
    for at in np.unique(np.abs(each.lags - np.array([[1], [10], [100]])).argmin(axis=1)):
        figures[f"correlation of gaps at lag {each.lags[at]}"] = round(float(each.correlations[at]), 3)
    for title, delays in (("mean", each.mean_delays), ("99th percentile", each.tail_delays)):
        figures |= {
            f"{title} wait at {load:.0%} load, ms": MS * wait for load, wait in zip(each.loads, delays, strict=True)
        }
    return figures


def traffic_charts(profiles: Mapping[str, Profile]) -> list[Chart]:
    def marks(x: str, y: str, scale: float = 1.0) -> list[Mark]:
        return [
            Mark("dots" if name == "trace" else "line", getattr(each, x), scale * getattr(each, y), colour, name)
            for (name, each), colour in zip(profiles.items(), COLOURS, strict=False)
        ]

    return [
        Chart(
            "Packets in a window",
            "window, s",
            "variance / mean",
            marks("windows", "dispersion"),
            x_log=True,
            y_log=True,
        ),
        Chart("Autocorrelation of gaps", "lag", "correlation", marks("lags", "correlations"), x_log=True),
        Chart("Mean wait in a queue", "load", "ms", marks("loads", "mean_delays", MS), y_log=True),
        Chart("99th percentile of the wait", "load", "ms", marks("loads", "tail_delays", MS), y_log=True),
    ]
