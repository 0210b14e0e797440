"""Alternating maximisation (6.5): the likeliest path for the parameters, then the best parameters for the path.

In continuous time the path is the state at each event, end of a dwell or end of an interval.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers, Seed
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import Record, as_records
from bimarkov.engine.jit import kernel
from bimarkov.engine.job import GRADIENT, LIKELIHOOD, SCORE
from bimarkov.engine.stage import Stage
from bimarkov.engine.sweep import Request, sweep
from bimarkov.engine.track import Track
from bimarkov.fitting.excerpts import excerpts
from bimarkov.fitting.others.estimation import HEAT, TOL, Estimation, concluded, given_or_drawn
from bimarkov.models import checks, paths
from bimarkov.models.base import Model
from bimarkov.models.channels.emissions import present
from bimarkov.models.encoding import Arrays, Encoding, added_at
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.series_encoding import SeriesEncoding

ENTRIES_AT_ONCE = 2**18  # of the steps' matrices


def fit_alternating(data: Any, model: str | Model, *, max_iter: int = 500, rng: Seed = 0, **shape: Any) -> Estimation:
    """Maximise the joint probability of the data and one hidden path, from a model or for a family as in `fit`.

    The estimate is biased however long the record is, unless the data leave little doubt about the path. The law
    of the first state is held at the start's. It is dropped again if that was stationary and the result can be.
    """
    records, max_iter = as_records(data)[0], checks.whole_number(max_iter, "max_iter")
    for record in records:
        if isinstance(record, Dwells):
            record.require_ideal("Alternating maximisation")
    starts = given_or_drawn(model, records, shape, rng)
    start, sample = starts[0], excerpts(records)
    if len(starts) > 1:
        start = max(starts, key=lambda each: _alternate(each, sample, HEAT)[1][-1])
    found, history, converged = _alternate(start, records, max_iter)
    if start.initial is None and checks.reachable(found.links).all():
        found = found.with_free({name: found.free[name] for name in start.free})
    return concluded(model, found, np.array(history), converged)


def _alternate(model: Any, records: Sequence[Record], max_iter: int) -> tuple[Model, list[float], bool]:
    encoding = model.encode(records)
    encoding.run(model, LIKELIHOOD)  # which names an impossible observation
    if encoding.takes_initial:
        model = model.with_free(model.free | {"initial": encoding.start(model).law})
    history: list[float] = []
    equal_steps = isinstance(encoding, SeriesEncoding) and not model.is_timed
    while True:
        score, update = (_for_series if equal_steps else _for_steps)(model, encoding)
        history.append(score)
        converged = len(history) > 1 and score - history[-2] < TOL * encoding.observations
        if converged or len(history) > max_iter:
            return model, history, converged
        model = model.with_free(model.free | update)


def _for_series(model: Any, encoding: SeriesEncoding) -> tuple[float, Arrays]:
    """The joint log-probability of Viterbi's path, and parameters that raise it."""
    path, n, edges = paths.likeliest(model, encoding), encoding.states, encoding.track.edges
    steps = path[:-1] * n + path[1:]
    steps[edges[1:-1] - 1] = n * n
    jumps = added_at(steps, np.ones(len(steps)), n * n).reshape(n, n)
    taken, samples = jumps > 0, encoding.emissions.samples
    evidence = model.chain_findings(np.divide(jumps, model.P, out=np.zeros((n, n)), where=taken), np.zeros(n)).evidence
    update = {name: found.update for name, found in evidence.items()}
    score = np.log(model.initial[path[edges[:-1]]]).sum() + jumps[taken] @ np.log(model.P[taken])
    if isinstance(model, HiddenChain):
        known = present(samples)
        score += np.take_along_axis(model.channel.log_density(samples[known]), model.laws[path[known], None], 1).sum()
        update |= _for_channel(model, samples, path)
    return float(score), update


