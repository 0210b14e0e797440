"""The sums that a stream keeps for each kind of channel."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.online_steps import CATEGORICAL, NORMAL, OBSERVED, POISSON, SUPPLIED
from bimarkov.engine.updates import FEWEST_SAMPLES
from bimarkov.engine.workspace import Workspace
from bimarkov.errors import InputError
from bimarkov.models.channels import Autoregression, Brownian, Categorical, Gaussian, Poisson
from bimarkov.models.channels.normal import MOMENTS
from bimarkov.models.domains import Evidence
from bimarkov.models.encoding import Arrays
from bimarkov.online.columns import Columns, weighted_logs

LARGEST = 1e100  # the square of a sample beyond this might overflow


class Moments(ABC):
    """Adds a channel's columns, whose places are then in `places` under the names of `Statistics.moments`."""

    code: int
    components = 1
    """How many of a sample's numbers the kernel reads."""
    places: dict[str, Integers]

    @abstractmethod
    def __init__(self, channel: Any, columns: Columns, pools: Integers, values: dict[str, Integers]) -> None:
        """`pools` numbers the laws apart from the states, and `values` has the places of the parameters."""

    def read(self, totals: Floats) -> Arrays:
        return {name: totals[places] for name, places in self.places.items()}

    def evidence(self, channel: Any, totals: Floats, w: Workspace) -> dict[str, Evidence]:
        return dict(channel.evidence_from(self.read(totals)))

    @abstractmethod
    def auxiliary(self, channel: Any, candidate: Any, totals: Floats, w: Workspace) -> float:
        """The expected log-density under the candidate, without the part that depends on the data alone."""

    def features(self, channel: Any, samples: Floats, logs: Floats, w: Workspace) -> Floats:
        """For a supplied channel, what each sample adds to each law's sums."""
        return np.zeros((len(samples), len(channel), w.sums_per_law))

    def recentre(self, old: Any, new: Any, sums: Floats, w: Workspace) -> None:  # noqa: B027
        """Make rows of sums that were taken about the old channel's centres refer to the new one's."""


class NoMoments(Moments):
    """The levels are observed."""

    code = OBSERVED

    def __init__(self, *_: Any) -> None:
        self.places = {}

    def evidence(self, channel: Any, totals: Floats, w: Workspace) -> dict[str, Evidence]:
        return {}

    def auxiliary(self, channel: Any, candidate: Any, totals: Floats, w: Workspace) -> float:
        return 0.0


class PoissonMoments(Moments):
    """Each law's weight, and its total count."""

    code = POISSON

    def __init__(self, channel: Poisson, columns: Columns, pools: Integers, values: dict[str, Integers]) -> None:
        free = channel.rates > 0
        count, total = columns.add(True, pools[:, None], counted=[True, False], floored=np.outer(free, [0, 1])).T
        columns.ratio(values["rates"][free], total[free], values["rates"][free], count[free])
        self.places = {"count": count, "total": total}

    def auxiliary(self, channel: Any, candidate: Any, totals: Floats, w: Workspace) -> float:
        count, total = self.read(totals).values()
        return weighted_logs(total, candidate.rates) - count @ candidate.rates


class SymbolMoments(Moments):
    """Each law's count of each symbol."""

    code = CATEGORICAL

    def __init__(self, channel: Categorical, columns: Columns, pools: Integers, values: dict[str, Integers]) -> None:
        free, places = channel.probabilities > 0, values["probabilities"]
        total = columns.add(True, pools[:, None], floored=free)
        columns.ratio(places[free], total[free], np.broadcast_to(places[:, :1], free.shape)[free], total[free])
        self.places = {"total": total}

    def read(self, totals: Floats) -> Arrays:
        total = totals[self.places["total"]]
        return {"count": total.sum(axis=1), "total": total}

    def auxiliary(self, channel: Any, candidate: Any, totals: Floats, w: Workspace) -> float:
        return weighted_logs(self.read(totals)["total"], candidate.probabilities)


class NormalMoments(Moments):
    """Sums of 1, of the deviations from the mean and of their squares, for each component apart."""

    code = NORMAL

    def __init__(self, channel: Gaussian, columns: Columns, pools: Integers, values: dict[str, Integers]) -> None:
        self.components = channel.means[0].size
        own = pools[0] + np.arange(channel.means.size).reshape(channel.means.shape)
        places = columns.add(True, own[..., None], counted=[True, False, False])
        self.places = dict(zip(MOMENTS, np.moveaxis(places, -1, 0), strict=True))

    def evidence(self, channel: Any, totals: Floats, w: Workspace) -> dict[str, Evidence]:
        floor = np.minimum(w.spacing, channel.variances.max() ** 0.5 * 4) ** 2 / 12
        shape = channel.means.shape[1:] if isinstance(channel, Gaussian) else ()
        return dict(channel.evidence_from(self.read(totals), w.origin, floor.reshape(shape)))

    def auxiliary(self, channel: Any, candidate: Any, totals: Floats, w: Workspace) -> float:
        count, sums, squares = self.read(totals).values()
        move, variances = candidate.means - channel.means, candidate.variances
        squares = squares + move * (move * count - 2 * sums)
        return float(-0.5 * (count * np.log(2 * np.pi * variances) + squares / variances).sum())

    def recentre(self, old: Any, new: Any, sums: Floats, w: Workspace) -> None:
        count, deviations, squares = self.places.values()
        move = new.means - old.means
        sums[:, squares] += move * (move * sums[:, count] - 2 * sums[:, deviations])
        sums[:, deviations] -= move * sums[:, count]


