"""Whole hidden paths given a series: the likeliest one, and random ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.engine import paths
from bimarkov.engine.passes import LIKELIHOOD
from bimarkov.models.series_encoding import SeriesEncoding

if TYPE_CHECKING:
    from bimarkov.models.stepped import SteppedModel

CHUNK = 2**16  # log-densities held at once


def likeliest(model: SteppedModel, encoding: SeriesEncoding) -> Integers:
    """The Viterbi path through all the records, end to end."""
    sources = np.empty((len(encoding.track.values), encoding.states), np.uint8)
    _, _, scores = _forward(paths.find_best_sources, model, encoding, sources)
    path = np.empty(len(sources), np.int64)
    paths.trace_back(sources, int(scores.argmax()), path)
    return path


def draw(model: SteppedModel, encoding: SeriesEncoding, count: int, rng: np.random.Generator) -> Integers:
    """Paths from their law given the data: filter forward, and draw backward."""
    filtered = np.empty((len(encoding.track.values), encoding.states))
    moves, opens, scores = _forward(paths.filter_logs, model, encoding, filtered)
    drawn = np.empty((count, len(filtered)), np.int64)
    for path in drawn:
        paths.draw_back(moves, filtered, opens, rng.random(len(path)), path, scores)
    return drawn


def _forward(
    kernel: Callable[..., bool], model: SteppedModel, encoding: SeriesEncoding, out: NDArray[Any]
) -> tuple[Floats, Flags, Floats]:
    """Run a forward kernel over all the samples. Return its moves, the openings of records, and the last scores."""
    moves, laws = paths.padded_logs(model.P, encoding.start(model).law), model.laws
    opens = np.zeros(len(out), np.bool_)
    opens[encoding.track.edges[:-1]] = True
    scores, spare, size = np.zeros(encoding.states), np.empty((2, moves.shape[1])), CHUNK // len(model.channel) + 1
    for begin in range(0, len(out), size):
        part = slice(begin, begin + size)
        logs = encoding.emissions.log_densities(model.channel, part)
        if not kernel(moves, logs, laws, opens[part], scores, out[part], spare):
            encoding.run(model, LIKELIHOOD)  # which names the impossible sample
    return moves, opens, scores
