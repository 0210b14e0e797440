"""Whole hidden paths given a series: the likeliest one, and random ones."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

import numpy as np

from bimarkov.arrays import Integers
from bimarkov.engine import paths
from bimarkov.engine.job import LIKELIHOOD
from bimarkov.engine.viterbi import likeliest_path
from bimarkov.errors import ImpossibleDataError
from bimarkov.models.series_encoding import SeriesEncoding

if TYPE_CHECKING:
    from bimarkov.models.stepped import SteppedModel

CHUNK = 2**16  # log-densities held at once


def likeliest(model: SteppedModel, encoding: SeriesEncoding) -> Integers:
    """The Viterbi path through all the records, end to end."""
    path = likeliest_path(encoding.track, encoding.start(model).law, model.P, encoding.emit(model))
    return _impossible(model, encoding) if path is None else path


def draw(model: SteppedModel, encoding: SeriesEncoding, count: int, rng: np.random.Generator) -> Integers:
    """Paths from their law given the data."""
    length, n = len(encoding.track.values), encoding.states
    moves, filtered = paths.padded_logs(model.P, encoding.start(model).law), np.empty((length, n))
    opens = np.zeros(length, np.bool_)
    opens[encoding.track.edges[:-1]] = True
    scores, spare, size = np.zeros(n), np.empty((1, moves.shape[1])), CHUNK // len(model.channel) + 1
    for begin in range(0, length, size):
        part = slice(begin, begin + size)
        logs = encoding.emissions.log_densities(model.channel, part)
        if not paths.filter_logs(moves, logs, model.laws, opens[part], scores, filtered[part], spare):
            _impossible(model, encoding)
    drawn = np.empty((count, length), np.int64)
    for path in drawn:
        paths.draw_back(moves, filtered, opens, rng.random(length), path, scores)
    return drawn


def _impossible(model: SteppedModel, encoding: SeriesEncoding) -> NoReturn:
    encoding.run(model, LIKELIHOOD)  # which names the sample
    raise ImpossibleDataError("No path explains the samples. Correct the data, or use a model that allows them.")
