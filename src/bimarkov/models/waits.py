"""Encodings whose step is a wait and a jump, `exp(G_aa t) G_ab` (3.9): exact event times, and dwells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers, identity
from bimarkov.data.checks import chunks
from bimarkov.engine.lookup import Lookup
from bimarkov.engine.sweep import Outcome
from bimarkov.engine.track import MOST_KINDS, Track
from bimarkov.engine.wait import Wait
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.continuous import ContinuousModel
from bimarkov.models.encoding import Encoding, Start, added_at

RUNAWAY = 10.0  # a phase this much quicker than the shortest positive wait can explain nothing but zeros
MOST_MOVES = 1e298  # in one wait, so that its length in the units of `Wait` is a float


class Kind(NamedTuple):
    """A kind of jump. Mark 0 stands for no jump at all, as at the end of a tail."""

    mark: int
    source: int
    target: int


class Pieces(NamedTuple):
    """A record's waits, cut at some times."""

    waits: Floats
    owners: Integers  # the wait that each piece was cut from
    stops: Integers  # for each time, the piece that ends there


def cut(waits: Floats, times: Any) -> Pieces:
    """Cut waits at times counted from their start. A time on the edge between two waits falls in the later one."""
    ends = np.cumsum(waits)
    times = times if isinstance(times, list | tuple) else np.atleast_1d(times)
    times = checks.numbers(times, "at", (None,)) if len(times) else np.empty(0)
    slack = 1 + 1e-9  # for a duration that was added up in another order
    remedy = f"Give times from 0 to the record's duration, {ends[-1]:.12g}."
    checks.require(times, (times >= 0) & (times <= ends[-1] * slack), "at", remedy)
    hosts = np.searchsorted(ends, times, side="right").clip(max=len(waits) - 1)
    owners = np.concatenate([hosts, np.arange(len(waits))])
    offsets = np.concatenate([np.minimum(times - np.append(0.0, ends)[hosts], waits[hosts]), waits])
    order = np.lexsort((offsets, owners))
    owners, offsets = owners[order], offsets[order]
    earlier = np.where(np.diff(owners, prepend=-1) == 0, np.roll(offsets, 1), 0.0)
    return Pieces(offsets - earlier, owners, np.argsort(order)[: len(times)])


