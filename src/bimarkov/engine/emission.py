"""Stages that weigh each state by the density of a sample, `diag(b(y))`.

`Emit` does the weighing, and takes the densities from one of three kinds of `Laws`. A sample that is NaN has density
1 under every law. The gradient is a set of sums over the samples, weighted by the smoothed probability of each law.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.jit import inline, kernel_method
from bimarkov.engine.lanes import WIDTH, Lanes, exp_like, first, larger, plain, where
from bimarkov.engine.precision import Numbers, narrow
from bimarkov.engine.rows import Rows, add_to, entries, one_lane, plain_rows
from bimarkov.engine.stage import copy, dot, notes

LOWEST_SHIFT = -1e300  # keeps a sample that no law allows from giving infinity minus infinity


class Laws(Protocol):
    """Laws for a sample, as a named tuple. Both kernels may use `spare_rows` rows after the one for each law."""

    @property
    def sum_count(self) -> int:
        """How many running sums `gather` adds to."""

    @property
    def spare_rows(self) -> int: ...

    @kernel_method
    def write_logs(self, seen: Rows, logs: Rows) -> None:
        """Write the sample's log-density under each law."""

    @kernel_method
    def gather(self, seen: Rows, shares: Rows, totals: Rows) -> None:
        """Add the sample to the running sums, with a share for each law."""

    def sums(self, totals: Floats) -> Any:
        """The running sums, laid out for Python."""


class Emit(NamedTuple):
    """Multiply state i by the density of law `owners[i]`. The owners ascend, and each law is one."""

    laws: Laws
    owners: Integers
    law_count: int
    sum_count: int

    @classmethod
    def of(cls, laws: Laws, owners: Integers) -> Emit:
        return cls(laws, owners, int(owners[-1]) + 1, laws.sum_count)

    def tape_rows(self, n: int) -> int:
        return 2 * n + self.laws.spare_rows

    def note_rows(self) -> int:
        return self.law_count

    def take_notes(self, seen: Rows, spare: Rows) -> Lanes:
        """Note the densities relative to the largest, and return the logarithm of that."""
        count, logs, shift = self.law_count, plain_rows(spare), plain(LOWEST_SHIFT)
        self.laws.write_logs(seen, logs)
        for k in range(count):
            shift = larger(logs[k], shift)
        densities = notes(seen, spare, count)
        for k in range(count):
            densities[k] = exp_like(spare[0], logs[k] - shift)
        return shift

    def advance(self, seen: Rows, x: Rows, n: int) -> tuple[Rows, Lanes]:
        y, densities = x + n, notes(seen, x, self.law_count)
        for i in range(n):
            y[i] = x[i] * densities[self.owners[i]]
        return y, plain(0.0)

    def retreat(self, seen: Rows, y: Rows, n: int, totals: Rows) -> Rows:
        x, densities, shares = y - n, notes(seen, y, self.law_count), plain_rows(y + n)
        for i in range(n):
            k = self.owners[i]
            beta = y[i] * densities[k]
            share = plain(x[i] * beta)
            x[i], shares[k] = beta, shares[k] + share if i and self.owners[i - 1] == k else share
        self.laws.gather(seen, shares, totals)
        return x

    def gradient(self, totals: Numbers) -> Any:
        return self.laws.sums(narrow(totals))

    def widened(self) -> Emit:
        return self


class Diagonal(NamedTuple):
    """Normal laws with independent components, any of which may be missing. Arrays have a row for each law."""

    means: Floats
    curvatures: Floats  # 1 / (2 variance)
    heights: Floats  # the log-density at the mean
    sum_count: int

    @classmethod
    def of(cls, means: Floats, variances: Floats) -> Diagonal:
        return cls(means.copy(), 0.5 / variances, -0.5 * np.log(2 * np.pi * variances), 3 * means.size)

    @property
    def spare_rows(self) -> int:
        return 0

    def write_logs(self, seen: Rows, logs: Rows) -> None:
        count, size = self.means.shape
        for c in range(size):
            value = seen[1 + c]
            for k in range(count):
                at = k * size + c
                deviation = value - entries(self.means)[at]
                term = entries(self.heights)[at] - deviation * entries(self.curvatures)[at] * deviation
                term = where(value == value, term, 0.0)
                logs[k] = logs[k] + term if c else term

    def gather(self, seen: Rows, shares: Rows, totals: Rows) -> None:
        count, size = self.means.shape
        for c in range(size):
            present = seen[1 + c] == seen[1 + c]
            value = where(present, seen[1 + c], 0.0)
            for k in range(count):
                at, share = k * size + c, where(present, shares[k], 0.0)
                deviation = value - entries(self.means)[at]
                add_to(totals, 3 * at, share)
                add_to(totals, 3 * at + 1, share * deviation)
                add_to(totals, 3 * at + 2, share * deviation * deviation)

    def sums(self, totals: Floats) -> tuple[Floats, ...]:
        """The weighted sums of 1, of the deviations from the means, and of their squares."""
        sums = totals.reshape(*self.means.shape, 3)
        return sums[..., 0], sums[..., 1], sums[..., 2]


