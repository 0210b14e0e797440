"""The field's usual figures: histograms of log duration with a square-root ordinate (Sigworth and Sine), and traces."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bimarkov.analysis.bounds import grid_step
from bimarkov.applications.ion_channels import MechanismFit, Patch
from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.models.superposition import superpose
from bimarkov.report.chart import DATA, GREY, MODEL, Chart, Mark, bars
from bimarkov.report.figures import draw
from bimarkov.report.ion_channels import LEVELS, MS, patches_and_fit, title

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BINS_PER_DECADE, MOST_BINS, SAMPLES_SHOWN, MOST_PATCHES = 8, 80, 1500, 24


def _histogram(name: str, durations: Floats, low: float, high: float, laws: dict[str, Any]) -> Chart:
    """Each law is scaled to the count between `low` and `high`, where the record could show a duration."""
    least, most = low or durations[durations > 0].min(), min(high, durations.max() * 1.5)
    count = int(np.clip(BINS_PER_DECADE * np.log10(most / least), 4, MOST_BINS))
    edges = np.geomspace(least, most, count + 1)
    if step := grid_step(durations):  # edges between the samples, or the bins would show spikes
        edges = np.unique(np.ceil(edges / step - 1e-6) - 0.5) * step
    width, times = np.log(most / least) / count, np.geomspace(max(edges[0], low), edges[-1], 300)
    counts = np.histogram(durations, edges)[0] * width / np.diff(np.log(edges))
    marks = [bars(edges * MS, counts)]
    for label, law in laws.items():
        expected = len(durations) * width * times * law.pdf(times) / (law.sf(low) - law.sf(high))
        marks.append(Mark("line", times * MS, expected, MODEL if label == "fitted" else GREY, label))
    return Chart(name, "duration (ms)", "count in a bin", marks, x_log=True)


def _of_periods(patch: Patch, result: MechanismFit | None) -> Iterator[Chart]:
    dead_time, kinetics = patch.periods[0].dead_time, result.kinetics(patch.concentration) if result else None
    chain = kinetics and superpose(kinetics.chain, patch.channels)
    for name, level in LEVELS.items():
        laws: dict[str, Any] = {"fitted": chain.dwell(level)} if chain else {}
        if chain and dead_time and patch.channels == 1:
            laws = {"fitted": chain.apparent_dwell(level, dead_time), "with none missed": laws["fitted"]}
        high = (name == "shut" and patch.critical_time) or np.inf
        heading = f"{name} periods of one channel" if level and patch.channels > 1 else f"{name} periods"
        if (durations := patch.durations(level)).any():
            yield _histogram(heading, durations, dead_time, high, laws)
    if patch.critical_time and patch.ends == "chs":
        laws = {"with none missed": kinetics.bursts().length} if kinetics else {}
        yield _histogram("burst lengths", patch.group_lengths, dead_time, np.inf, laws)


def _of_current(patch: Patch) -> Iterator[Chart]:
    ideal, samples = patch.idealisation, np.concatenate(patch.sweeps).ravel()
    first = max(int(np.argmax(ideal.levels[0] != ideal.levels[0][0])) - SAMPLES_SHOWN // 10, 0)
    shown = np.arange(len(ideal.levels[0]))[first : first + SAMPLES_SHOWN]
    times = shown * ideal.dt * MS
    path = Mark("line", times, ideal.currents[ideal.levels[0][shown]], MODEL, "idealised")
    yield Chart(
        "current", "time (ms)", "current", [Mark("line", times, samples[shown], DATA, "data", opacity=0.5), path]
    )
    counts, edges = np.histogram(samples[np.isfinite(samples)], MOST_BINS)
    x = np.linspace(edges[0], edges[-1], 300)
    weights = np.bincount(np.concatenate(ideal.levels), minlength=len(ideal.noise)) / ideal.noise / np.sqrt(2 * np.pi)
    expected = np.exp(-0.5 * ((x[:, None] - ideal.currents) / ideal.noise) ** 2) @ weights * (edges[1] - edges[0])
    yield Chart(
        "all points", "current", "count in a bin", [bars(edges, counts), Mark("line", x, expected, MODEL, "levels")]
    )


def figure(subject: MechanismFit | Patch | Sequence[Patch]) -> Figure:
    """For each patch, a row of histograms with any fitted densities, after a row for its raw current."""
    from matplotlib.figure import Figure

    patches, result = patches_and_fit(subject)
    check_patch_count(len(patches))
    rows = []
    for patch in patches:
        rows += [(patch, list(_of_current(patch)))] if patch.has_current else []
        rows += [(patch, list(_of_periods(patch, result)))]
    page = Figure(figsize=(11, 3.1 * len(rows)), layout="constrained")
    for (patch, charts), row in zip(rows, page.subfigures(len(rows), squeeze=False).flat, strict=True):
        row.suptitle(title(patch), fontweight="bold", parse_math=False)
        for place, chart in enumerate(charts, 1):
            axes = draw(chart, row.add_subplot(1, len(charts), place))
            axes.legend(loc="upper right", fontsize="small", frameon=False, ncols=1 + (chart.y_label == "current"))
            axes.margins(y=0.15)
            if chart.y_label.startswith("count"):
                top = 2 * float(chart.marks[0].y.max())
                axes.set_yscale("function", functions=(lambda y: np.sqrt(np.abs(y)), np.square))
                ticks = np.unique([float(f"{top * k:.1g}") for k in (0, 0.02, 0.1, 0.3, 0.7)]).round()
                axes.set(ylim=(0, top), yticks=ticks)
    return page


def check_patch_count(count: int) -> None:
    if count > MOST_PATCHES:
        raise InputError(f"There are {count} patches, but a figure holds {MOST_PATCHES}. Draw fewer.")
