"""Doing a sweep's tasks: on threads, or on workers that each keep a shard of a long track.

A task is the same stripes wherever it runs, so the result is too. Only a few numbers a stripe travel.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.engine import workers
from bimarkov.engine.job import BEGIN, LENGTH, Job
from bimarkov.engine.threads import for_each
from bimarkov.engine.track import Track, read_only

LEAST_SHARDED = 2**18  # observations; fewer are swept sooner than a message goes and returns
LARGEST_SHARD = 2**24


class Task(NamedTuple):
    """A call of `work(job, stripes, *arguments)`. All the stripes lie in or beside one of the track's own tasks."""

    home: int
    stripes: Integers  # the last axis has a stripe's columns
    arguments: tuple[Any, ...]


class _Shard(NamedTuple):
    """Some stretches of a track, end to end."""

    values: Floats
    kinds: Any
    origins: Integers  # where each stretch begins in the track
    offsets: Integers  # and here


def do(work: Callable[..., Any], job: Job, track: Track, tasks: Sequence[Task]) -> list[Any]:
    """The result of each task."""
    if len(tasks) == 1:
        return [work(job, tasks[0].stripes, *tasks[0].arguments)]
    results: dict[int, Any] = {}
    team = workers.current.get()
    if team is None or len(job.out) or len(track.values) < LEAST_SHARDED:
        for_each(lambda k: results.update({k: work(job, tasks[k].stripes, *tasks[k].arguments)}), range(len(tasks)))
    else:
        shards, bare = _shards(team, track), job._replace(values=job.values[:0], kinds=job.kinds[:0])
        shares: dict[workers.Placed, list[int]] = {}
        for k, task in enumerate(tasks):
            shares.setdefault(shards[task.home], []).append(k)
        calls = [(shard, partial(_on_shard, work, bare, [tasks[k] for k in share])) for shard, share in shares.items()]
        for share, found in zip(shares.values(), team.map(calls), strict=True):
            results.update(zip(share, found, strict=True))
    return [results[k] for k in range(len(tasks))]


def _shards(team: workers.Workers, track: Track) -> list[workers.Placed]:
    """The shard of each of the track's tasks."""
    if track not in team.placed:
        count = min(max(team.count, len(track.values) // LARGEST_SHARD), len(track.tasks))
        team.placed[track] = []
        for homes in np.array_split(np.arange(len(track.tasks)), count):
            part = slice(track.tasks[homes[0]].start, track.tasks[homes[-1]].stop)
            team.placed[track] += [workers.Placed(partial(_cut_out, track, part))] * len(homes)
    return team.placed[track]


def _cut_out(track: Track, part: slice) -> _Shard:
    """Some stripes with their overlaps. Neighbouring stretches repeat what they share."""
    lead_in, stripes, lead_out = track.with_overlaps[:, part]
    origins = stripes[:, BEGIN] - lead_in[:, LENGTH]
    order = np.lexsort((stripes[:, BEGIN], origins))
    origins, ends = origins[order], (stripes[:, BEGIN] + stripes[:, LENGTH] + lead_out[:, LENGTH])[order]
    stretches = [slice(*pair) for pair in zip(origins.tolist(), ends.tolist(), strict=True)]
    values, kinds = (np.concatenate([array[each] for each in stretches]) for array in (track.values, track.kinds))
    return _Shard(values, kinds, origins, np.cumsum(ends - origins) - (ends - origins))


def _on_shard(work: Callable[..., Any], job: Job, tasks: Sequence[Task], shard: _Shard) -> list[Any]:
    job = job._replace(values=read_only(shard.values, np.float64), kinds=read_only(shard.kinds, np.uint16))
    results = []
    for task in tasks:
        stripes = task.stripes.copy()
        # An overlap may begin where the next stretch does, which holds it just as well.
        stretch = np.searchsorted(shard.origins, stripes[..., BEGIN], side="right") - 1
        stripes[..., BEGIN] += (shard.offsets - shard.origins)[stretch]
        stripes[..., BEGIN] *= stripes[..., LENGTH] > 0
        results.append(work(job, stripes, *task.arguments))
    return results
