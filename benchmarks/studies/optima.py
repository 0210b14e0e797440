"""How often a default fit reaches the best log-likelihood known for a real data set.

Run `python -m benchmarks.studies.optima [WORD]`. With a word, only the rows whose data or family contain it are run.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

import bimarkov as bm
from benchmarks.harness import data_file


class Target(NamedTuple):
    """A fit, the log-likelihood that it must reach, and for how many of the seeds."""

    data: str
    family: str
    shape: dict[str, Any]
    least: float
    seeds: int
    wanted: int


def _column(name: str) -> np.ndarray:
    return np.loadtxt(data_file(name), delimiter=",", skiprows=1, usecols=-1)


def _first_counts() -> bm.Counts:
    gaps = _column("events/bellcore-1000.csv")
    return bm.Arrivals(gaps, tail=2.7 - gaps.sum()).counts(0.01)


DATA: dict[str, Callable[[], object]] = {
    "Bellcore, whole": cache(lambda: bm.Arrivals(np.loadtxt(data_file("events/bellcore-gaps.txt.gz")))),
    "Bellcore, 1,000 gaps": lambda: bm.Arrivals(_column("events/bellcore-1000.csv")),
    "Bellcore, 270 counts": _first_counts,
    "earthquakes": lambda: _column("series/earthquakes.csv"),
    "fetal lamb": lambda: _column("series/fetal_lamb.csv"),
}
FREE_START = 3  # the values for the whole trace were reached with a free initial law, which is worth at most this
ROUNDING = 1e-3
TARGETS = [
    Target("Bellcore, whole", "mmpp", {"phases": 2}, 4_882_249.75 - FREE_START, 3, 3),
    Target("Bellcore, whole", "mmpp", {"phases": 4}, 4_909_675 - FREE_START, 3, 3),
    Target("Bellcore, 1,000 gaps", "mmpp", {"phases": 5}, 5060.7, 10, 9),
    Target("Bellcore, 1,000 gaps", "map", {"phases": 5}, 5140.1, 10, 9),
    Target("Bellcore, 270 counts", "mmpp", {"phases": 5}, -547.992 - ROUNDING, 10, 9),
    Target("Bellcore, 270 counts", "map", {"phases": 5}, -542.893 - ROUNDING, 10, 9),
    *(
        Target("earthquakes", "hidden", {"levels": levels, "channel": "poisson"}, best - ROUNDING, 20, 19)
        for levels, best in [(2, -342.3183), (3, -329.4603), (4, -327.8316)]
    ),
    Target("fetal lamb", "hidden", {"levels": 2, "channel": "poisson"}, -177.5188 - ROUNDING, 20, 19),
]


def main(word: str = "") -> int:
    """Print a row for each target. The status is 1 if any was missed."""
    print("| Data | Model | Target | Seeds that reach it | Worst | Best |\n|---|---|--:|--:|--:|--:|")
    missed = False
    for name, family, shape, least, seeds, wanted in TARGETS:
        if word in f"{name} {family}":
            data = DATA[name]()
            heights = np.array([bm.fit(data, family, rng=seed, **shape).log_likelihood for seed in range(seeds)])
            reached = int((heights >= least).sum())
            missed |= reached < wanted
            model = f"{family}({shape.get('phases') or shape['levels']})"
            figures = f"{least:,.3f} | {reached} of {seeds} | {heights.min():,.3f} | {heights.max():,.3f}"
            print(f"| {name} | {model} | {figures} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
