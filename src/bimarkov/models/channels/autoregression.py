"""The switching autoregression (2.3)."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers
from bimarkov.data.checks import chunks
from bimarkov.engine.emission import Laws, Whitened
from bimarkov.engine.simulation import regress
from bimarkov.engine.updates import FEWEST_SAMPLES
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.channels.base import Forecast
from bimarkov.models.channels.covariances import diagonals, outer
from bimarkov.models.channels.discrete import scalars
from bimarkov.models.channels.normal import MOMENTS, NormalChannel, rounding_variance
from bimarkov.models.domains import Domain, Evidence
from bimarkov.models.encoding import Arrays, added_at
from bimarkov.words import counted

MOST_LAGS, FURTHEST_FORECAST = 255, 100_000


class _About(NamedTuple):
    """Regressions whose first coordinate is the prediction after a run of samples at `origin`, not at zero."""

    origin: float

    def coordinates(self, values: Floats) -> Floats:
        return np.column_stack([values[:, 0] + self.origin * values[:, 1:].sum(axis=1), values[:, 1:]])

    def values(self, coordinates: Floats) -> Floats:
        return _About(-self.origin).coordinates(coordinates)

    def pull_back(self, coordinates: Floats, gradient: Floats) -> Floats:
        return np.column_stack([gradient[:, 0], gradient[:, 1:] - self.origin * gradient[:, :1]])


class Autoregression(NormalChannel):
    """Under law k, `y[t] = intercepts[k] + coefficients[k] @ (y[t-1], y[t-2], ...)` plus noise of `variances[k]`.

    The likelihood is conditional on the first samples of a record, and on those that follow a missing one: a sample
    counts only if all its lags are known.
    """

    family = "autoregression"
    regressions: Floats  # each law's intercept, and then its coefficients

    def __init__(self, intercepts: Any, coefficients: Any, variances: Any) -> None:
        intercepts = checks.numbers(intercepts, "intercepts", (None,))
        coefficients, variances = checks.numbers(coefficients, "coefficients"), checks.numbers(variances, "variances")
        coefficients = coefficients[:, None] if coefficients.ndim == 1 else coefficients
        checks.numbers(coefficients, "coefficients", (len(intercepts), None))
        checks.whole_number(coefficients.shape[1], "The number of lags", 1, MOST_LAGS)
        variances = np.full(intercepts.shape, variances) if variances.ndim == 0 else variances
        checks.numbers(variances, "variances", intercepts.shape)
        checks.require(variances, variances > 1e-300, "variances", "A variance must be positive.")
        self._set({"regressions": np.column_stack([intercepts, coefficients]), "variances": variances})

    @property
    def intercepts(self) -> Floats:
        return self.regressions[:, 0]

    @property
    def coefficients(self) -> Floats:
        """A row for each law, with the latest lag first."""
        return self.regressions[:, 1:]

    @property
    def lags(self) -> int:
        return int(self.coefficients.shape[1])

    def arguments(self) -> dict[str, Any]:
        return self.by_constructor_name(self.free)

    def by_constructor_name(self, arrays: Arrays) -> Arrays:
        both, rest = arrays["regressions"], {name: each for name, each in arrays.items() if name != "regressions"}
        return {"intercepts": both[:, 0], "coefficients": both[:, 1:]} | rest

    def ranks(self) -> Floats:
        """The mean about which each law would settle, or its intercept if it would not."""
        pull = 1 - self.coefficients.sum(axis=1)
        return self.intercepts / np.where(pull > 1e-6, pull, 1.0)

    def samples(self, values: NDArray[Any], edges: Integers) -> Floats:
        """A row for each sample: its value, and then its lags."""
        series = scalars(super().samples(values, edges), "an autoregression")
        padded = np.concatenate([np.full(self.lags, np.nan), series])
        rows = np.empty((len(series), self.lags + 1))
        for lag in range(self.lags + 1):
            rows[:, lag] = padded[self.lags - lag : len(padded) - lag]
        missing = np.flatnonzero(np.isnan(series))
        openings = (edges[:-1, None] + np.arange(self.lags)).ravel()
        rows[openings[openings < len(rows)]] = np.nan
        for lag in range(self.lags + 1):
            rows[missing[missing < len(rows) - lag] + lag] = np.nan
        return rows

    def log_density(self, samples: Floats) -> Floats:
        errors = samples[:, 0] - self.coefficients @ samples[:, 1:].T - self.intercepts[:, None]
        with np.errstate(over="ignore"):
            return -0.5 * (errors**2 / self.variances[:, None] + np.log(2 * np.pi * self.variances)[:, None]).T

    def sample(self, laws: Integers, rng: np.random.Generator) -> NDArray[Any]:
        """The values before the first are the mean of its law."""
        shocks = self.intercepts[laws] + np.sqrt(self.variances)[laws] * rng.standard_normal(len(laws))
        series = np.concatenate([np.full(self.lags, self.ranks()[laws[0]]), shocks])
        regress(laws, self.coefficients.copy(), series)
        for at in np.flatnonzero(~np.isfinite(series))[:1]:
            raise InputError(f"The autoregression explodes by sample {at - self.lags:,}. Simulate fewer samples.")
        return series[self.lags :]

    def origin(self, samples: Floats) -> float:
        """The median of the first values that are not missing."""
        for _, chunk in chunks(samples):
            known = np.sort(chunk[chunk == chunk][:64])
            if len(known):
                return float(known[len(known) // 2])
        return 0.0

    def _centres(self, origin: float) -> Floats:
        centres = np.full(self.regressions.shape, origin)
        centres[:, 0] = _About(origin).coordinates(self.regressions)[:, 0]
        return centres

    def _contrasts(self) -> Floats:
        """The rows that turn deviations from the centres into errors of prediction."""
        return np.column_stack([np.ones(len(self)), -self.coefficients])

    def laws(self, origin: float) -> Laws:
        whiteners = (self._contrasts() / np.sqrt(2 * self.variances)[:, None])[:, None, :]
        return Whitened.of(self._centres(origin), whiteners, -0.5 * np.log(2 * np.pi * self.variances))

    def moments_about(self, samples: Floats, weights: Floats, origin: float) -> Arrays:
        deviations = samples - self._centres(origin)[:, None]
        weighted = deviations * weights.T[:, :, None]
        return dict(zip(MOMENTS, (weights.sum(axis=0), weighted.sum(axis=1), weighted.mT @ deviations), strict=True))

    def floor(self, samples: Floats) -> Floats:
        thinned = samples[:: len(samples) // 2**15 | 1]
        return np.array(min(rounding_variance(thinned[:, 0]), rounding_variance(thinned[:, 0] - thinned[:, 1])))

    def evidence_from(self, moments: Arrays, origin: float, floor: Floats) -> dict[str, Evidence]:
        """Weighted least squares of the errors on a constant and the lags."""
        count, sums, squares = (moments[name] for name in MOMENTS)
        contrasts, visited = self._contrasts(), (count > FEWEST_SAMPLES)[:, None]
        design, products = squares.copy(), np.einsum("kab,kb->ka", squares, contrasts)
        design[:, 0] = design[:, :, 0] = np.column_stack([count, sums[:, 1:]])
        errors = np.maximum((products * contrasts).sum(axis=1), 0.0)
        products[:, 0] = (sums * contrasts).sum(axis=1)
        scales = np.sqrt(np.maximum(diagonals(design), 1e-300))
        inverse = np.linalg.pinv(design / outer(scales), 1e-13, hermitian=True)
        move = np.einsum("kab,kb->ka", inverse, products / scales) / scales * visited
        variances = self.variances[:, None]
        return {
            "regressions": Evidence(
                _About(-origin).pull_back(move, products / variances),
                diagonals(design) * visited / (4 * variances),
                self.regressions + _About(origin).values(move),
            ),
            "variances": Evidence.of_variances(
                self.variances, floor, count, errors, errors - np.vecdot(move, products)
            ),
        }

    def domains_for(self, origin: float, floor: Floats) -> dict[str, Domain]:
        return super().domains_for(origin, floor) | {"regressions": _About(origin)}

    def forecast(self, state: Floats, P: Floats, laws: Integers, past: NDArray[Any], horizon: int) -> Forecast:
        """Carry, for each state, the second moments of the vector (1, latest sample, the one before, ...)."""
        checks.whole_number(horizon, "horizon", 0, FURTHEST_FORECAST)
        recent = past.ravel()[::-1][: self.lags]
        if len(recent) < self.lags or np.isnan(recent).any():
            raise InputError(f"A forecast needs the last {counted(self.lags, 'sample')}. End the record on known ones.")
        origin = recent[0]
        steps = np.tile(np.eye(self.lags + 1, k=-1), (len(laws), 1, 1))
        steps[:, 0, 0], steps[:, 1] = 1.0, _About(origin).coordinates(self.regressions)[laws]
        steps[:, 1, 0] -= origin
        moments = state[:, None, None] * outer(np.append(1.0, recent - origin)[None])
        for _ in range(horizon):
            moments = steps @ np.tensordot(P.T, moments, 1) @ steps.mT
            moments[:, 1, 1] += moments[:, 0, 0] * self.variances[laws]
        _, mean, square = moments.sum(axis=0)[[0, 0, 1], [0, 1, 1]]
        return Forecast(added_at(laws, moments[:, 0, 0], len(self)), float(origin + mean), float(square - mean**2))
