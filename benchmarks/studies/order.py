"""How often a default fit chooses the true size. Run as `python -m benchmarks.studies.order [RUNS [LONG_RUNS]]`."""

import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

import bimarkov as bm


def _switching(*chances: float, change: float) -> bm.DiscreteChain:
    """Two levels, which change at a pace that a slow regime sets."""
    regimes = np.array([[1 - change, change], [change, 1 - change]])
    parts = (np.kron([[1 - p, p], [p, 1 - p]], np.diag(np.eye(2)[k]) @ regimes) for k, p in enumerate(chances))
    return bm.DiscreteChain(sum(parts), phases=2)


def _in_series(chance: float) -> bm.DiscreteChain:
    return bm.DiscreteChain((1 - chance) * np.eye(4) + chance * np.roll(np.eye(4), 1, axis=1), phases=2)


STICKY = 0.85 * np.eye(3) + 0.05
TRUTHS = {
    "Poisson process": bm.MMPP([[0]], [2]),
    "MMPP, 2 phases": bm.MMPP([[-0.3, 0.3], [0.6, -0.6]], [1, 12]),
    "MMPP, 3 phases": bm.MMPP([[-0.1, 0.05, 0.05], [0.2, -0.4, 0.2], [1, 1, -2]], [1, 8, 60]),
    "MAP, 2 phases": bm.MAP([[-1.3, 0.1], [0.3, -12]], [[1, 0.2], [0.7, 11]]),
    "Phase-type law, 3 phases": bm.PhaseType([0.4, 0.3, 0.3], -np.diag([100, 8, 0.5])),
    "Continuous chain, 2 phases a level": bm.ContinuousChain(
        [[-1.2, 0.2, 1, 0], [0.5, -15.5, 0, 15], [2, 0, -2.3, 0.3], [0, 9, 0.6, -9.6]], phases=2
    ),
    "Gaussian HMM, 3 levels": bm.HiddenChain(bm.DiscreteChain(STICKY), bm.Gaussian([0, 3, 6], 1)),
    "Hidden chain, 2 levels of 2 phases": bm.HiddenChain(_in_series(0.3), bm.Gaussian([0, 4], 1)),
}
OBSERVATIONS = 3000
# The last phase of each gains two to four times what BIC asks, and so hardly shows in excerpts.
SUBTLE = {
    "Peaked dwells in much noise": (bm.HiddenChain(_in_series(0.15), bm.Gaussian([0, 0.53], 1)), 600_000),
    "Peaked dwells of 800 samples": (bm.HiddenChain(_in_series(1 / 400), bm.Gaussian([0, 1], 1)), 600_000),
    "Slow regimes": (bm.HiddenChain(_switching(0.088, 0.113, change=3e-4), bm.Gaussian([0, 2], 1)), 600_000),
    "MMPP, rates 1 and 1.1": (bm.MMPP([[-0.01, 0.01], [0.01, -0.01]], [1, 1.1]), 600_000),
    "MMPP, rates 1, 10.7 and 13": (
        bm.MMPP([[-0.3, 0.15, 0.15], [0.6, -0.7, 0.1], [0.6, 0.1, -0.7]], [1, 10.7, 13]),
        200_000,
    ),
}


def main(runs: int = 50, long_runs: int = 4) -> None:
    warnings.simplefilter("ignore", bm.ConvergenceWarning)
    print("| Truth | Observations | True size chosen | Other choices |\n|---|--:|--:|---|")
    for number, (name, truth) in enumerate(TRUTHS.items()):
        _row(name, truth, OBSERVATIONS, np.random.default_rng(number).spawn(runs))
    for name, (truth, length) in SUBTLE.items():
        _row(name, truth, length, range(long_runs), **{"levels": 2} if truth.family == "hidden" else {})


def _row(name: str, truth: bm.Model, length: int, seeds: Sequence[Any], **shape: int) -> None:
    fits = (bm.fit(truth.simulate(length, rng), truth.family, rng=rng, **shape) for rng in seeds)
    chosen = Counter(fit.model.phases for fit in fits)
    right = chosen.pop(truth.phases, 0)
    others = ", ".join(f"{list(phases)} in {count}" for phases, count in chosen.items())
    print(f"| {name} | {length:,} | {right} of {len(seeds)} | {others} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
