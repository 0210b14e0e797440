"""How near the sweep comes to one core's peak rate of multiply-adds."""

import time
from collections.abc import Callable
from functools import partial

from numba import njit

from benchmarks.harness import one_thread, print_grid
from benchmarks.series import MILLION, hmm
from bimarkov.data.series import Series
from bimarkov.engine.lanes import WIDTH, greatest, plain

TURNS = 20_000_000


@njit
def _multiply_and_add(x: float) -> float:
    """Three independent chains of lanes, which stay in the registers and fill every unit."""
    a, b, c = plain(x), plain(x + 1), plain(x + 2)
    spread = plain(x)
    for _ in range(TURNS):
        a, b, c = a * spread + spread, b * spread + spread, c * spread + spread
    return greatest(a + b + c)


def _nanoseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(6):
        began = time.process_time_ns()
        work()
        times.append(time.process_time_ns() - began)
    return min(times)


def report() -> None:
    with one_thread():
        peak = 3 * WIDTH * TURNS / _nanoseconds(partial(_multiply_and_add, 0.5))
        print(f"The peak is {peak:.1f} multiply-adds a nanosecond.\n")
        print_grid(_row(states, peak) for states in (4, 8, 20))


def _row(states: int, peak: float) -> dict[str, str]:
    model, products = hmm(states), 4 * states**2
    encoding = model.encode([Series(model.simulate(MILLION, rng=0))])
    taken = _nanoseconds(partial(encoding.expect, model)) / MILLION
    return {
        "Gaussian states": str(states),
        "Multiply-adds a sample": f"{products:,}",
        "Nanoseconds a sample": f"{taken:.0f}",
        "Share of the peak": f"{products / taken / peak:.0%}",
    }
