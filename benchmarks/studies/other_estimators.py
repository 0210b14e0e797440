"""The other estimators, alone and as starts: `python -m benchmarks.studies.other_estimators [RUNS]`.

Each run draws a two-phase MMPP and 5,000 events from it. A shortfall is in log-likelihood, from the best fit found.
"""

import sys
import warnings

import numpy as np

import bimarkov as bm

EVENTS, STRETCH, NOTICEABLE = 5000, 100, 0.1


def main(runs: int = 100) -> None:
    warnings.simplefilter("ignore", bm.ConvergenceWarning)
    rng, found = np.random.default_rng(0), []
    for seed in range(runs):
        up, down, high = 10 ** rng.uniform([-2.5, -2.5, 0.3], [0, 0, 2])
        data = bm.MMPP([[-up, up], [down, -down]], [1, high]).simulate(EVENTS, rng)
        moments = bm.match_moments(data)
        models = {
            "fit": bm.fit(data, "mmpp", phases=2, rng=seed).model,
            "moments": moments,
            "alternation": bm.fit_alternating(data, moments).model,
            "split time": bm.fit_split_time(data, "mmpp", STRETCH * data.gaps.mean(), phases=2).model,
        }
        alone = np.array([model.log_likelihood(data) for model in models.values()])
        onward = np.array([bm.fit(data, model).log_likelihood for model in models.values()])
        found.append(onward.max() - [alone, onward])
    alone, onward = np.array(found).transpose(1, 2, 0)
    print("| Estimator | Median shortfall | Runs in which a fit from it misses the best |\n|---|--:|--:|")
    for name, own, after in zip(models, alone, onward, strict=True):
        print(f"| {name} | {np.median(own):.2f} | {(after > NOTICEABLE).sum()} of {runs} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
