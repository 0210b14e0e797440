"""How often 95% intervals cover the truth. Run as `python -m benchmarks.studies.coverage [RUNS]`."""

import sys
from collections import Counter

import numpy as np

import bimarkov as bm
from bimarkov.data.checks import entry_name
from bimarkov.fitting.constrained.space import arrays_of
from bimarkov.fitting.uncertainty.quantities import quantities

MMPP = bm.MMPP([[-0.3, 0.3], [0.6, -0.6]], [1, 12])
HMM = bm.HiddenChain(bm.DiscreteChain([[0.9, 0.1], [0.2, 0.8]]), bm.Gaussian([0, 2.5], [1, 0.5]))
RATES = {"on": 2e7, "off": 300, "opening": 900, "closing": 200, "leak": 5, "seal": 2000, "on_open": 1e8}
RATES["off_open"] = 200 * 300 * 5 * 1e8 / (2e7 * 900 * 2000)  # so that the cycle is reversible
CONDITIONS = [{"concentration": 2e-6}, {"concentration": 5e-5}]


def receptor(on, off, opening, closing, leak, seal, on_open, off_open, concentration):
    """A channel that opens with or without its ligand, and binds it whether shut or open."""
    rates = np.array(
        [
            [0, on * concentration, leak, 0],
            [off, 0, 0, opening],
            [seal, 0, 0, on_open * concentration],
            [0, closing, off_open, 0],
        ]
    )
    return bm.ContinuousChain(rates - np.diag(rates.sum(axis=1)), phases=2)


def true_values(model: bm.Model) -> dict[str, float]:
    entries = {entry_name(name, at): x for name, array in arrays_of(model).items() for at, x in np.ndenumerate(array)}
    return entries | {name: each.value for name, each in quantities(model).items()}


def mmpp(rng: np.random.Generator) -> tuple[list[bm.Estimate], dict[str, float]]:
    fit = bm.fit(MMPP.simulate(3000, rng), "mmpp", phases=2, rng=rng)
    return fit.estimates() + fit.quantities(), true_values(MMPP)


def gaussian_hmm(rng: np.random.Generator) -> tuple[list[bm.Estimate], dict[str, float]]:
    fit = bm.fit(HMM.simulate(2000, rng), "hidden", levels=2, phases=1, rng=rng)
    return fit.estimates() + fit.quantities(), true_values(HMM)


def mechanism(rng: np.random.Generator) -> tuple[list[bm.Estimate], dict[str, float]]:
    records = [receptor(**RATES, **condition).simulate(4000, rng) for condition in CONDITIONS]
    start = bm.Parametric(receptor, {name: rate * 2 ** rng.uniform(-1, 1) for name, rate in RATES.items()})
    fit = bm.fit(records, start, conditions=CONDITIONS, constraints=["detailed balance", "on_open = 5 * on"])
    return fit.estimates(), RATES


def main(runs: int = 500) -> None:
    print("| Model | Quantity | Covered | No interval |\n|---|---|--:|--:|")
    for number, study in enumerate((mmpp, gaussian_hmm, mechanism)):
        covered, missing = Counter(), Counter()
        for rng in np.random.default_rng(number).spawn(runs):
            estimates, truth = study(rng)
            for each in estimates:  # a run with no interval counts as a miss
                covered[each.name] += each.low <= truth[each.name] <= each.high
                missing[each.name] += each.status != "estimated"
        for name, count in covered.items():
            print(f"| {study.__name__} | {name} | {count / runs:.1%} | {missing[name]} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
