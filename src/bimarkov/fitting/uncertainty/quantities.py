"""What the data can tell about a model even when they cannot tell its entries: its dwells and shares of time."""

from typing import Any, NamedTuple

import numpy as np

from bimarkov.errors import InputError
from bimarkov.models.arrivals import ArrivalModel
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.encoding import added_at
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.levels import level_of_states
from bimarkov.models.matrices import with_diagonal


class Quantity(NamedTuple):
    """A number, and what it must lie between."""

    value: float
    least: float = 0.0
    most: float = np.inf


def quantities(model: Any) -> dict[str, Quantity]:
    """Long-run properties of the observed process, by name. A model with no single long run has none."""
    chain = model.chain if isinstance(model, HiddenChain) else model
    if isinstance(model, HiddenChain) and len(chain.phases) == 1:
        return {}
    try:
        with np.errstate(all="ignore"):
            return _of_chain(chain)
    except (InputError, np.linalg.LinAlgError):
        return {}


def _of_chain(chain: Any) -> dict[str, Quantity]:
    law, seen, levels = chain.stationary, chain.moves[1:].sum(axis=0), level_of_states(chain.phases)
    leaving = -with_diagonal(chain.moves[0], seen.sum(axis=1))
    firsts = np.linalg.solve(leaving, np.ones(len(law)))
    seconds = 2 * np.linalg.solve(leaving, firsts) - firsts * isinstance(chain, DiscreteChain)
    flows, means, squares = (added_at(levels, law @ seen * each, len(chain.phases)) for each in (1.0, firsts, seconds))
    means, squares, shares = means / flows, squares / flows, np.bincount(levels, law)
    spreads = np.sqrt(np.maximum(squares / means**2 - 1, 0.0))
    if len(chain.phases) == 1:
        result = {"mean": Quantity(means[0]), "coefficient of variation": Quantity(spreads[0])}
        if not isinstance(chain, ArrivalModel):
            return result
        result = {"event rate": Quantity(flows[0])} | {f"{name} of gaps": each for name, each in result.items()}
        return result | ({"lag-1 correlation of gaps": Quantity(chain.correlation(), -1, 1)} if len(law) > 1 else {})
    result = {}
    for level, name in enumerate(chain.labels):
        result[f"share of time in level {name}"] = Quantity(shares[level], 0, 1)
        result[f"mean dwell in level {name}"] = Quantity(means[level])
        if chain.phases[level] > 1:
            result[f"coefficient of variation of dwells in level {name}"] = Quantity(spreads[level])
    return result