class BrownianMoments(NormalMoments):
    """Those of Gaussian increments. The laws share their noise, which the kernel's M-step does not know."""

    code = SUPPLIED

    def __init__(self, channel: Any, columns: Columns, pools: Integers, values: dict[str, Integers]) -> None:
        super().__init__(channel.gaussian, columns, pools, values)

    def features(self, channel: Any, samples: Floats, logs: Floats, w: Workspace) -> Floats:
        reach = w.reach * math.sqrt(channel.variances[0])
        deviations = np.clip(samples[:, None] - channel.gaussian.means, -reach, reach)
        return np.stack([np.ones(deviations.shape), deviations, deviations**2], axis=2)

    def auxiliary(self, channel: Any, candidate: Any, totals: Floats, w: Workspace) -> float:
        return super().auxiliary(channel.gaussian, candidate.gaussian, totals, w)

    def recentre(self, old: Any, new: Any, sums: Floats, w: Workspace) -> None:
        super().recentre(old.gaussian, new.gaussian, sums, w)


class JointMoments(NormalMoments):
    """The lower triangle of the outer product of (1, deviations): for correlated vectors, and autoregressions."""

    code = SUPPLIED

    def __init__(self, channel: Any, columns: Columns, pools: Integers, values: dict[str, Integers]) -> None:
        size = channel.laws(0.0).centres.shape[1] + 1
        self.components = 1 if isinstance(channel, Autoregression) else size - 1
        self._pairs = a, b = np.tril_indices(size)
        self._square = np.empty((len(pools), size, size), np.int64)
        self._square[:, a, b] = self._square[:, b, a] = columns.add(True, pools[:, None], counted=a == 0)
        parts = self._square[:, 0, 0], self._square[:, 0, 1:], self._square[:, 1:, 1:]
        self.places = dict(zip(MOMENTS, parts, strict=True))

    def features(self, channel: Any, samples: Floats, logs: Floats, w: Workspace) -> Floats:
        laws, (a, b) = channel.laws(w.origin), self._pairs
        terms = np.ones((len(samples), len(channel), a[-1] + 1))
        terms[:, :, 1:] = samples[:, None] - laws.centres
        features, missing = terms[:, :, a] * terms[:, :, b], np.isnan(samples)
        for row in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
            filled = channel.moments_about(samples[row : row + 1], np.ones((1, len(channel))), w.origin)
            for name, places in self.places.items():
                features[row].flat[places - self._square[0, 0, 0]] = filled[name]
        if w.reach < math.inf:
            distances = np.sqrt(np.maximum(2 * (laws.heights - logs) / self.components, 1.0))
            features *= np.minimum(w.reach / distances, 1.0)[:, :, None] ** (np.sign(a) + np.sign(b))
        return features

    def _moved(self, squares: Floats, move: Floats) -> Floats:
        shear = np.tile(np.eye(move.shape[1] + 1), (len(move), 1, 1))
        shear[:, 1:, 0] = -move
        return shear @ squares @ shear.mT

    def auxiliary(self, channel: Any, candidate: Any, totals: Floats, w: Workspace) -> float:
        laws = candidate.laws(w.origin)
        squares = self._moved(totals[self._square], laws.centres - channel.laws(w.origin).centres)
        return float(squares[:, 0, 0] @ laws.heights - (laws.whiteners @ squares[:, 1:, 1:] * laws.whiteners).sum())

    def recentre(self, old: Any, new: Any, sums: Floats, w: Workspace) -> None:
        centres, total = old.laws(w.origin).centres, w.totals[self._square].sum(axis=0)
        if isinstance(old, Autoregression) and total[0, 0] > 0:  # the lags' centre follows the data
            w.origin += total[0, -1] / total[0, 0]
        sums[:, self._square] = self._moved(sums[:, self._square], new.laws(w.origin).centres - centres)


class Estimates(Moments):
    """A user's own channel has no known sums, so each batch's own estimates are added up, weighted by its counts."""

    code = SUPPLIED

    def __init__(self, channel: Any, columns: Columns, pools: Integers, values: dict[str, Integers]) -> None:
        sizes = [each[0].size for each in channel.free.values()]
        places = columns.add(True, pools[:, None], counted=np.arange(1 + sum(sizes)) == 0)
        count, *rest = np.split(places, np.cumsum([1, *sizes[:-1]]), axis=1)
        self.places = {"count": count[:, 0]}
        self.estimates = {
            name: at.reshape(each.shape) for (name, each), at in zip(channel.free.items(), rest, strict=True)
        }

    def features(self, channel: Any, samples: Floats, logs: Floats, w: Workspace) -> Floats:
        return super().features(channel, samples, logs, w) + (np.arange(w.sums_per_law) == 0)

    def evidence(self, channel: Any, totals: Floats, w: Workspace) -> dict[str, Evidence]:
        if w.gathers:
            raise _needs_samples(channel)
        count, result = totals[self.places["count"]], {}
        for name, values in channel.free.items():
            update = np.divide(totals[self.estimates[name]].T, count, out=values.T.copy(), where=count > FEWEST_SAMPLES)
            result[name] = Evidence(0 * values, 0 * values, update.T)
        return result

    def auxiliary(self, channel: Any, candidate: Any, totals: Floats, w: Workspace) -> float:
        raise _needs_samples(channel)


def _needs_samples(channel: Any) -> InputError:
    return InputError(f"A {type(channel).__name__} channel has no known sums to give this. Use the model's own verbs.")


def moments_for(channel: Any) -> type[Moments]:
    """A subclass may have another density, so only the channels themselves are known."""
    if type(channel) is Gaussian:
        return JointMoments if channel.variances.ndim == 3 else NormalMoments
    known: dict[type, type[Moments]] = {
        Poisson: PoissonMoments,
        Categorical: SymbolMoments,
        Autoregression: JointMoments,
        Brownian: BrownianMoments,
    }
    return known.get(type(channel), Estimates)
