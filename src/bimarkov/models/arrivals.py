"""Arrival processes: the MMPP, the MAP and the BMAP (2.2.2, 2.2.4). They have one level, so their states are phases."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from bimarkov.arrays import Floats, Seed
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts, interval_width
from bimarkov.data.records import Record
from bimarkov.data.ticks import clock
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.arrival_encoding import ArrivalEncoding
from bimarkov.models.base import MOST_SIMULATED, law_at_jump
from bimarkov.models.continuous import ContinuousModel
from bimarkov.models.continuous_chain import MMMP, ContinuousChain
from bimarkov.models.count_encoding import ClockEncoding, CountEncoding
from bimarkov.models.count_simulation import simulate_counts
from bimarkov.models.encoding import Arrays, Encoding, wrong_data
from bimarkov.models.matrices import hollow, reordered, with_diagonal
from bimarkov.words import counted

LARGEST_BATCH = 65_535
MOST_ENTRIES = 2**22  # in all of a BMAP's matrices together


class ArrivalModel(ContinuousModel):
    """A hidden chain of phases, some of whose moves bring events. `initial` is the law of the phase at the start."""

    _phase_axes: ClassVar[dict[str, tuple[int, ...]]]

    def _set_arrivals(self, free: Arrays, switches: Floats, initial: Any) -> None:
        self._set(free | checks.start(initial, switches), phases=(len(switches),), labels=(0,))

    @property
    def event_rates(self) -> Floats:
        """The mean number of arrivals in a unit of time in each phase, a batch counting as its size."""
        return np.asarray(np.arange(len(self.moves)) @ self.moves.sum(axis=2))

    def level_is_markov(self) -> bool:
        """Whether the count of arrivals is Markov by itself (2.1.5), which makes it a compound Poisson process."""
        rates = self.moves[1:].sum(axis=2)
        return bool(np.allclose(rates, rates[:, :1], rtol=1e-9, atol=0))

    def phase_is_markov(self) -> bool:
        """Whether the phase is Markov by itself, as it is in every arrival model."""
        return True

    def to_bmap(self) -> BMAP:
        """The same process as a BMAP (2.3)."""
        return BMAP([self._between_events(), *self.moves[1:]], self.initial)

    def to_chain(self) -> ContinuousChain:
        """The chain whose level is the number of arrivals, modulo one more than the largest batch (2.20)."""
        d, r, _ = self.moves.shape
        checks.state_count(d * r, "Counting arrivals modulo the largest batch")
        moves = sum(np.kron(np.roll(np.eye(d), size, axis=1), self.moves[size]) for size in range(d))
        return ContinuousChain(with_diagonal(np.asarray(moves)), r, self._folded_initial(np.asarray(moves)))

    def _folded_initial(self, moves: Floats) -> Floats | None:
        """The initial law in each level of a chain that counts arrivals. Counting can make a chain reducible."""
        if self.initial is None and checks.reachable(moves).all():
            return None
        return np.tile(law_at_jump(self), len(self.moves)) / len(self.moves)

    def _between_events(self) -> Floats:
        return with_diagonal(self.moves[0], self.moves[1:].sum(axis=(0, 2)))

    def ordered(self) -> Self:
        """The same process with its phases in ascending order of event rate."""
        return self.with_free(reordered(self.free, np.argsort(self.event_rates, kind="stable"), self._phase_axes))

    def tallies(self, pull: Floats, occupation: Floats) -> dict[str, Any]:
        counts = self.moves * pull
        return {"jumps": counts[0], "events": counts[1:], "occupation": occupation}

    def encode(self, records: Sequence[Any]) -> Encoding[Any]:
        return CountEncoding(self, records) if isinstance(records[0], Counts) else self._encode_events(records, None)

    def _encode_with_stops(self, records: Sequence[Record], times: Sequence[Any]) -> Encoding[Any]:
        if isinstance(records[0], Counts):
            raise InputError("Counts give the phase only at the end of each interval. Leave out at.")
        return self._encode_events(records, times)

    def _encode_events(self, records: Sequence[Any], times: Sequence[Any] | None) -> Encoding[Any]:
        if not isinstance(records[0], Arrivals):
            raise wrong_data(self, records, "Arrivals(gaps), Arrivals.from_times(times) or Counts(counts, width)")
        tick = clock(records)
        return ClockEncoding(self, records, tick, times) if tick else ArrivalEncoding(self, records, times)

    def simulate(self, n: int, rng: Seed = None, states: bool = False, width: Any = None) -> Any:
        """A record of n events, or with a `width`, the `Counts` in n intervals of that length.

        With `states`, also the true phase at each row of `filter`.
        """
        if width is None:
            return super().simulate(n, rng, states)
        n, width = checks.whole_number(n, "n", 1, MOST_SIMULATED), interval_width(width)
        counts, phases = simulate_counts(self, n, width, checks.generator(rng), states)
        return (Counts(counts, width), phases) if states else Counts(counts, width)

    def _simulate(self, n: int, rng: np.random.Generator, states: bool) -> tuple[Any, Any]:
        _, jumps = self._simulate_jumps(self.moves, n, rng)
        return Arrivals(jumps.waits, jumps.marks if isinstance(self, BMAP) else None), jumps.states


class MMPP(ArrivalModel):
    """A Markov-modulated Poisson process: events come at `rates[i]` while the chain with generator Q is in phase i.

    >>> MMPP([[-1, 1], [3, -3]], rates=[0, 8]).rate
    2.0
    """

    family = "mmpp"
    _phase_axes: ClassVar = {"Q": (0, 1)}

    def __init__(self, Q: Any, rates: Any, initial: Any = None) -> None:
        switches = checks.off_diagonal(checks.square(Q, "Q"), "Q")
        rates = checks.non_negative(checks.numbers(rates, "rates", (len(switches),)), "rates")
        checks.require(rates, rates < checks.FASTEST, "rates", "Use a smaller unit of time.")
        self._set_arrivals({"Q": switches, "rates": rates}, switches, initial)

    @property
    def Q(self) -> Floats:
        """The generator of the phase."""
        return with_diagonal(self.free["Q"])

    @property
    def rates(self) -> Floats:
        """The event rate in each phase."""
        return self.free["rates"]

    def to_map(self) -> MAP:
        """The same process as a MAP (2.3)."""
        return MAP(self._between_events(), self.moves[1], self.initial)

    def to_mmmp(self) -> MMMP:
        """The MMMP whose level is the number of events modulo 2 (2.3)."""
        return MMMP(self.Q, self.rates[:, None, None] * np.array([[-1, 1], [1, -1]]), self.to_chain().initial)

    def arguments(self) -> dict[str, Any]:
        return {"Q": self.Q, "rates": self.rates, "initial": self.initial}

    def _fill_moves(self) -> Floats:
        return np.array([self.free["Q"], np.diag(self.rates)])

    def pool(self, array: Floats) -> Arrays:
        return {"Q": hollow(array[0]), "rates": array[1].diagonal()}


class MAP(ArrivalModel):
    """A Markovian arrival process: D1 has the rates of the moves that bring an event, and D0 those of the others."""

    family = "map"
    _phase_axes: ClassVar = {"D0": (0, 1), "D1": (0, 1)}

    def __init__(self, D0: Any, D1: Any, initial: Any = None) -> None:
        D0 = checks.square(D0, "D0")
        D1 = checks.non_negative(checks.square(D1, "D1", len(D0)), "D1")
        silent = checks.off_diagonal(D0, "D0", D1.sum(axis=1), "D0 + D1")
        self._set_arrivals({"D0": silent, "D1": D1}, silent + D1, initial)

    @property
    def D0(self) -> Floats:
        """The rates of moves without an event, with minus each phase's total rate on the diagonal."""
        return self._between_events()

    @property
    def D1(self) -> Floats:
        """The rates of moves with an event."""
        return self.free["D1"]

    def arguments(self) -> dict[str, Any]:
        return {"D0": self.D0, "D1": self.D1, "initial": self.initial}

    def _fill_moves(self) -> Floats:
        return np.array([self.free["D0"], self.free["D1"]])

    def pool(self, array: Floats) -> Arrays:
        return {"D0": hollow(array[0]), "D1": array[1]}


