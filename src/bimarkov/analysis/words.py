"""An observed process as products of matrices.

The probability of anything that can be seen is `start @ A @ B @ ... @ 1` for some *word* of matrices A, B, ..., the
*letters*. No letter has a negative entry, so every such probability is found to full relative accuracy.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.stationary import time_before_leaving
from bimarkov.errors import InputError
from bimarkov.models.arrivals import ArrivalModel
from bimarkov.models.base import law_at_jump, law_in_time
from bimarkov.models.channels import Autoregression, Brownian, Categorical, Channel, Gaussian
from bimarkov.models.continuous_chain import LevelModel
from bimarkov.models.levels import level_of_states
from bimarkov.models.matrices import hollow
from bimarkov.models.phase_type import PhaseType
from bimarkov.models.stepped import SteppedModel

INDEPENDENT = 1e-12  # a vector this far from the span of the others, for its length, is not there by rounding


class Process(NamedTuple):
    """A model, less all that cannot be seen.

    Attributes:
        kind: "events", "dwells", "samples", or "timed" for samples that may be taken at any times.
        start: The law of the first state.
        moves: In continuous time the silent rates and then the seen ones, by mark. Otherwise the transition matrix.
        signs: For each level, symbol or law of the samples, the chance that each state shows it.
    """

    kind: str
    start: Floats
    moves: Floats
    signs: dict[Hashable, Floats]


class Letters(NamedTuple):
    """The letters `diag(row) @ matrix`, one for each row of `weights`."""

    weights: Floats
    matrix: Floats


def require_model(model: object) -> None:
    """Refuse what is not a finite model, such as a fit or a family's name."""
    if not isinstance(model, SteppedModel | ArrivalModel | LevelModel | PhaseType):
        raise InputError(f"The model is a {type(model).__name__}. Give a model, such as an MMPP or fit.model.")


def process_of(model: Any) -> Process:
    """The process that `model.simulate` draws."""
    require_model(model)
    if isinstance(model, SteppedModel):
        start = law_in_time(model)
        kind, moves = ("timed", hollow(model.links)) if model.is_timed else ("samples", model.P)
        return Process(kind, start, moves[None], _signs(model.channel, model.laws))
    levels = level_of_states(model.phases)
    start = model.alpha if isinstance(model, PhaseType) else law_at_jump(model)
    signs: dict[Hashable, Floats] = {label: 1.0 * (levels == level) for level, label in enumerate(model.labels)}
    return Process("dwells" if isinstance(model, LevelModel) else "events", start, model.moves, signs)


def _signs(channel: Channel, laws: Any) -> dict[Hashable, Floats]:
    """Different Gaussian or Poisson laws are linearly independent, so each can be seen. Categorical ones are not."""
    if isinstance(channel, Categorical):
        return dict(zip(channel.symbols, channel.probabilities[laws].T, strict=True))
    signs: dict[Hashable, Floats] = {}
    for law in range(len(channel)):
        name = _law_name(channel, law)
        signs[name] = signs.get(name, 0.0) + 1.0 * (laws == law)
    return signs


def _law_name(channel: Channel, law: int) -> tuple[Any, ...]:
    """The law's family and parameters, written the same way however the channel holds them."""
    channel = channel.gaussian if isinstance(channel, Brownian) else channel
    family, parts = channel.family or type(channel).__name__, [values[law] for values in channel.free.values()]
    if isinstance(channel, Autoregression):
        family, parts = "gaussian", [channel.intercepts[law], parts[1], np.trim_zeros(channel.coefficients[law], "b")]
    elif isinstance(channel, Gaussian) and channel.variances.ndim == 2:
        parts[1] = np.diag(parts[1])
    return (family, *np.concatenate([np.ravel(part) for part in parts]).tolist())


def time_scales(processes: Sequence[Process]) -> Floats:
    """Rates a decade apart that span those of the moves, the greatest first. It exceeds every state's total."""
    rates = np.concatenate([process.moves[process.moves > 0] for process in processes] + [np.empty(0)])
    if not len(rates):
        return np.ones(1)
    top = 1.25 * max(process.moves.sum(axis=(0, 2)).max() for process in processes)
    return top * 0.1 ** np.arange(min(np.log10(top) - np.log10(rates.min()), 15) + 1)


def alphabet(process: Process, scales: Floats) -> list[Letters]:
    """Letters that settle the process. Those that wait a while make a slow move as plain to see as a quick one."""
    signs, n = np.array(list(process.signs.values())), len(process.start)
    plain, links = np.ones((1, n)), process.moves.sum(axis=0)
    unwatched = [Letters(plain, _after_wait(links, 0.0, rate)) for rate in scales]
    if process.kind == "samples":
        return [Letters(signs, links), *unwatched]
    silent, exits = process.moves[0], process.moves[1:].sum(axis=(0, 2))
    return [
        Letters(signs, np.eye(n)),
        Letters(plain, silent + np.diag(scales[0] - silent.sum(axis=1) - exits)),
        *(Letters(plain, seen) for seen in process.moves[1:]),
        *(Letters(plain, _after_wait(silent, exits, rate)) for rate in scales),
        *unwatched,
    ]


def _after_wait(moves: Floats, exits: Floats | float, rate: float) -> Floats:
    """The chance of being in each state, with no exit, after an exponential time."""
    return rate * time_before_leaving(moves, np.full(len(moves), rate) + exits)


def prefixed(letters: Sequence[Letters], column: Floats) -> Floats:
    """Each letter times a column, as rows."""
    return np.concatenate([weights * (matrix @ column) for weights, matrix in letters])


def suffixed(letters: Sequence[Letters], row: Floats) -> Floats:
    """A row times each letter."""
    return np.concatenate([(row * weights) @ matrix for weights, matrix in letters])


def spanning(first: Floats, longer: Callable[[Floats], Floats]) -> Iterator[Floats]:
    """Vectors of words that span those of all words, each the furthest from the span of those before it.

    `longer` gives the vectors of the words with one more letter. Each comes as it is but for its length, so the
    search adds no error to it.
    """
    waiting, basis = _unit_rows(first[None]), np.empty((0, len(first)))
    rests = waiting
    while len(waiting) and len(basis) < len(first):
        best = int(np.linalg.norm(rests, axis=1).argmax())
        yield waiting[best]
        basis = np.vstack([basis, _unit_rows(_beyond(rests[best : best + 1], basis))])
        fresh = _unit_rows(longer(waiting[best]))
        waiting, rests = np.vstack([waiting, fresh]), np.vstack([_beyond(rests, basis[-1:]), _beyond(fresh, basis)])
        useful = np.linalg.norm(rests, axis=1) > INDEPENDENT
        waiting, rests = waiting[useful], rests[useful]


def _beyond(rows: Floats, basis: Floats) -> Floats:
    return rows - rows @ basis.T @ basis


def _unit_rows(rows: Floats) -> Floats:
    rows = rows[rows.any(axis=1)]
    rows = rows / np.abs(rows).max(axis=1, keepdims=True)  # or the squares could underflow
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
