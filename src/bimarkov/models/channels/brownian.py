"""A signal in Brownian noise (chapter 9)."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.emission import Laws
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.channels.base import Forecast
from bimarkov.models.channels.gaussian import Gaussian
from bimarkov.models.channels.normal import MOMENTS, NormalChannel
from bimarkov.models.domains import REALS, AtLeast, Domain, Evidence
from bimarkov.models.encoding import Arrays


class Brownian(NormalChannel):
    """Increments of the path `dY = levels[k] dt + beta dW` (9.1), over the `dt` of the hidden chain that has them."""

    family = "brownian"
    levels: Floats
    beta: float
    dt: float

    def __init__(self, levels: Any, beta: Any) -> None:
        levels, beta = checks.numbers(levels, "levels", (None,)), checks.numbers(beta, "beta", ())
        checks.require(beta, (beta > 1e-140) & (beta < 1e140), "beta", "Give the noise's scale, a positive number.")
        self._set({"levels": levels, "beta": beta.reshape(1)}, dt=1.0)

    def _set(self, free: Arrays, **structure: Any) -> None:
        super()._set(free, **structure)
        self.__dict__.pop("gaussian", None)
        self._hold(beta=float(free["beta"][0]))

    def sampled_every(self, dt: float | None) -> Self:
        if dt is None:
            raise InputError("A Brownian channel needs increments over equal times. Give a continuous chain, and dt.")
        channel = self.with_free(self.free)
        channel._set(self.free, dt=dt)
        return channel

    @cached_property
    def gaussian(self) -> Gaussian:
        """The laws of an increment."""
        channel = object.__new__(Gaussian)
        channel._set({"means": self.levels * self.dt, "variances": np.full(len(self), self.beta**2 * self.dt)})
        return channel

    @property
    def variances(self) -> Floats:  # type: ignore[override]
        return self.gaussian.variances

    def take(self, laws: Integers) -> Self:
        return self.with_free(self.free | {"levels": self.levels[laws]})

    def arguments(self) -> dict[str, Any]:
        return {"levels": self.levels, "beta": self.beta}

    def by_constructor_name(self, arrays: Arrays) -> Arrays:
        return {name: array.reshape(()) if name == "beta" else array for name, array in arrays.items()}

    def domains(self) -> dict[str, Domain]:
        return {"levels": REALS, "beta": AtLeast(np.zeros(1))}

    def domains_for(self, origin: float, floor: Floats) -> dict[str, Domain]:
        return {"levels": REALS, "beta": AtLeast(np.minimum(np.sqrt(floor / self.dt), self.free["beta"]))}

    def evidence_from(self, moments: Arrays, origin: float, floor: Floats) -> dict[str, Evidence]:
        """As for Gaussian laws, but they share their variance, `beta**2 * dt`."""
        count, sums, squares = (moments[name].ravel() for name in MOMENTS)
        means, after = Evidence.of_means(self.levels * self.dt, self.variances, count, sums, squares)
        totals = (each.sum(keepdims=True) for each in (count, squares, after))
        gradient, weight, update = Evidence.of_variances(self.variances[:1], floor, *totals)
        return {
            "levels": Evidence(means.gradient * self.dt, means.weight * self.dt**2, means.update / self.dt),
            "beta": Evidence(
                gradient * 2 * self.beta * self.dt, weight * 4 * self.beta * self.dt, np.sqrt(update / self.dt)
            ),
        }

    def samples(self, values: NDArray[Any], edges: Integers) -> Floats:
        return self.gaussian.samples(values, edges)

    def log_density(self, samples: Floats) -> Floats:
        return self.gaussian.log_density(samples)

    def sample(self, laws: Integers, rng: np.random.Generator) -> NDArray[Any]:
        return self.gaussian.sample(laws, rng)

    def laws(self, origin: float) -> Laws:
        return self.gaussian.laws(origin)

    def moments_about(self, samples: Floats, weights: Floats, origin: float) -> Arrays:
        return self.gaussian.moments_about(samples, weights, origin)

    def floor(self, samples: Floats) -> Floats:
        return self.gaussian.floor(samples)

    def _mixture(self, weights: Floats) -> Forecast:
        return self.gaussian._mixture(weights)
