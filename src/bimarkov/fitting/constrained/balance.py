"""Detailed balance: around every cycle, the product of the rates is the same in both directions."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import ConstraintError
from bimarkov.fitting.constrained.equations import Product
from bimarkov.fitting.constrained.space import Space
from bimarkov.models.continuous import ContinuousModel
from bimarkov.models.matrices import hollow

FACTOR = 1 + 2.0**-6


def _rates(model: Any) -> Floats:
    """A matrix for each kind of move, since moves that look different must each balance."""
    return hollow(model.moves if isinstance(model, ContinuousModel) else model.links[None])


def cycles(space: Space, values: Floats) -> Iterator[Product]:
    """An equation for each independent cycle of each model. `values` are zero only where a parameter must be."""
    rates = np.array([_rates(model) for model in space.models(values)])
    used = rates > 0
    for *_, source, target in np.argwhere(used & ~used.mT)[:1]:
        raise ConstraintError(
            f"Detailed balance cannot hold: state {source} leads to state {target}, but no such move leads back. "
            "Allow the move back, or forbid both."
        )

    def log_ratios(factors: Floats) -> Floats:
        """For each move, how its rate over that of the move back changes."""
        changed = np.array([_rates(model) for model in space.models(values * factors)])
        logs = np.log(np.divide(changed, rates, out=np.ones(rates.shape), where=used))
        return np.asarray(logs - logs.mT)

    # The power of each parameter in each ratio, and a check on all of them together.
    powers = np.stack([log_ratios(np.where(row, FACTOR, 1.0)) for row in np.eye(len(values))], -1) / np.log(FACTOR)
    trial = np.random.default_rng(0).uniform(-0.2, 0.0, len(values))
    misfits = log_ratios(np.exp(trial)) - powers @ trial
    logs = np.log(np.where(used, rates, 1.0))
    drops = np.concatenate([powers, misfits[..., None], (logs - logs.mT)[..., None]], axis=-1)
    for around in (each for pair in zip(used, drops, strict=True) for each in _around_cycles(*pair)):
        exponents, (misfit, imbalance) = around[:-2].round(9), around[-2:]
        places = np.flatnonzero(exponents)
        if abs(misfit) > 1e-8 or np.any(space.region.low[places] < 0):
            raise ConstraintError(
                "Detailed balance needs each rate in a cycle to be a product of positive parameters. "
                "Let the function compute one rate of each cycle from the others instead."
            )
        if len(places) or abs(imbalance) > 1e-9:
            yield Product(places, exponents[places], float(exponents[places] @ np.log(values[places]) - imbalance))


def _around_cycles(used: Any, drops: Floats) -> Iterator[Floats]:
    """Grow a tree, and give the sum of the drops around the cycle that each other move closes."""
    heights: dict[int, Floats] = {}
    for root in range(used.shape[1]):
        waiting = [] if root in heights else [root]
        heights.setdefault(root, np.zeros(drops.shape[-1]))
        for source in waiting:
            for kind, target in np.argwhere(used[:, source]).tolist():
                reached = heights[source] + drops[kind, source, target]
                if target not in heights:
                    heights[target] = reached
                    waiting.append(target)
                elif source < target:
                    yield reached - heights[target]
