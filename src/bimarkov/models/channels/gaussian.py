"""The Gaussian channel, for numbers and for vectors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Flags, Floats, Integers
from bimarkov.data.checks import chunks
from bimarkov.engine.emission import Diagonal, Laws, Whitened
from bimarkov.engine.updates import FEWEST_SAMPLES
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.channels import covariances
from bimarkov.models.channels.base import Forecast
from bimarkov.models.channels.covariances import Covariances, diagonals, outer, whitening
from bimarkov.models.channels.emissions import Emissions
from bimarkov.models.channels.normal import (
    MOMENTS,
    NormalChannel,
    PatchyEmissions,
    rounding_variance,
)
from bimarkov.models.domains import Domain, Evidence
from bimarkov.models.encoding import Arrays
from bimarkov.words import counted

MOST_COMPONENTS, MOST_CORRELATED = 4096, 256


def check_components(size: int, full: bool) -> None:
    """Refuse vectors past the limit."""
    if size > (most := MOST_CORRELATED if full else MOST_COMPONENTS):
        raise InputError(
            f"The samples have {size:,} components, but the limit is {most:,}"
            f"{' with full covariances' * full}. Give a row for each sample, or use fewer components."
        )


class Gaussian(NormalChannel):
    """Normal samples, with mean `means[k]` and variance `variances[k]` under law k.

    For vectors `means` has a row per law, and `variances` has either a row (independent components) or a covariance
    matrix per law. A single number is the variance of everything.
    """

    family = "gaussian"
    means: Floats

    def __init__(self, means: Any, variances: Any) -> None:
        means, variances = checks.numbers(means, "means"), checks.numbers(variances, "variances")
        if means.ndim not in (1, 2):
            raise InputError(f"means has shape {means.shape}. Give a number for each level, or a row for each.")
        variances = np.full(means.shape, variances) if variances.ndim == 0 else variances
        full = means.ndim == 2 and variances.ndim == 3
        check_components(means[0].size, full)
        checks.numbers(variances, "variances", means.shape + means.shape[1:] * full)
        if full:
            variances = covariances.checked(variances)
        else:
            checks.require(variances, variances > 1e-300, "variances", "A variance must be positive.")
        self._set({"means": means, "variances": variances})

    @property
    def _full(self) -> bool:
        return self.variances.ndim == 3

    def samples(self, values: NDArray[Any], edges: Integers) -> Floats:
        values = super().samples(values, edges)
        if values[0].size != self.means[0].size:
            raise InputError(
                f"The samples have {counted(values[0].size, 'component')}, but the channel's means have "
                f"{self.means[0].size}. Give a row for each sample, or for several records a list of arrays."
            )
        return values.reshape(-1, *self.means.shape[1:])

    def log_density(self, samples: Floats) -> Floats:
        """Components that are NaN are left out."""
        if not self._full:
            logs = self._log_densities_of_components(samples)
            return (logs if samples.ndim == 1 else np.nansum(logs, axis=2)).T
        logs = np.zeros((len(self), len(samples)))
        for rows, known in patterns_of(samples):
            whiteners, heights = whitening(self.variances[:, known][:, :, known])
            z = (samples[np.ix_(rows, known)] - self.means[:, None, known]) @ whiteners.mT
            logs[:, rows] = heights[:, None] - 0.5 * np.einsum("ktc,ktc->kt", z, z)
        return logs.T

    def _log_densities_of_components(self, samples: Floats) -> Floats:
        logs = samples - self.means[:, None]
        with np.errstate(over="ignore"):
            logs *= logs
            logs *= -0.5 / self.variances[:, None]
        logs -= 0.5 * np.log(2 * np.pi * self.variances[:, None])
        return np.asarray(logs)

    def sample(self, laws: Integers, rng: np.random.Generator) -> NDArray[Any]:
        noise = rng.standard_normal((len(laws), *self.means.shape[1:]))
        if self._full:
            for law, factor in enumerate(np.linalg.inv(whitening(self.variances)[0])):
                noise[laws == law] = noise[laws == law] @ factor.T
        else:
            noise *= np.sqrt(self.variances)[laws]
        noise += self.means[laws]
        return noise

    def emissions(self, samples: Floats) -> Emissions:
        if self._full and any(np.any(np.isnan(chunk) != np.isnan(chunk[:, :1])) for _, chunk in chunks(samples)):
            return PatchyEmissions(self, samples)
        return super().emissions(samples)

    def laws(self, origin: float) -> Laws:
        if not self._full:
            return Diagonal.of(self.means.reshape(len(self), -1), self.variances.reshape(len(self), -1))
        whiteners, heights = whitening(self.variances)
        return Whitened.of(self.means, whiteners * 0.5**0.5, heights)

    def moments_about(self, samples: Floats, weights: Floats, origin: float) -> Arrays:
        """The deviations are from each law's own mean, so an offset in the data costs no digits."""
        if not self._full:
            deviations = np.nan_to_num(samples - self.means[:, None])
            terms = np.broadcast_to(samples == samples, deviations.shape), deviations, deviations**2
            return {name: np.einsum("tk,kt...->k...", weights, term) for name, term in zip(MOMENTS, terms, strict=True)}
        count, sums, squares = np.zeros(len(self)), np.zeros(self.means.shape), np.zeros(self.variances.shape)
        for rows, known in patterns_of(samples):
            # Given the known components, the others have a mean that is linear in them and a constant covariance.
            whiteners = whitening(self.variances[:, known][:, :, known])[0]
            gains = whiteners.mT @ whiteners @ self.variances[:, known]
            filled = (samples[np.ix_(rows, known)] - self.means[:, None, known]) @ gains
            weighted, total = filled * weights[rows].T[:, :, None], weights[rows].sum(axis=0)
            doubt = (self.variances - self.variances[:, :, known] @ gains) * np.outer(~known, ~known)
            count, sums = count + total, sums + weighted.sum(axis=1)
            squares += weighted.mT @ filled + total[:, None, None] * doubt
        return dict(zip(MOMENTS, (count, sums, (squares + squares.mT) / 2), strict=True))

    def floor(self, samples: Floats) -> Floats:
        columns = samples.reshape(len(samples), -1).T
        return np.array([rounding_variance(column) for column in columns]).reshape(self.means.shape[1:])

    def evidence_from(self, moments: Arrays, origin: float, floor: Floats) -> dict[str, Evidence]:
        count, sums, squares = (moments[name] for name in MOMENTS)
        if not self._full:
            means, after = Evidence.of_means(self.means, self.variances, count, sums, squares)
            return {"means": means, "variances": Evidence.of_variances(self.variances, floor, count, squares, after)}
        count, visited = count[:, None], count[:, None] > FEWEST_SAMPLES
        move = np.divide(sums, count, out=np.zeros(sums.shape), where=visited)
        whiteners = whitening(self.variances)[0]
        precisions = whiteners.mT @ whiteners
        weight = count * visited * diagonals(precisions) / 4
        count, visited = count[:, :, None], visited[:, :, None]
        gradient = precisions @ (squares - count * self.variances) @ precisions / 2
        update = np.divide(squares - count * outer(move), count, out=self.variances.copy(), where=visited)
        return {
            "means": Evidence((precisions @ sums[:, :, None])[:, :, 0], weight, self.means + move),
            "variances": Evidence(
                gradient,
                2 * np.repeat(weight[:, :, None], weight.shape[1], axis=2),
                Covariances.below(self.variances, floor).nearest(update),
            ),
        }

    def domains_for(self, origin: float, floor: Floats) -> dict[str, Domain]:
        if self._full:
            return self.domains() | {"variances": Covariances.below(self.variances, floor)}
        return super().domains_for(origin, floor)

    def spreads(self) -> Floats:
        return -whitening(self.variances)[1] / self.means.shape[1] if self._full else super().spreads()

    def _mixture(self, weights: Floats) -> Forecast:
        mean = weights @ self.means
        if self.means.ndim == 1:
            return Forecast(weights, float(mean), float(weights @ (self.variances + (self.means - mean) ** 2)))
        within = self.variances if self._full else self.variances[:, :, None] * np.eye(len(mean))
        return Forecast(weights, mean, np.tensordot(weights, within + outer(self.means - mean), 1))


def patterns_of(samples: Floats) -> Iterator[tuple[Integers, Flags]]:
    """For each set of components that some samples have, those samples and that set."""
    known = samples == samples
    whole = known.all(axis=1)
    yield np.flatnonzero(whole), np.ones(samples.shape[1], np.bool_)
    partial = np.flatnonzero(~whole & known.any(axis=1))
    if len(partial):
        patterns, which, counts = np.unique(known[partial], axis=0, return_inverse=True, return_counts=True)
        yield from zip(np.split(partial[np.argsort(which)], np.cumsum(counts)[:-1]), patterns, strict=True)
