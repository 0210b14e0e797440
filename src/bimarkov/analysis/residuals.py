"""Predictive residuals: how surprising each observation was, given the model and all that came before."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from bimarkov.analysis import missed_bounds, wait_bounds
from bimarkov.analysis.bounds import Parts
from bimarkov.analysis.goodness import Goodness, goodness
from bimarkov.analysis.sample_bounds import of_samples
from bimarkov.analysis.words import require_model
from bimarkov.arrays import Floats, Seed
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import as_records
from bimarkov.data.ticks import clock
from bimarkov.models import checks
from bimarkov.models.base import Model
from bimarkov.models.continuous_chain import LevelModel
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.phase_type import PhaseType

EDGE = 2.0**-53  # as near as a float comes to 1
OWN_STREAM = 0x7265736964


@dataclass(frozen=True, repr=False)
class Residuals:
    """Numbers that are independent and uniform on (0, 1) if the model is true. Records lie end to end.

    Attributes:
        parts: The residuals of each aspect of the data, such as "gaps" and "batch sizes". NaN where it is missing.
    """

    parts: dict[str, Floats]

    @property
    def uniform(self) -> Floats:
        """The first part: the predicted probability of a gap, dwell, count or sample below the one observed."""
        return next(iter(self.parts.values()))

    @property
    def normal(self) -> Floats:
        """The first part as standard normal scores."""
        return np.asarray(ndtri(self.uniform))

    @property
    def rescaled(self) -> Floats:
        """The first part as unit exponentials. For events, these are the gaps in rescaled time."""
        return -np.log1p(-self.uniform)

    def test(self) -> Goodness:
        """Test every part. With parameters fitted to the same data, a true model is rejected less often than stated."""
        return goodness(self.parts)

    def __repr__(self) -> str:
        return f"Residuals({', '.join(f'{len(values):,} {part}' for part, values in self.parts.items())})"


def residuals(model: Model, data: Any, rng: Seed = 0) -> Residuals:
    """The predictive residuals. That of a discrete, rounded or censored value is drawn from the range it leaves open.

    >>> from bimarkov import MMPP, Arrivals
    >>> residuals(MMPP([[0]], rates=[2]), Arrivals([0.5, 3])).rescaled.round(9).tolist()
    [1.0, 6.0]
    """
    generator, parts = own_stream(rng), {}
    for part, (low, high) in _bounds(model, as_records(data)[0], generator).items():
        parts[part] = (low + (high - low) * generator.random(len(low))).clip(EDGE, 1 - EDGE)
    return Residuals(parts)


def own_stream(rng: Seed) -> np.random.Generator:
    """Draws that owe nothing to those of a simulation that was given the same seed."""
    return np.random.default_rng([OWN_STREAM, int(checks.generator(rng).integers(2**63))])


def _bounds(model: Any, records: Sequence[Any], rng: np.random.Generator) -> Parts:
    require_model(model)
    model.encode(records)  # which refuses data of the wrong kind
    if isinstance(model, HiddenChain):
        return of_samples(model, records, rng)
    if isinstance(model, PhaseType):
        return wait_bounds.of_phase_type(model, records)
    if isinstance(model, DiscreteChain) and not isinstance(records[0], Dwells):
        return wait_bounds.of_runs(model, records)
    if isinstance(model, LevelModel) and any(record.dead_time or record.critical_time for record in records):
        return missed_bounds.of_apparent_dwells(model, records)
    if isinstance(model, LevelModel | DiscreteChain):
        return wait_bounds.of_dwells(model, records)
    if isinstance(records[0], Counts):
        return wait_bounds.of_counts(model, records)
    if tick := clock(records):
        return wait_bounds.of_ticks(model, records, tick)
    return wait_bounds.of_gaps(model, records)