class Whitened(NamedTuple):
    """Log-densities `heights[k] - |whiteners[k] @ (y - centres[k])|**2`. A sample is missing whole or not at all."""

    centres: Floats
    whiteners: Floats  # row a of each is zero before column a
    heights: Floats
    sum_count: int

    @classmethod
    def of(cls, centres: Floats, whiteners: Floats, heights: Floats) -> Whitened:
        count, size = centres.shape
        return cls(centres.copy(), whiteners.copy(), heights.copy(), count * (size + 1) * (size + 2) // 2)

    @property
    def spare_rows(self) -> int:
        return int(self.centres.shape[1]) + 1

    def write_logs(self, seen: Rows, logs: Rows) -> None:
        count, rank, size = self.whiteners.shape
        deviations = logs + count
        for k in range(count):
            _deviate(seen, entries(self.centres) + k * size, size, deviations)
            total = where(seen[1] == seen[1], entries(self.heights)[k], 0.0)
            for a in range(rank):
                z = dot(deviations + a, entries(self.whiteners) + ((k * rank + a) * size + a), 1, size - a)
                total -= z * z
            logs[k] = total

    def gather(self, seen: Rows, shares: Rows, totals: Rows) -> None:
        count, size = self.centres.shape
        terms, at = shares + count, 0
        terms[0] = where(seen[1] == seen[1], 1.0, 0.0)
        for k in range(count):
            _deviate(seen, entries(self.centres) + k * size, size, terms + 1)
            for a in range(size + 1):
                weighted = shares[k] * terms[a]
                for b in range(a + 1):
                    add_to(totals, at + b, weighted * terms[b])
                at += a + 1

    def sums(self, totals: Floats) -> tuple[Floats, ...]:
        """The weighted sums of 1, of the deviations from the centres, and of their outer products."""
        count, size = self.centres.shape
        rows, columns = np.tril_indices(size + 1)
        sums = np.empty((count, size + 1, size + 1))
        sums[:, rows, columns] = sums[:, columns, rows] = totals.reshape(count, -1)
        return sums[:, 0, 0], sums[:, 0, 1:], sums[:, 1:, 1:]


@inline
def _deviate(seen: Rows, centre: Rows, size: int, deviations: Rows) -> None:
    for c in range(size):
        deviations[c] = where(seen[1] == seen[1], seen[1 + c] - centre[c], 0.0)


class Table(NamedTuple):
    """Any laws, tabulated: a sample's value is its row in the table. The last row is for missing samples."""

    logs: Floats
    sum_count: int

    @classmethod
    def of(cls, log_densities: Floats, gathers: bool) -> Table:
        """Unless it `gathers`, the table has no sums, which saves a running sum for every entry."""
        logs = np.zeros((len(log_densities) + 1, log_densities.shape[1]))
        logs[:-1] = log_densities
        return cls(logs, logs.size * gathers)

    @property
    def spare_rows(self) -> int:
        return 0

    def write_logs(self, seen: Rows, logs: Rows) -> None:
        size, count = self.logs.shape
        for lane in range(WIDTH):
            copy(one_lane(logs, lane), entries(self.logs) + _row(seen, lane, size) * count, count)

    def gather(self, seen: Rows, shares: Rows, totals: Rows) -> None:
        size, count = self.logs.shape
        for lane in range(WIDTH if self.sum_count else 0):
            target = one_lane(totals, 0) + _row(seen, lane, size) * count
            for k in range(count):
                target[k] += one_lane(shares, lane)[k]

    def sums(self, totals: Floats) -> Floats | None:
        """The weight of each law on each row but the last."""
        return totals.reshape(self.logs.shape)[:-1] if self.sum_count else None


@inline
def _row(seen: Rows, lane: int, size: int) -> int:
    value = first(one_lane(seen, lane)[1])
    return int(value) if value == value else size - 1
