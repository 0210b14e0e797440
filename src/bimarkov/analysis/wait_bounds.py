"""Predictive bounds for gaps, counts and dwells."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bimarkov.analysis.bounds import Bounds, Parts, among, filtered, preceding, waited
from bimarkov.analysis.words import process_of
from bimarkov.arrays import Flags, Floats, Integers, edges_of
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.series import Series, missing
from bimarkov.data.ticks import busy_ticks
from bimarkov.engine.counting import CountTable
from bimarkov.engine.powers import Power
from bimarkov.engine.precision import narrow
from bimarkov.engine.stage import Stage
from bimarkov.engine.wait import Wait
from bimarkov.models.arrival_encoding import batch_sizes
from bimarkov.models.arrivals import ArrivalModel
from bimarkov.models.base import law_at_jump, law_in_time
from bimarkov.models.continuous_chain import LevelModel
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.levels import landings, level_indices, level_of_states
from bimarkov.models.phase_type import PhaseType, samples_of

Chain = LevelModel | DiscreteChain
UNSEEN = -1  # the level of a missing sample, or of whatever follows a record


def _between_events(model: ArrivalModel) -> Callable[[float, Floats], Stage]:
    return partial(Wait.of, model.moves[:1], model.moves[1:].sum(axis=(0, 2))[None])


def _with_tails(
    model: ArrivalModel, records: Sequence[Arrivals], waits: Sequence[Floats], rows: Sequence[Floats]
) -> tuple[Floats, Floats, Flags]:
    """The law of the phase as each wait begins, the waits, and which of them ended. A tail is one that did not."""
    start, tails = process_of(model).start, np.array([record.tail for record in records])
    priors = np.concatenate([piece for each in rows for piece in (start[None], each)])
    ended = np.ones(len(priors), np.bool_)
    ended[np.cumsum([len(each) + 1 for each in waits]) - 1] = False
    times = np.empty(len(priors))
    times[ended], times[~ended] = np.concatenate(waits), tails
    watched = ended | (times > 0)
    return priors[watched], times[watched], ended[watched]


def of_gaps(model: ArrivalModel, records: Sequence[Arrivals]) -> Parts:
    """Time rescaling: the integral of the intensity over a gap is minus the log of its chance to last so long."""
    priors, waits, ended = _with_tails(model, records, [each.gaps for each in records], model.filter(list(records)))
    sooner, laws = waited(priors, _between_events(model), waits)
    parts = {"gaps": Bounds(sooner, np.where(ended, sooner, 1.0))}
    if len(model.moves) > 2:
        sizes = np.concatenate(batch_sizes(model, records)).astype(np.int64)
        parts["batch sizes"] = among(laws[ended], model.moves[1:].sum(axis=2), sizes - 1).placed(ended)
    return parts


def _count_chances(model: ArrivalModel, width: float, largest: float) -> Floats:
    """The chance of each count up to the largest, and then of any greater, by the phase as the interval begins."""
    chances = narrow(CountTable(model.moves, width, np.arange(int(largest) + 1)).matrices).sum(axis=2)
    return np.vstack([chances, np.maximum(1 - chances.sum(axis=0), 0.0)])


def of_ticks(model: ArrivalModel, records: Sequence[Arrivals], tick: float) -> Parts:
    """On a coarse clock: the number of empty ticks before each busy one, and then the count in that."""
    busy = [busy_ticks(record, tick) for record in records]
    rows = [each[ticks.firsts] for each, ticks in zip(model.filter(list(records)), busy, strict=True)]
    priors, waits, ended = _with_tails(model, records, [ticks.empty_before * tick for ticks in busy], rows)
    sooner, laws = waited(priors, _between_events(model), waits)
    counts = np.concatenate([ticks.counts for ticks in busy]).astype(np.int64)
    chances = _count_chances(model, tick, counts.max(initial=1))
    return {
        "gaps": Bounds(sooner, np.where(ended, 1 - (1 - sooner) * (laws @ chances[0]), 1.0)),
        "counts in a tick": among(laws[ended], chances[1:], counts - 1).placed(ended),
    }


def of_counts(model: ArrivalModel, records: Sequence[Counts]) -> Parts:
    lengths, start = [len(record) for record in records], law_in_time(model)
    priors = preceding(filtered(model, records), start, lengths)
    counts = np.concatenate([record.counts for record in records])
    widths, bounds = np.repeat([record.width for record in records], lengths), np.full((2, len(counts)), np.nan)
    for width in {record.width for record in records}:
        chosen = (widths == width) & ~np.isnan(counts)
        seen = counts[chosen].astype(np.int64)
        bounds[:, chosen] = among(priors[chosen], _count_chances(model, width, seen.max(initial=0)), seen)
    return {"counts": Bounds(*bounds)}


def of_phase_type(law: PhaseType, records: Sequence[Any]) -> Parts:
    samples, censored = zip(*map(samples_of, records), strict=True)
    low = law.cdf(np.concatenate(samples))
    high = low.copy()
    high[(np.cumsum([len(each) for each in samples]) - 1)[list(censored)]] = 1.0
    return {"durations": Bounds(low, high)}


def _levels(chain: Chain, values: Sequence[Any], noun: str) -> tuple[Integers, Integers]:
    """The position of each value among the levels, and where each record ends."""
    edges, together = edges_of(list(map(len, values))), np.concatenate(values)
    levels = level_indices(chain.labels, together, edges, noun).astype(np.int64)
    absent = missing(together) & (together.dtype.kind != "U" or "" not in chain.labels)
    return np.where(absent, UNSEEN, levels), edges[1:] - 1


def of_dwells(chain: Chain, records: Sequence[Dwells]) -> Parts:
    entered = filtered(chain, records) @ landings(chain.moves[1])
    priors = preceding(entered, law_at_jump(chain), list(map(len, records)))
    levels, lasts = _levels(chain, [record.levels for record in records], "dwell")
    following, ended = np.roll(levels, -1), np.ones(len(levels), np.bool_)
    following[lasts], ended[lasts] = UNSEEN, [not record.censored for record in records]
    return _of_stays(chain, priors, levels, np.concatenate([record.durations for record in records]), ended, following)


def of_runs(chain: DiscreteChain, records: Sequence[Series]) -> Parts:
    """A series of levels as its runs. Sample by sample, nearly all the residuals of a sticky chain would be noise."""
    rows = filtered(chain, records)
    levels, lasts = _levels(chain, [record.values.ravel() for record in records], "sample")
    following = np.roll(levels, -1)
    following[lasts] = UNSEEN
    ends = np.union1d(np.flatnonzero(following != levels), lasts)
    lengths = np.diff(ends, prepend=-1)
    ends, lengths = ends[levels[ends] != UNSEEN], lengths[levels[ends] != UNSEEN]
    following = following[ends]
    return _of_stays(chain, rows[ends - lengths + 1], levels[ends], 1.0 * lengths, following != UNSEEN, following)


def _of_stays(
    chain: Chain, priors: Floats, levels: Integers, times: Floats, ended: Flags, following: Integers
) -> Parts:
    """The length of each stay, and the level after it if there is a choice. Priors may cover other levels too."""
    stays, jumps = np.empty((2, len(levels))), np.full((2, len(levels)), np.nan)
    owners, firsts = level_of_states(chain.phases), edges_of(chain.phases)[:-1]
    for level in np.flatnonzero(np.bincount(levels)):
        chosen, inside = np.flatnonzero(levels == level), np.flatnonzero(owners == level)
        silent, onward = chain.moves[0][np.ix_(inside, inside)], np.add.reduceat(chain.moves[1][inside], firsts, axis=1)
        starts, exits = priors[np.ix_(chosen, inside)] + 1e-300, onward.sum(axis=1)  # a filter's row can underflow
        starts /= starts.sum(axis=1, keepdims=True)
        if isinstance(chain, DiscreteChain):
            sooner, laws = waited(starts, partial(Power.of_steps, silent[None]), times[chosen] - 1)
            by_now = sooner + (1 - sooner) * (laws @ exits)
        else:
            sooner, laws = waited(starts, partial(Wait.of, silent[None], exits[None]), times[chosen])
            by_now = sooner
        stays[:, chosen] = sooner, np.where(ended[chosen], by_now, 1.0)
        known = following[chosen] != UNSEEN
        jumps[:, chosen[known]] = among(laws[known], onward.T, following[chosen[known]])
    return {"dwells": Bounds(*stays)} | ({"next levels": Bounds(*jumps)} if len(chain.phases) > 2 else {})
