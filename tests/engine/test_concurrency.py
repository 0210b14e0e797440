"""Kernels called from several threads, and from processes that were forked or spawned after threads had run."""

import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import bimarkov as bm

MODEL = bm.MMPP([[-0.3, 0.3], [0.6, -0.6]], [1, 12])


@pytest.mark.parametrize("kind", ["threads", *sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})])
def test_the_same_answers(kind, monkeypatch):
    monkeypatch.setenv("BIMARKOV_THREADS", "2")
    records = [MODEL.simulate(100_000, rng=seed) for seed in range(4)]
    wanted = list(map(MODEL.log_likelihood, records))
    pool = ThreadPoolExecutor(4) if kind == "threads" else ProcessPoolExecutor(1, multiprocessing.get_context(kind))
    with pool, warnings.catch_warnings(action="ignore"):  # Python and Polars warn of any fork beside threads
        assert list(pool.map(MODEL.log_likelihood, records, timeout=200)) == wanted
