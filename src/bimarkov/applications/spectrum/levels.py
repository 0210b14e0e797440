"""Finding a busy level in one channel's readings, and telling it from the shape of the noise."""

import math
import warnings
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.special import logsumexp

from bimarkov.applications.spectrum.power import known
from bimarkov.arrays import Floats, Integers, Seed
from bimarkov.data.series import Series, blanked
from bimarkov.errors import FitError, SetAsideWarning
from bimarkov.fitting.fit import fit
from bimarkov.fitting.result import Fit
from bimarkov.fitting.run import INTERRUPTED
from bimarkov.fitting.wild import NONE_WILD, find_wild
from bimarkov.models.channels import Gaussian
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.hidden import HiddenChain
from bimarkov.words import counted

TOLERANCE, LEAST_GAIN = 1e-7, 2e-3  # per reading and in all; the long crawl beyond them changes no prediction
STAYS_PER_SQUARE = 10  # r phases bring about 4 r² parameters, which only the stays' lengths can settle
FEWEST_BURSTS = 3  # different loud readings, for their level to have a spread


class Candidates(NamedTuple):
    """The fits of two plain levels and of two with phases, and of one level if the readings show no second."""

    plain: Fit
    bivariate: Fit
    steady: Fit | None


def candidates(readings: Floats, phases: int | range, rng: Seed) -> Candidates:
    """A range of phases is searched only as far as it can pay.

    Most bins of a scan hold only noise, where phases have nothing to describe and the search for them is slowest.
    """
    wild = find_wild([Series(readings)], "hidden", "gaussian").get(0, NONE_WILD)
    tame = blanked(readings, wild)
    steady, plain = (_fit(tame, "hidden", levels=levels, phases=1, rng=rng) for levels in (1, 2))
    low = wild[readings[wild] < np.nanmedian(readings)]
    if not _stand_apart(plain) and (bursts := _rare_bursts(blanked(readings, low), steady)):
        _warn_of(readings, low)
        return Candidates(bursts, bursts, None)
    _warn_of(readings, wild)
    if isinstance(phases, range):
        jumps: Any = plain.model.statistics(plain.records).jumps
        most = np.sqrt((jumps[0, 1] + jumps[1, 0]) / STAYS_PER_SQUARE) if _has_two_levels(plain, steady) else 1
        phases = phases[: max(1, sum(each <= most for each in phases))]
    bivariate = plain if phases in (1, range(1, 2)) else _fit(tame, "hidden", levels=2, phases=phases, rng=rng)
    if _has_two_levels(bivariate, steady):
        return Candidates(plain, bivariate, None)
    return Candidates(plain, plain, None) if _has_two_levels(plain, steady) else Candidates(plain, bivariate, steady)


def _fit(readings: Floats, start: str | HiddenChain, **options: Any) -> Fit:
    result = fit(readings, start, tol=max(TOLERANCE, LEAST_GAIN / len(readings)), wild="keep", **options)
    if result.reason == INTERRUPTED:  # this is one fit of many, and Ctrl-C must end them all
        raise KeyboardInterrupt
    return result


def _warn_of(readings: Floats, wild: Integers) -> None:
    if len(wild):
        count = counted(len(wild), "isolated reading")
        message = f"Treated as missing {count} far beyond all the others. Reading {wild[0]} is {readings[wild[0]]:g}."
        warnings.warn(message, SetAsideWarning, 5)


def _rare_bursts(readings: Floats, steady: Fit) -> Fit | None:
    """The fit whose busy level is the loudest few readings, if those stand apart.

    The likeliest fit can miss them: it takes them for glitches, or gains more by spending its level on skewed noise.
    """
    noise, loudest = cast(Any, steady.model).channel, np.unique(known(readings))[-FEWEST_BURSTS:]
    channel = Gaussian([noise.means[0], loudest.mean()], [noise.variances[0], noise.variances[0] / 4 + loudest.var()])
    try:
        found = _fit(readings, HiddenChain(DiscreteChain([[0.999, 0.001], [0.5, 0.5]]), channel))
    except FitError:
        return None
    busy = np.unique(known(readings[found.model.decode(readings) == 1]))
    if len(busy) < FEWEST_BURSTS or busy[0] <= noise.means[0] or not _stand_apart(found):
        return None
    return found if found.bic < _fit(readings, cast(HiddenChain, steady.model)).bic else None


def _has_two_levels(two: Fit, one: Fit) -> bool:
    """Levels that neither stand apart nor persist only describe noise, which in dB is skewed, and may be rounded."""
    return two.bic < one.bic and (_stand_apart(two) or _persist(two))


def _log_mixture(model: Any, readings: Floats) -> Floats:
    """The long-run log-density of a reading."""
    return np.asarray(logsumexp(model.channel.log_density(readings)[:, model.laws], axis=1, b=model.stationary))


def _stand_apart(two: Fit) -> bool:
    """Whether the density between the levels falls to under half of that at either."""
    first, second = cast(Any, two.model).channel.means
    logs = _log_mixture(two.model, np.linspace(first, second, 100))
    return bool(logs.min() < min(logs[0], logs[-1]) - math.log(2))


def _persist(two: Fit) -> bool:
    """Whether the chain explains the readings far better than independent draws from its levels would."""
    readings = known(cast(Series, two.records[0]).values)
    gain = two.log_likelihood - _log_mixture(two.model, readings).sum()
    return bool(gain > len(two.model.links) / 2 * math.log(len(readings)))
