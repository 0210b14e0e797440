"""Stages that weigh each state by the density of a sample, `diag(b(y))`.

The states `edges[k]:edges[k + 1]` share law k. A sample that is NaN has density 1 under every law. Each stage's
gradient is a set of sums over the samples, weighted by the smoothed probability of each law.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.jit import inline
from bimarkov.engine.lanes import WIDTH, Lanes, exp_like, first, larger, plain, where
from bimarkov.engine.precision import Numbers, narrow, widen
from bimarkov.engine.rows import Rows, add_to, entries, one_lane, plain_rows
from bimarkov.engine.stage import copy, dot

LOWEST_SHIFT = -1e300  # keeps a sample that no law allows from giving infinity minus infinity


@inline
def _exponentiate(logs: Rows, laws: int, densities: Rows) -> Lanes:
    """Write the densities relative to the largest, and return the logarithm of that."""
    shift = plain(LOWEST_SHIFT)
    for k in range(laws):
        shift = larger(logs[k], shift)
    for k in range(laws):
        densities[k] = exp_like(densities[k], logs[k] - shift)
    return shift


@inline
def _weigh(edges: Integers, x: Rows, n: int) -> Rows:
    """Multiply by the densities that lie on the tape after `x`."""
    densities = x + n
    y = densities + (len(edges) - 1)
    for k in range(len(edges) - 1):
        for i in range(edges[k], edges[k + 1]):
            y[i] = x[i] * densities[k]
    return y


@inline
def _weigh_back(edges: Integers, k: int, x: Rows, y: Rows, n: int) -> Lanes:
    """Take the backward vector through law k, and return that law's smoothed probability."""
    share = plain(0.0)
    for i in range(edges[k], edges[k + 1]):
        beta = y[i] * x[n + k]
        share += plain(x[i] * beta)
        x[i] = beta
    return share


class Diagonal(NamedTuple):
    """Normal laws with independent components, any of which may be missing. Arrays have a row for each law."""

    edges: Integers
    means: Floats
    sharpness: Floats  # 1 / sqrt(2 variance)
    heights: Floats  # the log-density at the mean
    sum_count: int

    @classmethod
    def of(cls, edges: Integers, means: Floats, variances: Floats) -> Diagonal:
        heights = -0.5 * np.log(2 * np.pi * variances)
        return cls(edges, means.copy(), (2 * variances) ** -0.5, heights, 3 * means.size)

    def tape_rows(self, n: int) -> int:
        return len(self.means) + n

    def advance(self, seen: Rows, x: Rows, n: int) -> tuple[Rows, Lanes]:
        laws, size = self.means.shape
        logs = plain_rows(x + (n + laws))
        for c in range(size):
            value = seen[1 + c]
            for k in range(laws):
                z = (value - entries(self.means)[k * size + c]) * entries(self.sharpness)[k * size + c]
                term = where(value == value, entries(self.heights)[k * size + c] - z * z, 0.0)
                logs[k] = logs[k] + term if c else term
        shift = _exponentiate(logs, laws, x + n)
        return _weigh(self.edges, x, n), shift

    def retreat(self, seen: Rows, y: Rows, n: int, totals: Rows) -> Rows:
        laws, size = self.means.shape
        x = y - (n + laws)
        for k in range(laws):
            share = _weigh_back(self.edges, k, x, y, n)
            for c in range(size):
                at, present = k * size + c, seen[1 + c] == seen[1 + c]
                deviation = where(present, seen[1 + c] - entries(self.means)[at], 0.0)
                add_to(totals, 3 * at, where(present, share, 0.0))
                add_to(totals, 3 * at + 1, share * deviation)
                add_to(totals, 3 * at + 2, share * deviation * deviation)
        return x

    def gradient(self, totals: Numbers) -> tuple[Floats, ...]:
        """The weighted sums of 1, of the deviations from the means, and of their squares."""
        return tuple(narrow(totals).reshape(*self.means.shape, 3).transpose(2, 0, 1))

    def widened(self) -> Diagonal:
        return self


