"""Simulate bursty traffic, fit it through the command, and compare the fitted model with the truth.

Usage: python examples/demo.py [FOLDER]. The files go to the folder, which is demo-output by default.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import bimarkov as bm
from bimarkov.io import load
from bimarkov.report.tables import numbers, shares, table

# Requests a second: long lulls, busy spells, and short bursts that come mostly out of those spells.
TRUTH = bm.MMPP([[-0.1, 0.09, 0.01], [0.15, -0.3, 0.15], [0.2, 0.8, -1.0]], rates=[2, 20, 150])
EVENTS, SECONDS_SHOWN = 100_000, 120


def run(*arguments: str | Path) -> None:
    """Show a command, and run it."""
    words = list(map(str, arguments))
    print(f"\n$ bimarkov {shlex.join(words)}", flush=True)
    subprocess.run([sys.executable, "-m", "bimarkov", *words], check=True)


def comparison(fitted: bm.MMPP) -> str:
    """Each fitted quantity beside the true one."""
    columns = {"phase": ["0", "1", "2"]}
    for name, cells in {
        "rate": lambda model: numbers(model.rates),
        "stay": lambda model: numbers(-1 / model.Q.diagonal()),
        "share": lambda model: shares(model.stationary),
    }.items():
        columns |= {f"true {name}": cells(TRUTH), f"fitted {name}": cells(fitted)}
    return table(columns)


def plot(fitted: bm.MMPP, arrivals: bm.Arrivals, phases: np.ndarray) -> Figure:
    """The traffic, the hidden rate as the fitted model sees it, and the law of the gaps."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    axes = figure.subplot_mosaic([["traffic", "gaps"], ["rate", "gaps"]], width_ratios=[2, 1])
    times = np.cumsum(arrivals.gaps)
    shown = times < SECONDS_SHOWN

    axes["traffic"].hist(times[shown], np.arange(0, SECONDS_SHOWN + 0.5, 0.5), color="0.4")
    axes["traffic"].set(title="What is seen", ylabel="requests per half second", xlim=(0, SECONDS_SHOWN))

    inferred = fitted.smooth(arrivals) @ fitted.rates
    axes["rate"].step(times[shown], TRUTH.rates[phases[shown]], color="0.75", linewidth=3, label="true")
    axes["rate"].step(times[shown], inferred[shown], color="C0", linewidth=1, label="inferred")
    axes["rate"].set(title="The hidden rate at each request", xlabel="seconds", ylabel="requests a second")
    axes["rate"].set(yscale="log", xlim=(0, SECONDS_SHOWN), ylim=(1, 600))
    axes["rate"].legend(ncols=2, loc="upper right", frameon=False)

    gaps = np.geomspace(1e-3, arrivals.gaps.max(), 60, endpoint=False)
    observed = 1 - np.searchsorted(np.sort(arrivals.gaps), gaps) / len(arrivals)
    axes["gaps"].loglog(gaps, observed, "o", color="0.6", markersize=4, label="data")
    axes["gaps"].loglog(gaps, fitted.dwell().sf(gaps), color="C0", label="fitted MMPP")
    axes["gaps"].loglog(gaps, np.exp(-gaps / arrivals.gaps.mean()), "--", color="C1", label="Poisson process")
    axes["gaps"].set(title="Gaps", xlabel="seconds", ylabel="share of gaps that are longer", ylim=(1e-5, 1.5))
    axes["gaps"].legend(loc="lower left", frameon=False)
    return figure


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    truth, traffic, phases, model, picture = (
        folder / name for name in ("truth.json", "traffic.csv", "phases.csv", "fitted.json", "demo.png")
    )
    TRUTH.save(truth)
    run("simulate", truth, "-n", str(EVENTS), "--seed", "1", "-o", traffic, "--states", phases)
    run("fit", traffic, "--model", "mmpp", "--phases", "3", "-o", model)

    fitted = load(model)
    print(f"\nThe fit beside the truth\n{comparison(fitted)}", flush=True)
    plot(fitted, bm.read(traffic), bm.read(phases, "series").astype(int)).savefig(picture, dpi=110)
    print(f"\nSaved a plot as {picture}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else os.path.relpath(Path(__file__).parents[1] / "demo-output")))
