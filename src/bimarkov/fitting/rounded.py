"""Durations that were rounded so coarsely that many are zero."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bimarkov.data.arrivals import Arrivals
from bimarkov.data.dwells import Dwells
from bimarkov.data.series import Series
from bimarkov.errors import InputError
from bimarkov.models.dwell_encoding import SPREADING
from bimarkov.models.phase_type import samples_of

# With 6% of zeros the fast rate of two came out 2% too high, and with 25% of them, 30% too high.
MOST_ZEROS, FEWEST_ZEROS = 0.1, 10


def require_fine_step(records: Sequence[Any], model: object, phases: object) -> None:
    """Refuse to draw starts with spare phases for such durations, since one of them would chase the zeros."""
    family = model.lower() if isinstance(model, str) else None
    if family == "phase-type" and isinstance(records[0], Arrivals | Series):
        parts = [samples_of(record) for record in records]
    elif family in ("continuous", "mmmp") and isinstance(records[0], Dwells):
        parts = [(record.durations, record.censored) for record in records]
    else:
        return
    ended = [durations[: len(durations) - censored] for durations, censored in parts]
    count, positive = sum(map(len, ended)), sum(map(np.count_nonzero, ended))
    if positive and count - positive >= max(MOST_ZEROS * count, FEWEST_ZEROS) and not np.all(np.asarray(phases) == 1):
        step = min(each.min(where=each > 0, initial=np.inf) for each in ended)
        raise InputError(
            f"{1 - positive / count:.0%} of the durations are zero, and the next shortest is {step:.6g}. Taken as "
            f"exact, they give wrong rates. Use one phase, or {SPREADING}."
        )