def check_batches(largest: int, phases: int) -> None:
    """Refuse a BMAP past the limits."""
    if largest > LARGEST_BATCH or (largest + 1) * phases**2 > MOST_ENTRIES:
        most = min(LARGEST_BATCH, MOST_ENTRIES // phases**2 - 1)
        raise InputError(
            f"The largest batch is {largest:,}, but with {counted(phases, 'phase')} the limit is {most:,}. "
            "Count the sizes in larger units."
        )


class BMAP(ArrivalModel):
    """A batch Markovian arrival process: `D[k]` has the rates of the moves that bring k arrivals at once."""

    family = "bmap"
    _phase_axes: ClassVar = {"D": (1, 2)}

    def __init__(self, D: Any, initial: Any = None) -> None:
        D = checks.numbers(D, "D", (None, None, None))
        if len(D) < 2:
            raise InputError("D has only one matrix. Give D0, and then one for each batch size from 1 up.")
        D0 = checks.square(D[0], "D[0]")
        check_batches(len(D) - 1, len(D0))
        D[0] = 0.0
        checks.non_negative(D, "D")
        D[0] = checks.off_diagonal(D0, "D[0]", D.sum(axis=(0, 2)), "the sum of D")
        self._set_arrivals({"D": D}, D.sum(axis=0), initial)

    @property
    def D(self) -> Floats:
        """The matrices D0, D1, D2 and so on. D0 has minus each phase's total rate on its diagonal."""
        return np.array([self._between_events(), *self.moves[1:]])

    def arguments(self) -> dict[str, Any]:
        return {"D": self.D, "initial": self.initial}

    def _fill_moves(self) -> Floats:
        return self.free["D"]

    def pool(self, array: Floats) -> Arrays:
        return {"D": np.concatenate([hollow(array[:1]), array[1:]])}
