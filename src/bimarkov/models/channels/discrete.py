"""Channels for counts and for symbols."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers
from bimarkov.data.checks import LARGEST_WHOLE, chunks
from bimarkov.data.records import place_among
from bimarkov.data.series import missing
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.channels.base import Channel, Forecast
from bimarkov.models.domains import PROBABILITIES, RATES, Domain, Evidence
from bimarkov.models.encoding import Arrays
from bimarkov.models.levels import Label, checked_labels, level_indices

MOST_SYMBOLS = 2**16


def scalars(values: NDArray[Any], user: str) -> NDArray[Any]:
    """A series with one value per sample, as a 1-D array."""
    if values.ndim > 1 and values.shape[1] > 1:
        raise InputError(
            f"The samples have {values.shape[1]} components, but {user} takes one. Give a single column, or for "
            "several records a list of arrays."
        )
    return values.reshape(-1)


class _Counting(Channel):
    """A channel whose M-step divides one count by another. A zero among its parameters has the gradient zero."""

    @abstractmethod
    def evidence_from(self, moments: Arrays) -> dict[str, Evidence]:
        """What the weighted sums say about each parameter."""

    def evidence(self, samples: Floats, weights: Floats) -> dict[str, Evidence]:
        return self.evidence_from(self.moments(samples, weights))

    def reestimate(self, samples: Floats, weights: Floats) -> Self:
        return self.with_free({name: found.update for name, found in self.evidence(samples, weights).items()})


def _evidence(values: Floats, totals: Floats, exposure: Floats) -> Evidence:
    return Evidence.of_rates(values, np.divide(totals, values, out=exposure.copy(), where=values > 1e-290), exposure)


class Poisson(_Counting):
    """Counts with mean `rates[k]` under law k."""

    family = "poisson"
    rates: Floats

    def __init__(self, rates: Any) -> None:
        self._set({"rates": checks.non_negative(checks.numbers(rates, "rates", (None,)), "rates")})

    def log_density(self, samples: Floats) -> Floats:
        from scipy.special import gammaln, xlogy

        return np.asarray((xlogy(samples, self.rates[:, None]) - self.rates[:, None] - gammaln(samples + 1)).T)

    def sample(self, laws: Integers, rng: np.random.Generator) -> NDArray[Any]:
        checks.require(self.rates, self.rates < LARGEST_WHOLE / 2, "rates", "Only rates below 2**52 can be simulated.")
        return rng.poisson(self.rates[laws])

    def samples(self, values: NDArray[Any], edges: Integers) -> Floats:
        counts = scalars(super().samples(values, edges), "a Poisson channel")
        for start, chunk in chunks(counts):
            for at in start + np.flatnonzero((chunk < 0) | (chunk > LARGEST_WHOLE) | (chunk > np.floor(chunk)))[:1]:
                raise InputError(
                    f"{place_among('sample', at, edges)} is {counts[at]:.15g}, which is not a count. "
                    "A Poisson channel takes whole numbers from 0 to 2**53, and NaN for a missing one."
                )
        return counts

    def domains(self) -> dict[str, Domain]:
        return {"rates": RATES}

    def moments(self, samples: Floats, weights: Floats) -> Arrays:
        return {"count": weights.sum(axis=0), "total": samples @ weights}

    def evidence_from(self, moments: Arrays) -> dict[str, Evidence]:
        return {"rates": _evidence(self.rates, moments["total"], moments["count"])}

    def _mixture(self, weights: Floats) -> Forecast:
        mean = float(weights @ self.rates)
        return Forecast(weights, mean, mean + float(weights @ (self.rates - mean) ** 2))


class Categorical(_Counting):
    """Symbol s has `probabilities[k, s]` under law k. `symbols` names them, if not 0, 1, 2 and so on."""

    family = "categorical"
    probabilities: Floats
    symbols: tuple[Label, ...]

    def __init__(self, probabilities: Any, symbols: Any = None) -> None:
        table = checks.probabilities(checks.numbers(probabilities, "probabilities", (None, None)), "probabilities")
        check_symbol_count(table.shape[1])
        self._set({"probabilities": table}, symbols=checked_labels(symbols, table.shape[1]))

    def arguments(self) -> dict[str, Any]:
        return {"probabilities": self.probabilities, "symbols": list(self.symbols)}

    def log_density(self, samples: Floats) -> Floats:
        """Here a sample is a symbol's position."""
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities).take(samples.astype(np.int64), axis=1).T

    def sample(self, laws: Integers, rng: np.random.Generator) -> NDArray[Any]:
        positions = np.empty(len(laws), np.int64)
        for law, row in enumerate(self.probabilities):
            chosen = np.flatnonzero(laws == law)
            positions[chosen] = rng.choice(len(row), len(chosen), p=row)
        return np.array(self.symbols)[positions]

    def samples(self, values: NDArray[Any], edges: Integers) -> Floats:
        values = scalars(values, "a series of symbols")
        count = len(self.symbols)
        are_numbered = values.dtype.kind != "U" and self.symbols == tuple(range(count))
        if are_numbered and not any(
            np.any((chunk < 0) | (chunk >= count) | (chunk > np.floor(chunk))) for _, chunk in chunks(values)
        ):
            return values
        absent = missing(values) & (values.dtype.kind != "U" or "" not in self.symbols)  # "" may be a symbol
        return np.where(absent, np.nan, level_indices(self.symbols, values, edges, "sample"))

    def domains(self) -> dict[str, Domain]:
        return {"probabilities": PROBABILITIES}

    def ranks(self) -> Floats:
        return self.probabilities @ np.arange(len(self.symbols), dtype=np.float64)

    def moments(self, samples: Floats, weights: Floats) -> Arrays:
        positions = samples.astype(np.int64)
        totals = np.array([np.bincount(positions, column, len(self.symbols)) for column in weights.T], np.float64)
        return {"count": totals.sum(axis=1), "total": totals}

    def evidence_from(self, moments: Arrays) -> dict[str, Evidence]:
        exposure = np.repeat(moments["count"][:, None], len(self.symbols), axis=1)
        return {"probabilities": _evidence(self.probabilities, moments["total"], exposure)}

    def _mixture(self, weights: Floats) -> Forecast:
        return Forecast(weights, probabilities=weights @ self.probabilities)


def check_symbol_count(count: int) -> None:
    """Refuse an alphabet past the limit."""
    if count > MOST_SYMBOLS:
        raise InputError(f"There are {count:,} symbols, but the limit is {MOST_SYMBOLS:,}. Merge the rare ones.")
