"""Standard errors, the choice of order and the bootstrap."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import bimarkov as bm
from benchmarks.events import mmpp
from benchmarks.harness import Row, data_file, one_thread, seconds
from benchmarks.peers import r_iteration

SAMPLES, REPLICATED, REPLICATES = 1_000_000, 20_000, 200
EVENTS = bm.MMPP([[-0.3, 0.3], [0.6, -0.6]], [1, 12])
SERIES = bm.HiddenChain(bm.DiscreteChain([[0.9, 0.1], [0.2, 0.8]]), bm.Gaussian([0, 2.5], [1, 0.5]))


def errors_and_defaults(truth: bm.Model, size: dict[str, int]) -> Iterator[Row]:
    data, name = truth.simulate(SAMPLES, rng=0), f"{truth.family}, {SAMPLES:,} observations"
    fit = bm.fit(data, truth.family, **size)
    encoding = fit.model.encode(fit.records)
    taken = seconds(lambda: replace(fit).standard_errors())  # a copy has nothing cached
    sweeps = taken / seconds(lambda: encoding.expect(fit.model)) / fit.parameter_count
    yield Row(f"Standard errors, {name}", taken, note=f"{sweeps:.2f} gradient sweeps a parameter")
    known = seconds(lambda: bm.fit(data, truth.family, **size), 3, warm=False)
    taken = seconds(lambda: bm.fit(data, truth.family), 1, warm=False)
    yield Row(f"Fit with no size given, {name}", taken, note=f"{taken / known:.1f} times a fit of the true size")


def bootstrap() -> Row:
    fit, taken = bm.fit(EVENTS.simulate(REPLICATED, rng=0), EVENTS), {}
    for workers in (1, 2):
        with one_thread(), ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            taken[workers] = seconds(lambda pool=pool: fit.bootstrap(REPLICATES, executor=pool), 3)
    return Row(
        f"Bootstrap of {REPLICATES}, two processes", taken[2], note=f"{taken[1] / taken[2]:.2f} times as fast as one"
    )


def rows() -> Iterator[Row]:
    yield from errors_and_defaults(EVENTS, {"phases": 2})
    yield from errors_and_defaults(SERIES, {"levels": 2, "phases": 1})
    yield bootstrap()
    trace = bm.read(data_file("events/bellcore-gaps.txt.gz"))
    peer = r_iteration(trace.gaps, mmpp(4))
    taken = seconds(lambda: bm.fit(trace, "mmpp", phases=range(1, 9)), 1, warm=False)
    yield Row(
        "Choice among 1 to 8 phases, Bellcore", taken, note=f"{taken / peer:.1f} of the peer's 4-phase iterations"
    )
