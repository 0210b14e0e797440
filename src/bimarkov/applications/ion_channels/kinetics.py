"""What a mechanism predicts: open probability, dwell components and bursts (Colquhoun and Hawkes 1982)."""

from typing import NamedTuple

import numpy as np

from bimarkov.applications.ion_channels.mechanism import Mechanism
from bimarkov.arrays import Floats
from bimarkov.engine.stationary import time_before_leaving
from bimarkov.errors import InputError
from bimarkov.models.missed.apparent import OPEN, SHUT
from bimarkov.models.missed.laws import Components
from bimarkov.models.phase_type import PhaseType


class Bursts(NamedTuple):
    """Runs of openings with no visit to the states `between`, as an ideal recorder would show them.

    Attributes:
        length: The law of the time from the start of a burst's first opening to the end of its last.
        start: The law of the open state in which a burst begins.
        openings: The mean number in a burst.
        open_time: The mean time open in a burst.
        gap: The mean shut time between bursts.
    """

    between: tuple[str, ...]
    length: PhaseType
    start: Floats
    openings: float
    open_time: float
    gap: float


class Kinetics:
    """One channel of a mechanism, in equilibrium at a concentration."""

    def __init__(self, mechanism: Mechanism, concentration: float | None = None) -> None:
        self.mechanism, self.chain = mechanism, mechanism.chain(concentration)
        self._is_open = np.isin(mechanism.states, mechanism.open)

    @property
    def occupancies(self) -> dict[str, float]:
        """The share of time in each state."""
        return dict(zip(self.mechanism.states, self.chain.stationary.tolist(), strict=True))

    @property
    def open_probability(self) -> float:
        return float(self.chain.stationary @ self._is_open)

    def open_times(self, dead_time: float = 0.0) -> Components:
        """The exponential components of the open periods, as a recorder with this dead time shows them."""
        return self.chain.apparent_dwell(OPEN, dead_time).components()

    def shut_times(self, dead_time: float = 0.0) -> Components:
        """The same for the shut periods."""
        return self.chain.apparent_dwell(SHUT, dead_time).components()

    def bursts(self) -> Bursts:
        """Bursts, which end on reaching one of the mechanism's states `between_bursts`."""
        moves, opened, states = self.chain.links, self._is_open, self.mechanism.states
        between = self.mechanism.between_bursts or (states[int(moves[~opened].sum(axis=1).argmin())],)
        ending = np.isin(states, between)
        gaps = ~opened & ~ending
        # From each state, the chances of where the burst next opens, if it does before it ends.
        reopening = np.eye(len(states))[:, opened]
        in_gaps = time_before_leaving(moves[np.ix_(gaps, gaps)], moves[np.ix_(gaps, ~gaps)].sum(axis=1))
        reopening[gaps] = in_gaps @ moves[np.ix_(gaps, opened)]
        goes_on, stops = reopening.sum(axis=1), 1.0 * ending
        stops[gaps] = in_gaps @ moves[np.ix_(gaps, ending)].sum(axis=1)
        flow = self.chain.stationary[ending] @ moves[ending] @ reopening
        if not flow.sum() > 0:
            raise InputError("At this concentration no burst ever begins. Give a higher one.")
        # A gap counts towards the length only if the channel reopens, so its moves are conditioned on that.
        inside = goes_on > 0
        within = moves[np.ix_(inside, inside)] * goes_on[inside] / goes_on[inside, None]
        is_open, exits, start = opened[inside], (opened * (moves @ stops))[inside], flow / flow.sum()
        law = np.zeros(len(within))
        law[is_open] = start
        times, length = law @ time_before_leaving(within, exits), PhaseType.from_rates(law, within, exits)
        openings = 1 + (times[~is_open] @ within[np.ix_(~is_open, is_open)]).sum()
        return Bursts(
            between, length, start, float(openings), float(times @ is_open), float(1 / flow.sum() - times.sum())
        )