class WaitEncoding(Encoding[ContinuousModel]):
    """Waits, each with a kind of jump. The kinds must be listed in the order of their target levels.

    The track may have further kinds, for a stage other than the jump. Those wait in the last level.
    """

    cure_for_zeros = "give the clock's tick as the resolution"
    opens_at_jump = True
    """Whether a record begins at an event or a change of level, and not at an arbitrary moment."""

    def __init__(
        self,
        model: ContinuousModel,
        track: Track,
        observations: int,
        kinds: Sequence[Kind],
        first_levels: Integers | None = None,
    ) -> None:
        super().__init__(track, observations, model.phases, first_levels)
        slots = self.slots
        self.longest = float(track.values.max())
        marks, sources, targets = np.array(kinds).T
        self.targets = targets
        self._bounds = np.append(np.searchsorted(targets, np.arange(len(slots))), float(MOST_KINDS))
        self._no_jump = marks == 0
        self._padding = slots == sum(model.phases)
        self._silent_places = self._places(model, np.zeros(len(slots), np.int64), slots, slots)
        self._jump_places = self._places(model, marks, slots[sources], slots[targets])
        self._jump_places[self._no_jump] = model.moves.size

    @staticmethod
    def _places(model: ContinuousModel, marks: Integers, sources: Integers, targets: Integers) -> Integers:
        """Where each entry of some blocks lies in the flattened moves. Padding lies just past their end."""
        states = sum(model.phases)
        rows, columns = sources[:, :, None], targets[:, None, :]
        places = (marks[:, None, None] * states + rows) * states + columns
        return np.where((rows == states) | (columns == states), model.moves.size, places)

    def stationary_start(self, model: ContinuousModel) -> Start:
        return model.start_at_jump() if self.opens_at_jump else model.start_in_time()

    def exits(self, model: ContinuousModel) -> Floats:
        """The rate of seen moves from each slot of each level."""
        return np.asarray(np.append(model.moves[1:].sum(axis=(0, 2)), 0.0)[self.slots])

    def blocks(self, model: ContinuousModel) -> tuple[Floats, Floats]:
        """Each level's silent moves and exit rates."""
        silent, exits = np.append(model.moves, 0.0)[self._silent_places], self.exits(model)
        if self._padding.any():  # padding must not outlast the real states
            exits = np.where(self._padding, (exits + silent.sum(axis=2)).max(axis=1, keepdims=True), exits)
        return silent, exits

    def wait(self, model: ContinuousModel) -> Wait:
        silent, exits = self.blocks(model)
        fastest = float((exits + silent.sum(axis=2)).max())
        if fastest * self.longest > MOST_MOVES:
            record, position = self.track.locate(int(self.track.values.argmax()))
            raise InputError(
                f"{self._place(record, self.observation_at(record, position))} lasts {self.longest:g}, and the model "
                f"has a rate of {fastest:g}, but the limit on their product is {MOST_MOVES:g}. Give the rates and the "
                "data in the same unit of time."
            )
        return Wait.of(silent, exits, self.longest, self._bounds)

    def jump(self, model: ContinuousModel, is_diagonal: bool = False) -> Lookup:
        matrices = np.append(model.moves, 0.0)[self._jump_places]
        matrices[self._no_jump] = identity(self.slots.shape[1])
        return Lookup.of(matrices, is_diagonal)

    def gathered(self, model: ContinuousModel, for_wait: Floats, for_jump: Floats) -> tuple[Floats, Floats]:
        """The stages' gradients as the pull on each move, and the expected time in each state."""
        size = model.moves.size
        pull = added_at(self._silent_places, for_wait, size) + added_at(self._jump_places, for_jump, size)
        pull = pull.reshape(model.moves.shape)
        return pull, pull[0].diagonal().copy()

    def final_states(self, model: ContinuousModel, outcome: Outcome) -> Floats:
        """For each record, the state probabilities at its end."""
        return outcome.finals

    def predict(self, model: ContinuousModel, outcome: Outcome, horizon: float) -> Floats:
        return np.asarray(self.final_states(model, outcome) @ model.transition(horizon))

    def unfinished(self) -> Integers:
        """The places in the track of waits that may be zero although no jump ends them."""
        return np.empty(0, np.int64)

    @cached_property
    def _shortest_beside_zeros(self) -> Floats:
        """Each level's shortest positive wait if its zeros make the likelihood unbounded, and otherwise zero."""
        waits, kinds, count = self.track.values[:, 0], self.track.kinds, len(self.slots)
        if waits.all():
            return np.zeros(count)
        zeros, shortest = np.zeros(count, np.int64), np.full(count, math.inf)
        for start, chunk in chunks(waits):
            levels = self.targets[kinds[start : start + len(chunk)]] if len(kinds) else np.zeros(len(chunk), np.int64)
            zeros += np.bincount(levels[chunk == 0], minlength=count)
            np.minimum.at(shortest, levels, np.where(chunk > 0, chunk, math.inf))
        unfinished = self.unfinished()
        zeros -= np.bincount(self.targets[kinds[unfinished[waits[unfinished] == 0]]], minlength=count)
        # A single phase must account for the level's positive waits too, if there are any.
        has_spare_phase = (~self._padding).sum(axis=1) > np.isfinite(shortest)
        return np.where((zeros > 0) & has_spare_phase, shortest, 0.0)

    def flaw(self, model: ContinuousModel) -> str | None:
        shortest = self._shortest_beside_zeros
        if not np.count_nonzero(shortest):
            return None
        for level in np.flatnonzero(shortest == math.inf)[:1]:
            place = f" in level {model.labels[level]!r}" * (len(shortest) > 1)
            return f"every {self.noun}{place} has length zero, so no rate fits. Give some of positive length."
        if (self.exits(model).max(axis=1) * shortest).max() > RUNAWAY:
            return (
                f"a rate ran away to explain {self.noun}s of length zero. Use fewer phases, or {self.cure_for_zeros}."
            )
        return None