class Whitened(NamedTuple):
    """Log-densities `heights[k] - |whiteners[k] @ (y - centres[k])|**2`. A sample is missing whole or not at all."""

    edges: Integers
    centres: Floats
    whiteners: Floats  # row a of each is zero before column a
    heights: Floats
    sum_count: int

    @classmethod
    def of(cls, edges: Integers, centres: Floats, whiteners: Floats, heights: Floats) -> Whitened:
        laws, size = centres.shape
        return cls(edges, centres.copy(), whiteners.copy(), heights.copy(), laws * (size + 1) * (size + 2) // 2)

    def tape_rows(self, n: int) -> int:
        return len(self.centres) + n + self.centres.shape[1] + 1

    def advance(self, seen: Rows, x: Rows, n: int) -> tuple[Rows, Lanes]:
        laws, rank, size = self.whiteners.shape
        logs, deviations = plain_rows(x + (n + laws)), plain_rows(x + (2 * n + laws))
        for k in range(laws):
            _deviate(seen, entries(self.centres) + k * size, size, deviations)
            total = where(seen[1] == seen[1], entries(self.heights)[k], 0.0)
            for a in range(rank):
                z = dot(deviations + a, entries(self.whiteners) + ((k * rank + a) * size + a), 1, size - a)
                total -= z * z
            logs[k] = total
        shift = _exponentiate(logs, laws, x + n)
        return _weigh(self.edges, x, n), shift

    def retreat(self, seen: Rows, y: Rows, n: int, totals: Rows) -> Rows:
        laws, size = self.centres.shape
        x, terms, at = y - (n + laws), plain_rows(y + n), 0
        terms[0] = where(seen[1] == seen[1], 1.0, 0.0)
        for k in range(laws):
            share = _weigh_back(self.edges, k, x, y, n)
            _deviate(seen, entries(self.centres) + k * size, size, terms + 1)
            for a in range(size + 1):
                weighted = share * terms[a]
                for b in range(a + 1):
                    add_to(totals, at + b, weighted * terms[b])
                at += a + 1
        return x

    def gradient(self, totals: Numbers) -> tuple[Floats, ...]:
        """The weighted sums of 1, of the deviations from the centres, and of their outer products."""
        laws, size = self.centres.shape
        rows, columns = np.tril_indices(size + 1)
        sums = np.empty((laws, size + 1, size + 1))
        sums[:, rows, columns] = sums[:, columns, rows] = narrow(totals).reshape(laws, -1)
        return sums[:, 0, 0], sums[:, 0, 1:], sums[:, 1:, 1:]

    def widened(self) -> Whitened:
        return self


@inline
def _deviate(seen: Rows, centre: Rows, size: int, deviations: Rows) -> None:
    for c in range(size):
        deviations[c] = where(seen[1] == seen[1], seen[1 + c] - centre[c], 0.0)


class Table(NamedTuple):
    """Any laws, tabulated: a sample's value is its row in the table. The last row is for missing samples."""

    edges: Integers
    logs: Floats  # each row less its largest entry, which is its shift
    densities: Numbers
    shifts: Floats
    sum_count: int

    @classmethod
    def of(cls, edges: Integers, log_densities: Floats, gathers: bool) -> Table:
        """Unless it `gathers`, the stage has no gradient, which saves a running sum for every entry."""
        logs = np.zeros((len(log_densities) + 1, len(edges) - 1))
        logs[:-1] = log_densities
        shifts = logs.max(axis=1, initial=LOWEST_SHIFT)
        logs -= shifts[:, None]
        return cls(edges, logs, np.exp(logs), shifts, logs.size * gathers)

    def tape_rows(self, n: int) -> int:
        return len(self.edges) + 2 * n

    def advance(self, seen: Rows, x: Rows, n: int) -> tuple[Rows, Lanes]:
        count, laws = self.logs.shape
        shifts = plain_rows(x + (n + laws))
        for lane in range(WIDTH):
            row = _row(seen, lane, count)
            copy(one_lane(x + n, lane), entries(self.densities) + row * laws, laws)
            one_lane(shifts, lane)[0] = self.shifts[row]
        shift = shifts[0]
        return _weigh(self.edges, x, n), shift

    def retreat(self, seen: Rows, y: Rows, n: int, totals: Rows) -> Rows:
        count, laws = self.logs.shape
        x, shares = y - (n + laws), plain_rows(y + n)
        for k in range(laws):
            shares[k] = _weigh_back(self.edges, k, x, y, n)
        for lane in range(WIDTH if self.sum_count else 0):
            target = one_lane(totals, 0) + _row(seen, lane, count) * laws
            for k in range(laws):
                target[k] += one_lane(shares, lane)[k]
        return x

    def gradient(self, totals: Numbers) -> Floats | None:
        """The weight of each law on each row but the last."""
        return narrow(totals).reshape(self.logs.shape)[:-1] if self.sum_count else None

    def widened(self) -> Table:
        twos = np.floor(np.maximum(self.logs, LOWEST_SHIFT) / np.log(2))
        mantissas = np.exp(np.clip(self.logs - twos * np.log(2), -1, 1)) * (self.logs > -np.inf)
        return self._replace(densities=widen(mantissas, twos))


@inline
def _row(seen: Rows, lane: int, count: int) -> int:
    value = first(one_lane(seen, lane)[1])
    return int(value) if value == value else count - 1
