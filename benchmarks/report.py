"""A report on a million observations, with the fit that it reports on as the peer."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import bimarkov as bm
from benchmarks.harness import Row, data_file, seconds


def cases(n: int) -> Iterator[tuple[str, Any, str, dict[str, Any]]]:
    Q = [[-0.3, 0.3], [0.6, -0.6]]
    chain = bm.DiscreteChain([[0.7, 0.3, 0, 0], [0, 0.7, 0.3, 0], [0, 0, 0.9, 0.1], [0.2, 0, 0, 0.8]], 2)
    noisy = bm.HiddenChain(chain, bm.Gaussian([0, 2], 1)).simulate(n, rng=0)
    dwells = bm.MMMP(Q, [[[-1, 1], [2, -2]], [[-10, 10], [30, -30]]]).simulate(n, rng=0)
    yield "Gaussian HMM, 2 states", noisy, "hidden", {"levels": 2, "phases": 1}
    yield "Hidden chain, 2 levels of 2 phases", noisy, "hidden", {"levels": 2, "phases": 2}
    yield "Dwells, 2 levels of 2 phases", dwells, "continuous", {"phases": 2}
    yield "Counts, MMPP(2)", bm.MMPP(Q, [1, 12]).simulate(n, rng=0, width=0.5), "mmpp", {"phases": 2}
    trace = bm.Arrivals(bm.read(data_file("events/bellcore-gaps.txt.gz")).gaps[:n])
    for phases in (2, 4):
        yield f"Bellcore, MMPP({phases})", trace, "mmpp", {"phases": phases}


def rows(n: int = 10**6) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "fit.html")
        for name, data, family, shape in cases(n):
            fitting = partial(bm.fit, data, family, **shape)
            fit = fitting()
            reporting = seconds(lambda fit=fit: replace(fit).report(page), 3)  # a copy, which has nothing cached
            yield Row(name, reporting, seconds(fitting, 1, warm=False), note=f"{page.stat().st_size / 1000:.0f} kB")
