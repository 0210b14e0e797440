"""Gaussian series, beside hmmlearn in its faster mode."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from hmmlearn.hmm import GaussianHMM

import bimarkov as bm
from benchmarks.harness import Row, compare, extra_megabytes, seconds
from benchmarks.peers import hmmlearn_fit

MILLION, ITERATIONS = 1_000_000, 20


def hmm(states: int) -> bm.HiddenChain:
    """Levels two deviations apart, which last about ten samples."""
    P = 0.9 * np.eye(states) + 0.1 * np.random.default_rng(states).dirichlet(np.ones(states), states)
    return bm.HiddenChain(
        bm.DiscreteChain(P, initial=np.ones(states) / states), bm.Gaussian(2.0 * np.arange(states), 1)
    )


def iterate(model: bm.HiddenChain, data: object, iterations: int = ITERATIONS) -> None:
    bm.fit(data, model, method="em", max_iter=iterations, tol=0, initial="estimate")


def _iteration(work: str, states: int, records: list[np.ndarray]) -> Row:
    model = hmm(states)
    return compare(work, lambda: iterate(model, records), hmmlearn_fit(model, records, 3) / 3, ITERATIONS, 3)


def _verbs(states: int) -> Iterator[Row]:
    model = hmm(states)
    y, peer = model.simulate(MILLION, rng=0), model.to_hmmlearn(implementation="scaling")
    X = y[:, None]
    for work, ours, theirs in (
        ("Likelihood", model.log_likelihood, peer.score),
        ("Smoother", model.smooth, peer.predict_proba),
        ("Likeliest levels", model.decode, lambda X: peer.decode(X, algorithm="map")),
        ("Viterbi", model.viterbi, peer.decode),
    ):
        yield compare(f"{work}, {states} states", lambda ours=ours: ours(y), seconds(lambda f=theirs: f(X), 3, False))


def _default_fits(states: int) -> Iterator[Row]:
    """A plain HMM, as the peer's is, and then the fit in which BIC also tries phases."""
    y, fits = hmm(states).simulate(MILLION, rng=1), {}

    def peer() -> None:
        fits["peer"] = GaussianHMM(states, implementation="scaling", random_state=0).fit(y[:, None])

    def ours(phases: int | None) -> None:
        fits["ours"] = bm.fit(y, "hidden", levels=states, phases=phases)

    theirs = seconds(peer, 1, warm=False)
    for name, phases in ((f"Default fit, {states} states", 1), ("The same, phases left out", None)):
        taken = seconds(partial(ours, phases), 1, warm=False)
        gain = fits["ours"].log_likelihood - fits["peer"].score(y[:, None])
        yield Row(name, taken, theirs, note=f"our log-likelihood is {gain:+,.0f}")


def rows() -> Iterator[Row]:
    for states in (4, 8, 20):
        yield _iteration(f"EM iteration, {states} states", states, [hmm(states).simulate(MILLION, rng=0)])
    model = hmm(4)
    yield _iteration("The same, 4 states, 10,000 records", 4, list(model.simulate(MILLION, rng=0).reshape(-1, 100)))
    for states in (4, 20):
        yield from _verbs(states)
    peer = seconds(lambda: model.to_hmmlearn().sample(MILLION // 50), 3) * 50
    yield compare("Simulation, 4 states", lambda: model.simulate(MILLION), peer)._replace(
        note="the peer on 20,000, scaled"
    )
    short = model.simulate(1000, rng=0)
    yield compare(
        "Five iterations, 1,000 samples", lambda: iterate(model, short, 5), hmmlearn_fit(model, [short], 5, 51), 1, 51
    )
    for states in (4, 8, 20):
        yield from _default_fits(states)
    huge, taken = np.tile(model.simulate(MILLION, rng=0), 100), []
    memory = extra_megabytes(
        lambda: taken.append(seconds(lambda: bm.fit(huge, "hidden", levels=4, phases=1), 1, False))
    )
    yield Row("Default fit, 100 million samples", taken[0], note=f"{memory:.0f} MB beyond the data")
