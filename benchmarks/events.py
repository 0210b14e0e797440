"""Event streams, beside R HiddenMarkov on the Bellcore trace."""

import tempfile
from collections.abc import Iterator

import numpy as np

import bimarkov as bm
from benchmarks.harness import Row, command, compare, data_file, extra_megabytes, seconds
from benchmarks.peers import r_iteration

ITERATIONS = 20


def mmpp(phases: int) -> bm.MMPP:
    """A plain guess: rates from 75 to 750 a second, and stays of a tenth of a second."""
    return bm.MMPP(
        (np.ones((phases, phases)) - phases * np.eye(phases)) * 10 / (phases - 1), np.geomspace(75, 750, phases)
    )


def defective_map() -> bm.MAP:
    """A quick and a slow Erlang pair."""
    rates = np.array([1500.0, 1500, 300, 300])
    D1 = np.outer(rates * [0, 1, 0, 1], [0.5, 0, 0.5, 0])
    return bm.MAP(np.diag(-rates) + np.diag(rates[:3] * [1, 0, 1], 1), D1)


def dense_map(phases: int) -> bm.MAP:
    """Random rates on the scale of the trace."""
    D0, D1 = np.random.default_rng(0).dirichlet(np.ones(2 * phases), phases).reshape(phases, 2, -1).swapaxes(0, 1)
    rates = np.geomspace(150, 3000, phases)[:, None]
    return bm.MAP((D0 - np.eye(phases)) * rates, D1 * rates)


def rows() -> Iterator[Row]:
    path = data_file("events/bellcore-gaps.txt.gz")
    trace = bm.read(path)
    peer = {phases: r_iteration(trace.gaps, mmpp(phases)) for phases in (2, 4)}

    def iterate(start: bm.Model, data: bm.Arrivals = trace, iterations: int = ITERATIONS) -> None:
        bm.fit(data, start, method="em", max_iter=iterations, tol=0)

    for phases in (2, 4):
        yield compare(f"EM iteration, MMPP({phases})", lambda p=phases: iterate(mmpp(p)), peer[phases], ITERATIONS)
    # EM pulls equal rates apart at once, so these fits are of one iteration, with its final likelihood counted in.
    yield compare("EM iteration, defective MAP(4)", lambda: iterate(defective_map(), iterations=1), peer[4])
    yield compare("EM iteration, dense MAP(8)", lambda: iterate(dense_map(8)), peer[4], ITERATIONS, 3)

    whole = "fit", path, "--model", "mmpp", "--phases", 4
    row = compare("Whole command, MMPP(4)", lambda: command(*whole), 150 * peer[4], repeats=3)
    yield row._replace(note=f"{row.ours / peer[4]:.2f} of the peer's iterations; it needs 150")
    small = "fit", data_file("events/bellcore-1000.csv"), "--model", "mmpp", "--phases", 2
    yield Row("Command, 1,000 events", seconds(lambda: command(*small)))
    with tempfile.TemporaryDirectory() as empty:
        yield Row("The same, first run", seconds(lambda: command(*small, NUMBA_CACHE_DIR=empty), 1, warm=False))

    huge = bm.Arrivals(np.tile(trace.gaps, 100))
    memory = extra_megabytes(lambda: bm.fit(huge, "mmpp", phases=2))
    taken = seconds(lambda: iterate(mmpp(4), huge, 4), 1, warm=False) / 4
    yield Row("EM iteration, 100 million events", taken, note=f"a whole MMPP(2) fit takes {memory:.0f} MB more")
