"""What the channels with normal noise share: moments about the model's own centres, and a floor under variances."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.emission import Laws, Table
from bimarkov.models.channels.base import Channel
from bimarkov.models.channels.emissions import Emissions
from bimarkov.models.domains import AtLeast, Domain, Evidence
from bimarkov.models.encoding import Arrays

MOMENTS = ("count", "deviations", "squares")
SURVEYED = 2**15


def rounding_variance(values: Floats) -> float:
    """The variance of rounding to the spacing of these values, q**2 / 12.

    For readings in whole units q is that unit. For others it is a short distance between neighbouring values, far
    below any real spread, which only keeps a law that closes in on one sample from an infinite density.
    """
    surveyed = values[:: -(-len(values) // SURVEYED) | 1]
    ascending = np.sort(surveyed[surveyed == surveyed])
    spaces, noise = ascending[1:] - ascending[:-1], 1e-15 * np.abs(ascending)
    spaces = spaces[spaces > noise[1:]]
    spacing = np.partition(spaces, len(spaces) // 20)[len(spaces) // 20] if len(spaces) else noise.max(initial=0.0)
    return min(max(float(spacing), 1e-145), 1e145) ** 2 / 12


class NormalChannel(Channel):
    """A channel whose M-step needs only weighted sums of 1, of deviations from a centre, and of their squares."""

    variances: Floats

    @abstractmethod
    def laws(self, origin: float) -> Laws:
        """The laws as the sweep takes them, to gather the moments."""

    @abstractmethod
    def moments_about(self, samples: Floats, weights: Floats, origin: float) -> Arrays:
        """What the sweep gathers, for given weights."""

    @abstractmethod
    def evidence_from(self, moments: Arrays, origin: float, floor: Floats) -> dict[str, Evidence]:
        """What the moments say about each parameter. No variance is lowered past the floor."""

    @abstractmethod
    def floor(self, samples: Floats) -> Floats:
        """The least variance, for each component, that these samples can show."""

    def origin(self, samples: Floats) -> float:
        """A typical sample, for a channel whose sums would lose digits if they were taken about zero."""
        return 0.0

    def domains_for(self, origin: float, floor: Floats) -> dict[str, Domain]:
        """The domains that match `evidence_from`."""
        return self.domains() | {"variances": AtLeast(np.minimum(floor, self.variances))}

    def spreads(self) -> Floats:
        """The logarithm of each law's standard deviation, averaged over its components."""
        return np.log(self.variances).reshape(len(self), -1).mean(axis=1) / 2

    def emissions(self, samples: Floats) -> Emissions:
        return NormalEmissions(self, samples)

    def reestimate(self, samples: Floats, weights: Floats) -> Self:
        origin = self.origin(samples)
        evidence = self.evidence_from(self.moments_about(samples, weights, origin), origin, self.floor(samples))
        return self.with_free({name: found.update for name, found in evidence.items()})


class NormalEmissions(Emissions):
    """Samples whose densities and moments the sweep computes as it goes."""

    def __init__(self, channel: NormalChannel, samples: Floats) -> None:
        super().__init__(samples)
        self.rows, self.origin, self._channel = samples.reshape(len(samples), -1), channel.origin(samples), channel

    @cached_property
    def floor(self) -> Floats:
        return self._channel.floor(self.samples)

    def laws(self, channel: NormalChannel) -> Laws:
        return channel.laws(self.origin)

    def _moments(self, channel: NormalChannel, gradient: Any, shares: Callable[[], Floats]) -> Arrays:
        moments = [sums.ravel() for sums in gradient] if self.samples.ndim == 1 else gradient
        return dict(zip(MOMENTS, moments, strict=True))

    def findings(
        self, channel: NormalChannel, gradient: Any, shares: Callable[[], Floats]
    ) -> tuple[dict[str, Evidence], Callable[[], Arrays]]:
        moments = self._moments(channel, gradient, shares)
        return channel.evidence_from(moments, self.origin, self.floor), lambda: moments

    def domains(self, channel: NormalChannel) -> dict[str, Domain]:
        return channel.domains_for(self.origin, self.floor)

    def is_doubtful(self, channel: NormalChannel, counts: Floats) -> bool:
        """Whether some law is a narrow spike on a handful of samples that happen to lie close together."""
        spreads = channel.spreads()
        few = counts < 2 * (self.samples[0].size + 2)
        return bool(np.any(few & (spreads < spreads[counts.argmax()] - np.log(5))))


class PatchyEmissions(NormalEmissions):
    """Correlated samples, some of which lack only some components. The channel fills those in for each law."""

    def __init__(self, channel: NormalChannel, samples: Floats) -> None:
        super().__init__(channel, samples)
        self.rows = np.arange(len(samples), dtype=np.float64)[:, None]

    def laws(self, channel: NormalChannel) -> Laws:
        return Table.of(self.log_densities(channel, slice(None)).T, gathers=False)

    def _moments(self, channel: NormalChannel, gradient: Any, shares: Callable[[], Floats]) -> Arrays:
        return channel.moments_about(self.samples, shares(), self.origin)
