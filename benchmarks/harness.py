"""Timing and printing. A benchmark is a module whose function `rows` yields a `Row` for each measurement.

One whose tables have other columns prints them in a function `report`.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from tools.kernel_cache import ROOT


class Unavailable(Exception):  # noqa: N818
    """A peer or a data set is missing."""


class Row(NamedTuple):
    """Seconds for a piece of work: ours on all cores, the peer's, and ours on one core."""

    work: str
    ours: float
    peer: float | None = None
    one_core: float | None = None
    note: str = ""


def data_file(name: str) -> Path:
    """A real data set, from the folder beside the checkout."""
    path = ROOT.parent / "shared/data" / name
    if not path.exists():
        raise Unavailable(f"{name} is not in ../shared/data")
    return path


def seconds(work: Callable[[], object], repeats: int = 5, warm: bool = True) -> float:
    """The median time of some runs. Unless `warm` is false, one more comes first and is not counted."""
    times = []
    for _ in range(repeats + warm):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return sorted(times[warm:])[repeats // 2]


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep bimarkov to one core."""
    with mock.patch.dict(os.environ, BIMARKOV_THREADS="1"):
        yield


def compare(work: str, ours: Callable[[], object], peer: float | None, per: int = 1, repeats: int = 5) -> Row:
    """Time `ours`, which does the work `per` times, on all cores and on one."""
    together = seconds(ours, repeats)
    with one_thread():
        return Row(work, together / per, peer, seconds(ours, repeats, warm=False) / per)


def command(*arguments: object, **environment: str) -> str:
    """Run the command in a new process, and return what it printed."""
    line = [sys.executable, "-m", "bimarkov", *map(str, arguments)]
    return subprocess.run(line, env=os.environ | environment, capture_output=True, text=True, check=True).stdout


def extra_megabytes(work: Callable[[], object]) -> float:
    """How far the resident memory rises above its present size during the work. Needs Linux."""

    def status(field: str) -> float:
        return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1000

    if sys.platform != "linux":
        raise Unavailable("memory is measured through Linux's /proc")
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS")
    work()
    return status("VmHWM") - before


def duration(value: float | None) -> str:
    if value is None:
        return ""
    size, unit = next(
        each for each in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"), (0, "")) if value >= each[0]
    )
    return f"{float(f'{value / (size or 1):.3g}'):g} {unit}"


def ratio(peer: float | None, ours: float | None) -> str:
    return f"{float(f'{peer / ours:.3g}'):g}" if peer and ours else ""


def print_grid(rows: Iterable[dict[str, str]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    for number, row in enumerate(rows):
        if not number:
            print(
                f"| {' | '.join(row)} |\n|{''.join('--:|' if k > 0 and name else '---|' for k, name in enumerate(row))}"
            )
        print(f"| {' | '.join(row.values())} |", flush=True)


def print_table(rows: Iterable[Row]) -> None:
    print_grid(
        {
            "Work": work,
            "Ours": duration(ours),
            "Peer": duration(peer),
            "Ratio": ratio(peer, ours),
            "On one core": ratio(peer, one_core),
            "": note,
        }
        for work, ours, peer, one_core, note in rows
    )
