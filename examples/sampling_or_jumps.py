"""Estimate a generator from the jump times, and by sampling the same record and embedding the fitted matrix.

Section 8.3 of the monograph argues for the first. The chain has two shut states in series and one open state.
"""

import sys

import numpy as np

import bimarkov as bm

G = np.array([[-0.5, 0.5, 0], [1, -3, 2], [0, 4, -4]])
TRUTH = bm.ContinuousChain(G, phases=[2, 1])
DWELLS = 5000


def error(generator: np.ndarray) -> float:
    """The mean relative error of the four rates."""
    return float(np.abs(generator[G > 0] / G[G > 0] - 1).mean())


def sampled(dwells: bm.Dwells, dt: float) -> np.ndarray:
    ends = np.cumsum(dwells.durations)
    return dwells.levels[np.searchsorted(ends, np.arange(0, ends[-1], dt))]


def main(runs: int = 20) -> None:
    records = [TRUTH.simulate(DWELLS, rng=seed) for seed in range(runs)]
    print(f"Median error of the rates over {runs} records of {DWELLS:,} dwells, each fit starting from the truth")
    print(f"  from the jump times   {np.median([error(bm.fit(each, TRUTH).model.G) for each in records]):6.1%}")
    for dt in (0.02, 0.1, 0.5):
        start = bm.DiscreteChain(TRUTH.transition(dt), phases=[2, 1])
        found = [bm.embed(bm.fit(sampled(each, dt), start).model.H, dt) for each in records]
        median, missing = np.median([error(each.nearest) for each in found]), sum(not each.exists for each in found)
        print(f"  sampled every {dt:<7} {median:6.1%}   {missing} of the fitted matrices have no generator")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
