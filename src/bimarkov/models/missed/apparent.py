"""A two-level chain as it appears through a dead time: what each dwell multiplies by, and the vectors at the ends."""

from functools import cached_property

import numpy as np

from bimarkov.engine.stationary import stationary_pullback
from bimarkov.errors import InputError
from bimarkov.models.base import stationary_law
from bimarkov.models.continuous import ContinuousModel
from bimarkov.models.levels import same_level
from bimarkov.models.missed.stays import Stays
from bimarkov.models.missed.survivor import Survivor
from bimarkov.models.missed.traced import Traced, derived

SHUT, OPEN = 0, 1
ROUNDING = 1e-17


class Apparent:
    """The apparent process. Its vectors are rows, for the moment one dead time after a dwell begins."""

    def __init__(self, model: ContinuousModel, dead_time: float, G: Traced | None = None) -> None:
        require_two_levels(model)
        G = G or Traced(model.generator)
        self.states = shut, opened = slice(0, model.phases[0]), slice(model.phases[0], len(G.value))
        self.stays = stays = Stays(G, same_level(model.phases).astype(np.float64), dead_time)
        if min(stays.lasting.value[own, own].max() for own in self.states) < ROUNDING:  # the slowest mode is lost in it
            raise too_fast(model, dead_time)
        self.levels = Survivor(stays, shut, opened), Survivor(stays, opened, shut)

    @cached_property
    def occupancy(self) -> Traced:
        """The stationary law of the chain in which missed stays, and each dwell's first dead time, take no time."""
        rates = self.stays.silent + self.stays.jumps
        moves = np.maximum(rates.value, 0.0)
        law = stationary_law(moves)
        return derived(law[None], (rates,), lambda g: (stationary_pullback(moves, law, g[0]),))

    def entry(self, level: int, initial: Traced | None = None) -> Traced:
        """The law in a level's dwell, which began in equilibrium or by an initial law over all the states."""
        flow = self.occupancy @ self.stays.jumps if initial is None else initial @ self.stays.lasting
        return _law(flow[:, self.states[level]], f"No dwell in level {level} outlasts the dead time")

    def group_vectors(self, critical_time: float) -> tuple[Traced, Traced]:
        """The start and end vectors of a group that lies between two shut times longer than the critical time."""
        long_shut = self.levels[SHUT].beyond(critical_time)
        start = _law(self.entry(SHUT) @ long_shut, f"No shut time outlasts the critical time, {critical_time:g},")
        return start, self.levels[OPEN].jump @ long_shut.row_sums()


def _law(weights: Traced, trouble: str) -> Traced:
    total = weights.value.sum()
    if not total > 1e-290:
        raise InputError(f"{trouble} under this model. Give it slower rates, in the data's unit of time.")
    law = weights.value / total
    return derived(law, (weights,), lambda g: ((g - np.vdot(g, law)) / total,))


def too_fast(model: ContinuousModel, dead_time: float) -> InputError:
    """The error for a model under which next to nothing would be seen."""
    return InputError(
        f"With rates up to {-model.generator.min():g}, a dwell that outlasts the dead time, {dead_time:g}, is too "
        "unlikely to compute. Start from slower rates, in the data's unit of time."
    )


def require_two_levels(model: ContinuousModel) -> None:
    if len(model.phases) != 2:
        raise InputError(
            f"A dead time or a critical time needs two levels, but the model has {len(model.phases)}. Merge the "
            "levels into shut and open, or fit the raw signal with a hidden chain."
        )
