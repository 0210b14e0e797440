"""A two-level chain as it appears through a dead time: what each dwell multiplies by, and the vectors at the ends."""

from functools import cached_property

import numpy as np

from bimarkov.engine.stationary import stationary_pullback
from bimarkov.errors import InputError
from bimarkov.models.base import stationary_law
from bimarkov.models.continuous import ContinuousModel, hollow
from bimarkov.models.missed.survivor import Survivor
from bimarkov.models.missed.traced import Traced, assembled

SHUT, OPEN = 0, 1
MOST_MOVES = 1e5  # of any state within a dead time


class Apparent:
    """The apparent process. Its vectors are rows, for the moment one dead time after a dwell begins."""

    def __init__(self, model: ContinuousModel, dead_time: float, G: Traced | None = None) -> None:
        require_two_levels(model)
        self.G = G = G or Traced(model.generator)
        fastest = -G.value.min()
        if fastest * dead_time > MOST_MOVES:
            raise InputError(
                f"The dead time is {dead_time:g} and the model has a rate of {fastest:g}, but the limit on their "
                f"product is {MOST_MOVES:g}. Give the rates and the data in the same unit of time."
            )
        self.states = shut, opened = slice(0, model.phases[0]), slice(model.phases[0], len(G.value))
        self.levels = Survivor(G, shut, opened, dead_time), Survivor(G, opened, shut, dead_time)

    @cached_property
    def occupancy(self) -> Traced:
        """The stationary law of the chain in which missed stays, and each dwell's first dead time, take no time."""
        parts = [((own, own), level.silent) for own, level in zip(self.states, self.levels, strict=True)]
        parts += [((self.states[a], self.states[1 - a]), self.levels[a].jump) for a in (SHUT, OPEN)]
        rates = assembled(np.zeros(self.G.value.shape), *parts)
        moves = np.maximum(hollow(rates.value), 0.0)
        law = stationary_law(moves)
        return Traced(law[None], (rates,), lambda g: (stationary_pullback(moves, law, g[0]),))

    def flow_into(self, level: int) -> Traced:
        """The long-run flow into each state of a level, at the very start of its apparent dwells."""
        other = self.states[1 - level]
        return self.occupancy[:, other] @ self.G[other, self.states[level]]

    def entry(self, level: int, initial: Traced | None = None) -> Traced:
        """The law in a level's dwell, which began in equilibrium or by an initial law over all the states."""
        flow = self.flow_into(level) if initial is None else initial[:, self.states[level]]
        return _law(flow @ self.levels[1 - level].other_stay, f"No dwell in level {level} outlasts the dead time")

    def group_vectors(self, critical_time: float) -> tuple[Traced, Traced]:
        """The start and end vectors of a group that lies between two shut times longer than the critical time."""
        long_shut = self.levels[SHUT].beyond(critical_time)
        start = _law(self.entry(SHUT) @ long_shut, f"No shut time outlasts the critical time, {critical_time:g},")
        return start, self.levels[OPEN].jump @ long_shut @ ones(long_shut.value.shape[1])


def ones(size: int) -> Traced:
    """A column of ones."""
    return Traced(np.ones((size, 1)))


def _law(weights: Traced, trouble: str) -> Traced:
    if not weights.value.sum() > 1e-290:
        raise InputError(f"{trouble} under this model. Give it slower rates, in the data's unit of time.")
    return weights.normalised()


def require_two_levels(model: ContinuousModel) -> None:
    if len(model.phases) != 2:
        raise InputError(
            f"A dead time or a critical time needs two levels, but the model has {len(model.phases)}. Merge the "
            "levels into shut and open, or fit the raw signal with a hidden chain."
        )
