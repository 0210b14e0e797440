"""Learning from a stream, beside one EM iteration of each peer."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numba

import bimarkov as bm
from benchmarks.events import mmpp
from benchmarks.harness import Row, command, data_file, seconds
from benchmarks.peers import hmmlearn_fit, r_iteration
from benchmarks.series import MILLION, hmm

IN_PYTHON = "import sys, bimarkov as bm; bm.OnlineEM(bm.load(sys.argv[1])).update(bm.read(sys.argv[2], 'series'))"


def _pass(start: bm.Model, data: object, **options: int) -> float:
    return seconds(lambda: bm.OnlineEM(start, **options).update(data), 3)


def _single_samples(length: int) -> Row:
    online, samples, empty = bm.OnlineEM(hmm(4)), hmm(4).simulate(length, rng=0).tolist(), numba.njit(lambda _: None)
    ours, least = (seconds(lambda call=call: list(map(call, samples))) / length for call in (online.update, empty))
    return Row("`update` with one sample, 4 states", ours, least, note="the peer is an empty Numba function")


def _command(length: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        start, data = Path(folder, "start.json"), Path(folder, "data.csv")
        hmm(4).save(start)
        bm.io.write(hmm(4).simulate(length, rng=0), data)
        ours = seconds(lambda: command("stream", start, data, "--every", length // 10), 3)
        peer = seconds(lambda: subprocess.run([sys.executable, "-c", IN_PYTHON, start, data], check=True), 3)
    return Row("`bimarkov stream`, ten lines out", ours, peer, note="the peer is `read` and `update` in Python")


def rows(length: int = MILLION) -> Iterator[Row]:
    y = hmm(4).simulate(length, rng=0)
    yield Row("One pass, 4 states", _pass(hmm(4), y), hmmlearn_fit(hmm(4), [y], 3) / 3, note="the peer is hmmlearn")
    yield _single_samples(length // 10)
    yield _command(length)
    for states in (2, 4, 8, 12, 16, 20):
        y = hmm(states).simulate(length // 10, rng=0)
        exact, batches = (_pass(hmm(states), y, **options) / len(y) for options in ({}, {"batch": 1024}))
        yield Row(f"A sample, {states} states", exact, note=f"{batches * 1e6:.2f} µs with batch=1024")
    gaps = bm.read(data_file("events/bellcore-gaps.txt.gz")).gaps[:length]
    yield Row("One pass, MMPP(2)", _pass(mmpp(2), gaps), r_iteration(gaps, mmpp(2)), note="the peer is R HiddenMarkov")
