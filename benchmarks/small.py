"""Short records, where what a call costs before its first observation matters most."""

from collections.abc import Iterator
from functools import partial

from benchmarks.events import mmpp
from benchmarks.harness import duration, print_grid, ratio, seconds
from benchmarks.peers import hmmlearn_fit, r_short_fit
from benchmarks.series import hmm, iterate

LENGTHS, ITERATIONS, REPEATS = (100, 1000, 10_000), 5, 51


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


def report() -> None:
    print("The peer's time over ours, and then ours. The peers are hmmlearn and R HiddenMarkov.\n")
    print_grid(_series())
    print()
    print_grid(_events())
