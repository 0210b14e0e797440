"""Short records, where what a call costs before its first observation matters most."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from hmmlearn.hmm import GaussianHMM
from sklearn.base import clone

import bimarkov as bm
from benchmarks.events import mmpp
from benchmarks.harness import duration, print_grid, ratio, seconds
from benchmarks.peers import hmmlearn_fit, r_short_fit
from benchmarks.series import hmm, iterate

LENGTHS, ITERATIONS, REPEATS = (100, 1000, 10_000), 5, 51
MOST_SEEDS = 20


def _cell(peer: float, ours: float) -> str:
    return f"{ratio(peer, ours)} ({duration(ours)})"


def _series() -> Iterator[dict[str, str]]:
    for states in (2, 4, 8, 20, 50):
        for length in LENGTHS:
            model, repeats = hmm(states), REPEATS if states * length < 50_000 else 5
            y, peer = model.simulate(length, rng=0), model.to_hmmlearn(implementation="scaling")
            verbs = {
                "Likelihood": (model.log_likelihood, peer.score),
                "Smoother": (model.smooth, peer.predict_proba),
                "Viterbi": (model.viterbi, peer.decode),
            }
            row = {"Gaussian states": str(states), "Samples": f"{length:,}"}
            for verb, (ours, theirs) in verbs.items():
                row[verb] = _cell(seconds(partial(theirs, y[:, None]), repeats), seconds(partial(ours, y), repeats))
            fit = seconds(partial(iterate, model, y, ITERATIONS), repeats)
            yield row | {"Five iterations": _cell(hmmlearn_fit(model, [y], ITERATIONS, repeats), fit)}


def _events() -> Iterator[dict[str, str]]:
    for phases in (2, 4):
        for length in LENGTHS:
            model = mmpp(phases)
            record = model.simulate(length, rng=0)
            ours = seconds(partial(iterate, model, record, ITERATIONS), REPEATS)
            peer = r_short_fit(record.gaps, model, ITERATIONS)
            yield {"MMPP phases": str(phases), "Events": f"{length:,}", "Five iterations": _cell(peer, ours)}


def _restarted(y: np.ndarray, states: int, goal: float) -> str:
    """The time that hmmlearn takes to reach a log-likelihood, from one seed after another, each run until it stops."""
    began = time.perf_counter()
    for seed in range(MOST_SEEDS):
        peer = GaussianHMM(states, implementation="scaling", n_iter=1000, random_state=seed).fit(y[:, None])
        if peer.monitor_.history[-1] > goal:
            return f"{duration(time.perf_counter() - began)}, seed {seed + 1}"
    return f"over {duration(time.perf_counter() - began)}"


def _default_fits() -> Iterator[dict[str, str]]:
    for states in (2, 4, 8):
        for length in LENGTHS[1:]:
            y, peer = hmm(states).simulate(length, rng=1), GaussianHMM(states, implementation="scaling", random_state=0)
            plain = partial(bm.fit, y, "hidden", levels=states, phases=1)
            once = partial(plain, starts=1)
            best, theirs = plain().log_likelihood, seconds(lambda peer=peer, y=y: clone(peer).fit(y[:, None]))
            yield {
                "Gaussian states": str(states),
                "Samples": f"{length:,}",
                "Ours": duration(seconds(plain, 3)),
                "One start": f"{duration(seconds(once))} ({once().log_likelihood - best:+z,.0f})",
                "Phases left out": duration(seconds(partial(plain, phases=None), 3)),
                "hmmlearn's default": f"{duration(theirs)} ({peer.fit(y[:, None]).score(y[:, None]) - best:+z,.0f})",
                "hmmlearn to within 1 of ours": _restarted(y, states, best - 1),
            }


def report() -> None:
    print("The peer's time over ours, and then ours. The peers are hmmlearn and R HiddenMarkov.\n")
    print_grid(_series())
    print()
    print_grid(_events())
    print("\nDefault fits, which are different jobs: hmmlearn stops after ten iterations from one start.\n")
    print_grid(_default_fits())
