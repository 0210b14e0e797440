"""Continuous-time chains whose level is observed: the general one (2.1), and the MMMP (2.2.3)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bimarkov.arrays import Floats, edges_of
from bimarkov.data.checks import span
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import Record
from bimarkov.errors import InputError
from bimarkov.models import checks, levels
from bimarkov.models.continuous import ContinuousModel
from bimarkov.models.dwell_encoding import DwellEncoding
from bimarkov.models.encoding import Arrays, Encoding, joined, wrong_data
from bimarkov.models.matrices import hollow, reordered, with_diagonal
from bimarkov.words import counted

if TYPE_CHECKING:
    from bimarkov.models.missed.laws import ApparentLaw


class LevelModel(ContinuousModel):
    """A chain that is seen as dwells. Its states are ordered level by level, and `initial` is a law on all of them."""

    def _set_levels(self, free: Arrays, phases: tuple[int, ...], initial: Any, labels: Any) -> None:
        self._set(free, phases=phases, labels=levels.checked_labels(labels, len(phases)))
        self._set(free | checks.start(initial, self.links), **self.structure)

    @property
    def G(self) -> Floats:
        """The generator of the states."""
        return self.generator

    def level_is_markov(self) -> bool:
        """Whether the level is Markov by itself, whatever the initial law (2.1.5)."""
        return levels.level_is_markov(self.G, self.phases)

    def phase_is_markov(self) -> bool:
        """Whether the phase is Markov by itself, whatever the initial law (2.1.5). The levels must be of one size."""
        return levels.phase_is_markov(self.G, self.phases)

    def apparent_dwell(self, level: Any, dead_time: float) -> ApparentLaw:
        """The long-run law of a stay in one of two levels, as a recorder with this dead time shows it."""
        from bimarkov.models.missed.apparent import Apparent
        from bimarkov.models.missed.laws import ApparentLaw

        view, index = Apparent(self, span(dead_time, "dead_time")), levels.level_index(self.labels, level)
        return ApparentLaw(view.levels[index], view.entry(index).value[0])

    def encode(self, records: Sequence[Record]) -> Encoding[Any]:
        return self._encode_with_stops(records, None)

    def _encode_with_stops(self, records: Sequence[Any], times: Sequence[Any] | None) -> Encoding[Any]:
        if not isinstance(records[0], Dwells):
            raise wrong_data(self, records, "Dwells(levels, durations)")
        edges = edges_of([len(record) for record in records])
        indices = levels.level_indices(self.labels, joined([record.levels for record in records]), edges, "dwell")
        if any(record.dead_time or record.critical_time for record in records):
            from bimarkov.models.missed.encoding import MissedEncoding  # which loads scipy.linalg

            if times is not None:
                raise InputError(
                    "With a dead time or a critical time, states are known only as dwells end. Leave out at."
                )
            return MissedEncoding(self, records, indices)
        censored = np.array([record.censored for record in records])
        return DwellEncoding(self, indices, [record.durations for record in records], censored, times)

    def _simulate(self, n: int, rng: np.random.Generator, states: bool) -> tuple[Any, Any]:
        first, jumps = self._simulate_jumps(self._marked_by_source() if states else self.moves, n, rng)
        visited = levels.level_of_states(self.phases)[np.append(first, jumps.states[:-1])]
        return Dwells(np.array(self.labels)[visited], jumps.waits), jumps.marks - 1


class ContinuousChain(LevelModel):
    """A continuous-time bivariate chain with generator G, in which level a has `phases[a]` phases.

    `labels` says what the levels are called in the data, if not 0, 1, 2 and so on.

    >>> chain = ContinuousChain([[-2, 2, 0], [0, -2, 2], [1, 0, -1]], phases=[2, 1])
    >>> chain.dwell(0).mean()
    1.0
    """

    family = "continuous"

    def __init__(self, G: Any, phases: Any = None, initial: Any = None, labels: Any = None) -> None:
        rates = checks.off_diagonal(checks.square(G, "G"), "G")
        self._set_levels({"G": rates}, checks.block_sizes(phases, len(rates)), initial, labels)

    @classmethod
    def aggregate(cls, Q: Any, labels: Any, initial: Any = None) -> Self:
        """The chain seen when state i of the chain with generator Q shows only `labels[i]` (2.2.1).

        The levels come in the order of their labels, and the states of each keep their order.
        """
        Q = with_diagonal(checks.off_diagonal(checks.square(Q, "Q"), "Q"))
        return cls(*levels.aggregated(Q, labels, checks.start(initial, Q).get("initial")))

    def arguments(self) -> dict[str, Any]:
        return {"G": self.G, "phases": list(self.phases), "initial": self.initial, "labels": list(self.labels)}

    def ordered(self) -> Self:
        """The same process with the phases of each level in ascending order of their rate of leaving it."""
        order = np.lexsort((self.moves[1].sum(axis=1), levels.level_of_states(self.phases)))
        return self.with_free(reordered(self.free, order, {"G": (0, 1)}))

    def _fill_moves(self) -> Floats:
        within = levels.same_level(self.phases)
        return np.array([self.free["G"] * within, self.free["G"] * ~within])

    def pool(self, array: Floats) -> Arrays:
        return {"G": hollow(np.where(levels.same_level(self.phases), array[0], array[1]))}


class MMMP(LevelModel):
    """A Markov-modulated Markov process: the phase has generator Q, and in phase i the level has `generators[i]`."""

    family = "mmmp"

    def __init__(self, Q: Any, generators: Any, initial: Any = None, labels: Any = None) -> None:
        switches = checks.off_diagonal(checks.square(Q, "Q"), "Q")
        stack = checks.numbers(generators, "generators", (len(switches), None, None))
        for i, matrix in enumerate(stack):
            stack[i] = checks.off_diagonal(checks.square(matrix, f"generators[{i}]"), f"generators[{i}]")
        r, d, _ = stack.shape
        if d < 2:
            raise InputError("The generators have a single level. Give at least two, or use an MMPP for events.")
        checks.state_count(r * d, f"{counted(d, 'level')} of {counted(r, 'phase')}")
        self._set_levels({"Q": switches, "generators": stack}, (r,) * d, initial, labels)

    @property
    def Q(self) -> Floats:
        """The generator of the phase."""
        return with_diagonal(self.free["Q"])

    @property
    def generators(self) -> Floats:
        """The generator of the level in each phase."""
        return np.array([with_diagonal(rates) for rates in self.free["generators"]])

    def to_chain(self) -> ContinuousChain:
        """The same process as a general chain (2.21)."""
        return ContinuousChain(self.G, self.phases, self.initial, self.labels)

    def arguments(self) -> dict[str, Any]:
        return {"Q": self.Q, "generators": self.generators, "initial": self.initial, "labels": list(self.labels)}

    def ordered(self) -> Self:
        """The same process with its phases in ascending order of their total rate of changing level."""
        order = np.argsort(self.free["generators"].sum(axis=(1, 2)), kind="stable")
        free = reordered({name: self.free[name] for name in ("Q", "generators")}, order, {"Q": (0, 1)})
        if self.initial is not None:
            free["initial"] = self.initial.reshape(-1, len(order))[:, order].ravel()
        return self.with_free(free)

    def _fill_moves(self) -> Floats:
        d, r = len(self.phases), self.phases[0]
        moves = np.zeros((2, d, r, d, r))
        np.einsum("aiaj->aij", moves[0])[:] = self.free["Q"]
        np.einsum("aibi->iab", moves[1])[:] = self.free["generators"]
        return moves.reshape(2, d * r, d * r)

    def pool(self, array: Floats) -> Arrays:
        d, r = len(self.phases), self.phases[0]
        silent, seen = array.reshape(2, d, r, d, r)
        return {"Q": hollow(np.einsum("aiaj->ij", silent)), "generators": hollow(np.einsum("aibi->iab", seen))}
