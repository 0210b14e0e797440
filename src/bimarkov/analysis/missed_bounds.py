"""The predictive distribution of each dwell in records that have a dead time or a critical time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bimarkov.analysis.bounds import Bounds, Parts
from bimarkov.data.dwells import Dwells
from bimarkov.models.continuous_chain import LevelModel

if TYPE_CHECKING:
    from bimarkov.models.missed.encoding import MissedEncoding


def of_apparent_dwells(chain: LevelModel, records: Sequence[Dwells]) -> Parts:
    """A shut time within a group is known to be below the critical time."""
    encoding: MissedEncoding = chain.encode(records)  # type: ignore[assignment]
    durations, lengths = np.concatenate([record.durations for record in records]), list(map(len, records))
    limits = np.repeat([record.critical_time or np.inf for record in records], lengths)
    below = np.empty(len(durations))
    for own, level, law in encoding.predictive_laws(chain):
        below[own] = law.cdf(durations[own]) / (law.cdf(limits[own]) if level == 0 else 1.0)
    above = below.copy()
    above[(np.cumsum(lengths) - 1)[[record.censored for record in records]]] = 1.0
    return {"dwells": Bounds(below, above)}
