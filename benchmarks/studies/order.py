"""How often a default fit chooses the true size. Run as `python -m benchmarks.studies.order [RUNS]`."""

import sys
import warnings
from collections import Counter

import numpy as np

import bimarkov as bm

STICKY = 0.85 * np.eye(3) + 0.05
PEAKED = bm.DiscreteChain(0.7 * np.eye(4) + 0.3 * np.roll(np.eye(4), 1, axis=1), phases=2)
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
    "Hidden chain, 2 levels of 2 phases": bm.HiddenChain(PEAKED, bm.Gaussian([0, 4], 1)),
}
OBSERVATIONS = 3000


def main(runs: int = 50) -> None:
    warnings.simplefilter("ignore", bm.ConvergenceWarning)
    print("| Truth | True size chosen | Other choices |\n|---|--:|---|")
    for number, (name, truth) in enumerate(TRUTHS.items()):
        streams = np.random.default_rng(number).spawn(runs)
        chosen = Counter(
            bm.fit(truth.simulate(OBSERVATIONS, rng), truth.family, rng=rng).model.phases for rng in streams
        )
        right = chosen.pop(truth.phases, 0)
        others = ", ".join(f"{list(phases)} in {count}" for phases, count in chosen.items())
        print(f"| {name} | {right} of {runs} | {others} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
