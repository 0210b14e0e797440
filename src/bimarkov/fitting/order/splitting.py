"""Starts for a larger model, made by splitting states of a smaller one in two.

Two copies of a state that share its incoming moves give the same process as before. The copies are then made to
differ, since EM would never part them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers, edges_of
from bimarkov.data.records import Record
from bimarkov.fitting.starts.channels import known_samples
from bimarkov.models.channels import Categorical, Channel
from bimarkov.models.continuous_chain import MMMP
from bimarkov.models.encoding import Arrays
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.matrices import hollow

BETWEEN_PHASES = {"Q", "D0", "D1", "D", "G", "H", "S"}  # arrays whose last two axes both run over the states
LAWS = {"alpha"}
FROM_PHASE = {"rates", "generators"}  # arrays whose first axis does
TRACE = 1e-3
SLOW = 3e-3  # the share of moves that change a lasting regime


class _Manner(NamedTuple):
    """How to split. `turn` says which states do."""

    turn: int
    spread: float  # how unlike the copies are made
    lasting: bool = False  # whether they stand for slow regimes, which outlast the moves to other states


def splits(small: Any, blank: Any, sample: Sequence[Record], rng: np.random.Generator) -> list[Any]:
    """Models shaped like `blank`. The first is all but the same process as `small`; the others split in earnest."""
    turns = len(small.phases) if len(blank.phases) > len(small.phases) else max(small.phases)
    manners = [_Manner(-1, 1e-3), *(_Manner(turn, 0.7) for turn in range(max(turns, 2)))]
    manners += [_Manner(0, 0.3, lasting=True)] * (len(small.phases) in (1, len(blank.phases)))
    return [_split(small, blank, sample, *each) for each in zip(manners, rng.spawn(len(manners)), strict=True)]


def _split(small: Any, blank: Any, sample: Sequence[Record], manner: _Manner, rng: np.random.Generator) -> Any:
    turn, spread, lasting = manner
    chain, empty = (model.chain if isinstance(model, HiddenChain) else model for model in (small, blank))
    before, after = (model.phases[:1] if isinstance(model, MMMP) else model.phases for model in (chain, empty))
    levels = _with_copies(len(before), len(after), turn)
    firsts = edges_of(before)
    parents = np.concatenate(
        [firsts[a] + _with_copies(before[a], size, turn) for a, size in zip(levels, after, strict=True)]
    )
    free = _divided(chain.free, empty.free, parents, spread, lasting, rng)
    if isinstance(small, HiddenChain):
        free |= _divided_channel(small.channel, levels, sample, spread, rng).free
    return blank.with_free(free)


def _with_copies(before: int, after: int, turn: int) -> Integers:
    """The parent of each of `after` things, when `before` things take turns to split."""
    return np.sort(np.append(np.arange(before), (turn + np.arange(after - before)) % before))


def _divided(
    old: Arrays, blank: Arrays, parents: Integers, spread: float, lasting: bool, rng: np.random.Generator
) -> Arrays:
    size, siblings = len(parents), hollow(1.0 * (parents[:, None] == parents))
    shares, is_split = 1 / (1 + siblings.sum(axis=1)), siblings.sum(axis=1) > 0
    sides = np.where(np.diff(parents, prepend=-1) > 0, 1.0, -1.0) * is_split
    paces = np.exp(spread * sides * rng.uniform(0.5, 1.5, size))
    free = {}
    for name in blank:
        if name in LAWS:
            free[name] = (1 - spread * TRACE) * old[name][parents] * shares + spread * TRACE / size
        elif name in FROM_PHASE:
            free[name] = (old[name][parents].T * paces).T
        else:
            free[name] = _between(old[name], name, parents, shares, siblings) * paces[:, None]
            free[name] *= np.exp(spread * rng.normal(0, 0.5, free[name].shape) * (is_split[:, None] | is_split))
            free[name] *= 1 + lasting * (1 - SLOW) * np.outer(sides, sides) * (parents[:, None] != parents)
    # Let the copies change into each other, and bring back moves that the smaller model had given up.
    totals = _totals(free)
    totals = np.where(totals > 0, totals, _totals(blank))  # a lone state has no moves to set the pace
    silent = next(name for name in free if name in BETWEEN_PHASES)
    first = free[silent][0] if silent == "D" else free[silent]
    first += siblings * (totals * (SLOW if lasting else 10 ** rng.uniform(-2.5, -0.3)))[:, None]
    for name in free.keys() - LAWS:
        least = spread * TRACE / size * np.maximum(totals, TRACE * np.median(totals))
        trace = (np.ones(free[name].shape).T * least).T if name in FROM_PHASE else least[:, None]
        free[name] = np.where(blank[name] > 0, free[name] + trace, 0.0)
    if "H" in free:  # the moves have been made as if they were rates
        moves = hollow(free["H"])
        staying = old["H"].diagonal()[parents]
        leaving = np.clip(moves.sum(axis=1), 1e-300, None)
        kept = np.clip(1 - leaving, np.maximum(staying / 2, spread * TRACE), 1 - 1e-12)
        free["H"] = moves * ((1 - kept) / leaving)[:, None] + np.diag(kept)
    return free


def _between(array: Floats, name: str, parents: Integers, shares: Floats, siblings: Floats) -> Floats:
    """Moves into a split state are shared. What stood on its diagonal, such as an exit rate, stays on each copy's."""
    grown = array[..., parents[:, None], parents]
    result = np.where(np.eye(len(parents)), grown, grown * shares * (1 - siblings))
    if name in ("D1", "D"):  # a little of the events that keep the phase may change the copy
        result += 0.1 * siblings * grown * shares - 0.1 * np.eye(len(parents)) * grown * (1 - shares)
    return hollow(result) if name == "H" else result


def _totals(free: Arrays) -> Floats:
    """Each state's total of all its moves."""
    return np.asarray(sum(_row_totals(name, values) for name, values in free.items() if name not in LAWS))


def _row_totals(name: str, array: Floats) -> Floats:
    rows = array if name in FROM_PHASE else np.moveaxis(hollow(array) if name == "H" else array, -2, 0)
    return np.asarray(rows.reshape(len(rows), -1).sum(axis=1))


def _divided_channel(
    channel: Channel, levels: Integers, sample: Any, spread: float, rng: np.random.Generator
) -> Channel:
    """One copy of a law leans to the lower half of the samples that the law explains, and the other to the upper."""
    result = channel.take(levels)
    if len(levels) == len(channel):
        return result
    samples = known_samples(channel, sample)
    logs = channel.log_density(samples)
    weights = np.nan_to_num(np.exp(logs - logs.max(axis=1, keepdims=True)))[:, levels] + 1e-12
    keys = np.nan_to_num(samples.reshape(len(samples), -1)[:, rng.integers(samples[0].size)])
    if isinstance(channel, Categorical):
        keys = rng.normal(size=len(channel.symbols))[keys.astype(np.int64)]
    copies = np.flatnonzero(np.diff(levels) == 0)
    for copy in copies:
        is_low = keys < np.average(keys, weights=weights[:, copy])
        weights[:, copy : copy + 2] *= np.column_stack([is_low, ~is_low]) + 0.02
    leaning, is_split = result.reestimate(samples, weights).free, np.bincount(levels)[levels] > 1
    own = {name: values for name, values in result.free.items() if len(values) == len(result)}  # not shared by all
    moved = {name: values + ((leaning[name] - values).T * spread * is_split).T for name, values in own.items()}
    return result.with_free(result.free | moved)
