"""All that a model gives the sweep for records with missed events, and the way back from the sweep's gradient."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats, identity
from bimarkov.engine.interpolated import Interpolated
from bimarkov.engine.lookup import Lookup
from bimarkov.engine.stage import Pair
from bimarkov.models.continuous import ContinuousModel
from bimarkov.models.missed.apparent import Apparent
from bimarkov.models.missed.layout import Layout
from bimarkov.models.missed.traced import Tape, Traced, assembled, unwind


class Boundary(NamedTuple):
    """What settles a record's start and end vectors."""

    dead_time: float
    critical_time: float | None
    first_level: int
    last_level: int
    censored: bool


class Parts:
    """For layouts that come in pairs, one for each level.

    Each matrix or vector stands in the first corner of its place, which has room for the larger level.

    Attributes:
        apparent: The apparent process under each dead time.
        jumps: The jump out of each layout's level.
        starts, ends: The vectors of each boundary.
    """

    def __init__(
        self, model: ContinuousModel, layouts: Sequence[Layout], boundaries: Sequence[Boundary], traced: bool
    ) -> None:
        self.model, self._size = model, max(model.phases)
        self._tape: Tape = []
        tape = self._tape if traced else None
        self._G = Traced(model.generator, tape)
        self._initial = None if model.initial is None else Traced(model.initial[None], tape)
        self.apparent = {each.dead_time: Apparent(model, each.dead_time, self._G) for each in layouts[::2]}
        self._tables: list[Traced] = []
        self._decays: list[float] = []
        self._owners: list[int] = []  # each table's layout
        jumps = []
        for number, layout in enumerate(layouts):
            survivor = self.apparent[layout.dead_time].levels[number % 2]
            exact = survivor.exact()
            self._tables += [*exact, survivor.asymptotic(layout, survivor.right)]
            self._decays += [0.0] * len(exact) + [survivor.decay]
            self._owners += [number] * (len(exact) + 1)
            jumps.append(survivor.jump)
        starts, ends = zip(*map(self._vectors, boundaries), strict=True)
        self._stacks = self._stacked(jumps, 2), self._stacked(starts, 1), self._stacked(ends, 1)
        self.jumps, self.starts, self.ends = (np.maximum(stack.value, 0.0) for stack in self._stacks)

    def _vectors(self, boundary: Boundary) -> tuple[Traced, Traced]:
        apparent = self.apparent[boundary.dead_time]
        if boundary.critical_time:
            return apparent.group_vectors(boundary.critical_time)
        last = apparent.levels[boundary.last_level]
        end = Traced(np.ones(last.size)) if boundary.censored else last.jump.row_sums()
        return apparent.entry(boundary.first_level, self._initial), end

    def _stacked(self, arrays: Sequence[Traced], axes: int) -> Traced:
        shapes = [array.value.shape if axes == 2 else (array.value.size,) for array in arrays]
        corners = [(number, *map(slice, shape)) for number, shape in enumerate(shapes)]
        return assembled(np.zeros((len(arrays), *[self._size] * axes)), *zip(corners, arrays, strict=True))

    def step(self) -> Pair:
        """Kind 0 is no jump, and kind k + 1 is the jump out of the level of layout k."""
        return self._step(self.jumps, [table.value for table in self._tables])

    def scoring_step(self) -> Pair:
        """The same with the rates of leaving moved from each jump to the dwell that it ends, to score whole dwells."""
        exits = self.jumps.sum(axis=2, keepdims=True)
        exits += 1e-9 * exits.max() + 1e-300  # some states have no way out
        tables = zip(self._tables, self._owners, strict=True)
        return self._step(self.jumps / exits, [each.value * exits[k, : each.value.shape[1]] for each, k in tables])

    def _step(self, jumps: Floats, tables: Sequence[Floats]) -> Pair:
        lookup = Lookup.of(np.concatenate([identity(self._size)[None], jumps]))
        return Pair.of(lookup, Interpolated.of(tables, self._decays, self._size))

    def pull_back(
        self, for_step: tuple[Floats, Floats], for_starts: Floats, for_ends: Floats
    ) -> tuple[Floats, Floats | None]:
        """The gradients for every entry of the generator, and for any initial law. Traced parts give them once."""
        for_jumps, for_tables = for_step
        for stack, pull in zip(self._stacks, (for_jumps[1:], for_starts, for_ends), strict=True):
            if stack.tape is not None:  # censored ends are constants
                stack.pull += pull
        for table in self._tables:
            table.pull += for_tables[: table.value.size].reshape(table.value.shape)
            for_tables = for_tables[table.value.size :]
        unwind(self._tape)
        return self._G.pull, None if self._initial is None else self._initial.pull[0]
