"""Samples prepared for a channel: as rows and laws for the sweep, and a way back from its sums to parameters."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.data.checks import chunks
from bimarkov.engine.emission import Laws, Table
from bimarkov.errors import InputError
from bimarkov.models.domains import Domain, Evidence
from bimarkov.models.encoding import Arrays

if TYPE_CHECKING:
    from bimarkov.models.channels.base import Channel

MOST_DIRECT = 4096  # whole numbers below this are their own rows in a table, so they need no second array
MOST_GATHERED = 2**17  # table entries; the weights on a larger table are taken from the smoother


def present(samples: Floats) -> Flags:
    """Which samples are not missing altogether."""
    known = samples == samples
    if samples.ndim == 1:
        return np.asarray(known)
    result = known[:, 0].copy()  # the first component settles most, and NumPy is slow along short rows
    result[~result] = known[~result].any(axis=1)
    return result


class Emissions(ABC):
    """Samples, prepared once for every channel of one kind and shape."""

    rows: Floats
    """What the stage sees: a row for each sample."""

    def __init__(self, samples: Floats) -> None:
        self.samples = samples
        self.observations = sum(int(np.count_nonzero(present(chunk))) for _, chunk in chunks(samples))

    @abstractmethod
    def laws(self, channel: Any) -> Laws:
        """The channel's laws, as the sweep takes them."""

    @abstractmethod
    def findings(
        self, channel: Any, gradient: Any, shares: Callable[[], Floats]
    ) -> tuple[dict[str, Evidence], Callable[[], Arrays]]:
        """Evidence and moments, from the stage's gradient. `shares` smooths each law's probability, at some cost."""

    def domains(self, channel: Any) -> dict[str, Domain]:
        """Where each parameter may go in a fit to these samples."""
        return dict(channel.domains())

    def is_doubtful(self, channel: Any, counts: Floats) -> bool:
        """See `Encoding.is_doubtful`. `counts` has the number of samples that each law is expected to explain."""
        return False

    def log_densities(self, channel: Any, part: slice | Integers) -> Floats:
        """For some of the samples, a row per law and a column per sample."""
        samples = self.samples[part]
        known = present(samples)
        if known.all():
            return np.ascontiguousarray(channel.log_density(samples).T)
        logs = np.zeros((len(channel), len(samples)))
        if known.any():
            logs[:, known] = channel.log_density(samples[known]).T
        return logs


class Tabulated(Emissions):
    """For any channel: its log-density is taken once for each distinct sample."""

    def __init__(self, samples: Floats) -> None:
        super().__init__(samples)
        counts = _whole_counts(samples)
        if counts is None:
            known, codes = present(samples), np.full(len(samples), np.nan)
            self.distinct, codes[known] = np.unique(
                samples[known], axis=0 if samples.ndim > 1 else None, return_inverse=True
            )
            self.rows, self._places = codes[:, None], np.arange(len(self.distinct))
        else:
            self.rows, self._places = samples[:, None], np.flatnonzero(counts)
            self.distinct = self._places.astype(np.float64)
        self._size = int(self._places.max(initial=0)) + 1

    def _table(self, channel: Channel) -> Floats:
        logs, table = np.asarray(channel.log_density(self.distinct)), np.zeros((self._size, len(channel)))
        if logs.shape != (len(self.distinct), len(channel)) or not np.all(logs < np.inf):
            raise InputError(
                f"{type(channel).__name__}.log_density gave NaN, infinity or the wrong shape, {logs.shape}. It must "
                f"give numbers or minus infinity, in the shape {(len(self.distinct), len(channel))}."
            )
        table[self._places] = logs
        return table

    def laws(self, channel: Channel) -> Laws:
        return Table.of(self._table(channel), self._size * len(channel) <= MOST_GATHERED)

    def findings(
        self, channel: Channel, gradient: Floats | None, shares: Callable[[], Floats]
    ) -> tuple[dict[str, Evidence], Callable[[], Arrays]]:
        if gradient is None:
            codes = np.nan_to_num(self.rows[:, 0], nan=self._size).astype(np.int64)
            gradient = np.column_stack([np.bincount(codes, column, self._size + 1) for column in shares().T])
        weights = gradient[self._places]
        return channel.evidence(self.distinct, weights), lambda: channel.moments(self.distinct, weights)


def _whole_counts(samples: Floats) -> Integers | None:
    """How often each small whole number occurs, or None if the samples hold anything else."""
    counts = np.zeros(MOST_DIRECT, np.int64)
    if samples.ndim > 1:
        return None
    for _, chunk in chunks(samples):
        known = chunk[chunk == chunk]
        if not np.all((known >= 0) & (known < MOST_DIRECT) & (known == np.floor(known))):
            return None
        counts += np.bincount(known.astype(np.int64), minlength=MOST_DIRECT)
    return counts