def _for_channel(model: Any, samples: Floats, path: Integers) -> Arrays:
    channel, known = model.channel, present(samples)
    weights = np.eye(len(channel))[model.laws[path[known]]]
    if channel.family is None:  # a user's own `reestimate` need not cope with a law that has no samples
        return {name: found.update for name, found in channel.evidence(samples[known], weights).items()}
    return dict(channel.reestimate(samples[known], weights).free)


def _for_steps(model: Model, encoding: Encoding[Any]) -> tuple[float, Arrays]:
    """The same for any steps. With the path pinned, each step is a record of its own, and EM sees to the rest."""
    track, step, units = encoding.track, encoding.step(model), np.eye(encoding.slots.shape[1])
    starts, ends = encoding.first_vectors(encoding.start(model).law)[0], encoding.ends(model)
    ends = np.ones(starts.shape) if ends is None else ends
    score, before, after = _likeliest(step, track, starts, ends)
    pinned = sweep(step, Request(_one_by_one(track, slice(None)), units[before], units[after], GRADIENT))
    first, last = units[before[track.edges[:-1]]], units[after[track.edges[1:] - 1]]
    for_starts, for_ends = first / np.where(first, starts, 1.0), last / np.where(last, ends, 1.0)
    evidence = encoding.findings(model, pinned._replace(start_gradients=for_starts, finals=for_ends)).evidence
    update = {name: found.update for name, found in evidence.items()}
    if isinstance(encoding, SeriesEncoding):  # for some channels its findings go back to the smoother
        update |= _for_channel(model, encoding.emissions.samples, after)
    return score + encoding.constant, update


def _one_by_one(track: Track, part: slice) -> Track:
    values = track.values[part]
    return Track(values, track.kinds[part] if len(track.kinds) else None, np.ones(len(values), np.int64))


def _likeliest(step: Stage, track: Track, starts: Floats, ends: Floats) -> tuple[float, Integers, Integers]:
    """The log-probability of the likeliest path, and its slot before and after each step."""
    count, n = len(track.values), starts.shape[1]
    owners = np.repeat(np.arange(len(starts)), track.lengths)
    sources, scores, size = np.empty((count, n), np.uint8), np.zeros((len(starts), n)), ENTRIES_AT_ONCE // n**2 + 1
    with np.errstate(divide="ignore"):
        scores += np.log(starts)
        for begin in range(0, count, size):
            part = slice(begin, begin + size)
            steps = _one_by_one(track, part)
            ones = np.ones((len(steps.values), n))
            found = (sweep(step, Request(steps, ones * unit, ones, SCORE)) for unit in np.eye(n))
            logs = np.stack([each.rows + np.log(each.finals) for each in found], axis=1)
            _extend(logs, owners[part], scores, sources[part], np.empty(n))
        scores += np.log(ends)
    before, after = np.empty((2, count), np.int64)
    _trace(sources, owners, scores.argmax(axis=1), before, after)
    return float(scores.max(axis=1).sum()), before, after


@kernel
def _extend(logs: Floats, owners: Integers, scores: Floats, sources: NDArray[np.uint8], spare: Floats) -> None:
    """Viterbi's recursion, with a matrix for each step and a row of scores for each record."""
    n = len(spare)
    for t in range(len(owners)):
        for j in range(n):
            spare[j], sources[t, j] = -math.inf, 0
            for i in range(n):
                if scores[owners[t], i] + logs[t, i, j] > spare[j]:
                    spare[j], sources[t, j] = scores[owners[t], i] + logs[t, i, j], i
        for j in range(n):
            scores[owners[t], j] = spare[j]


@kernel
def _trace(sources: NDArray[np.uint8], owners: Integers, latest: Integers, before: Integers, after: Integers) -> None:
    for t in range(len(owners) - 1, -1, -1):
        after[t] = latest[owners[t]]
        before[t] = latest[owners[t]] = sources[t, after[t]]
