"""Several identical copies of a chain, of which only the sum of the levels is seen (11.1)."""

import math
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.continuous_chain import MMMP, ContinuousChain, LevelModel
from bimarkov.models.levels import aggregated, level_of_states
from bimarkov.models.matrices import hollow


def superpose(chain: LevelModel, copies: int, shared: bool = False) -> ContinuousChain:
    """The sum of the levels of several copies of a chain. A state counts the copies that are in each of its states.

    The copies are independent. With `shared`, the chain is an MMMP and they all follow a single phase process, given
    which they are independent. The sum starts in its stationary law.

    >>> superpose(ContinuousChain([[-1, 1], [3, -3]]), 2).stationary.round(4).tolist()
    [0.5625, 0.375, 0.0625]
    """
    if not isinstance(chain, MMMP if shared else LevelModel) or chain.initial is not None:
        wanted = "an MMMP, whose phase the copies share," if shared else "a ContinuousChain or an MMMP"
        raise InputError(f"chain is a {type(chain).__name__}. Give {wanted} with no initial law.")
    copies = checks.whole_number(copies, "copies", 1, checks.MOST_STATES)
    phases: Any = len(chain.free["Q"]) if shared else 1
    levels = np.arange(len(chain.phases)) if shared else level_of_states(chain.phases)
    size = math.comb(len(levels) + copies - 1, copies)
    checks.state_count(size * phases, f"{copies} copies of the chain")
    members = np.array(list(combinations_with_replacement(range(len(levels)), copies)))
    if shared:
        G: Any = np.kron(np.eye(size), chain.free["Q"])
        for phase, rates in enumerate(chain.free["generators"]):
            G[phase::phases, phase::phases] = _moves(members, rates)
    else:
        G = _moves(members, hollow(chain.links))
    total = aggregated(G, levels[members].sum(axis=1).repeat(phases))
    return ContinuousChain.unchecked({"G": total.matrix}, phases=total.phases, labels=total.labels)


def _moves(members: Integers, rates: Floats) -> Floats:
    """The rates between sorted lists of the copies' states. One copy moves at a time."""
    lists = members.tolist()
    places, moves = {tuple(each): place for place, each in enumerate(lists)}, np.zeros((len(lists),) * 2)
    for place, states in enumerate(lists):
        for source in set(states):
            k = states.index(source)
            for target in np.flatnonzero(rates[source]).tolist():
                after = tuple(sorted([*states[:k], target, *states[k + 1 :]]))
                moves[place, places[after]] = states.count(source) * rates[source, target]
    return moves
