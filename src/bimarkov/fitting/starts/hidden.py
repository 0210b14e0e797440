"""Starts for hidden chains.

A plain HMM starts from a rough division of the samples into levels. A chain with phases starts from a pilot, a
fit with as many levels, whose decoded dwells say how each level's phases might be arranged.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data.checks import chunks, span
from bimarkov.data.records import Record
from bimarkov.data.series import Series, missing
from bimarkov.errors import InputError
from bimarkov.fitting.climb import Climb
from bimarkov.fitting.progress import Progress
from bimarkov.fitting.search import Search, Settings
from bimarkov.fitting.starts.clusters import divide
from bimarkov.fitting.starts.discrete import Runs, symbols_of
from bimarkov.fitting.starts.drawing import Drawer, phase_counts, shares, start_count
from bimarkov.models import checks
from bimarkov.models.channels import Autoregression, Brownian, Categorical, Channel, Gaussian, Poisson
from bimarkov.models.channels.autoregression import MOST_LAGS
from bimarkov.models.channels.discrete import check_symbol_count
from bimarkov.models.channels.emissions import present
from bimarkov.models.channels.gaussian import check_components
from bimarkov.models.channels.normal import NormalChannel
from bimarkov.models.continuous import with_diagonal
from bimarkov.models.continuous_chain import ContinuousChain
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.series_encoding import end_to_end
from bimarkov.words import counted

CHANNELS = ("gaussian", "poisson", "categorical", "autoregression", "brownian")
MOST_FULL_BY_DEFAULT = 32  # components; beyond that, full covariances need more data than most people have
MOST_SURVEYED = 8192
Chainer = Callable[[Floats, Any, Channel], HiddenChain]  # from the probabilities of a step, block sizes and laws
PILOT = Settings(accelerate=True, max_iter=200, tol=1e-6, initial="stationary")


def _blank(records: Sequence[Series], name: Any, covariance: Any, lags: Any) -> Channel:
    """A channel of one law, with the structure that was asked for."""
    name = name if isinstance(name, Channel) else checks.choice(name, "channel", CHANNELS)
    for option, value, owner in (("covariance", covariance, "gaussian"), ("lags", lags, "autoregression")):
        if value is not None and name != owner:
            raise InputError(f"{option} applies only to the channel {owner!r}. Leave it out.")
    if isinstance(name, Channel):
        return name.take(np.zeros(1, np.int64))
    if name == "poisson":
        return Poisson([1.0])
    if name == "brownian":
        return Brownian([0.0], 1.0)
    if name == "categorical":
        symbols = symbols_of(records) or [0]
        check_symbol_count(len(symbols))
        return Categorical(np.full((1, len(symbols)), 1 / len(symbols)), symbols)
    if name == "autoregression":
        return Autoregression(
            [0], np.zeros((1, checks.whole_number(1 if lags is None else lags, "lags", 1, MOST_LAGS))), 1
        )
    size = records[0].values[0].size
    covariance = covariance or ("full" if size <= MOST_FULL_BY_DEFAULT else "diagonal")
    full = checks.choice(covariance, "covariance", ("full", "diagonal")) == "full" and size > 1
    check_components(size, full)
    return Gaussian(np.zeros((1, size) if size > 1 else 1), np.eye(size)[None] if full else 1)


def known_samples(blank: Channel, records: Sequence[Series]) -> Floats:
    samples = blank.samples(*end_to_end(records))
    return np.asarray(samples[present(samples)])


def _require_variety(records: Sequence[Series], blank: Channel, levels: int) -> None:
    """Refuse records in which nothing varies, or so little that normal noise would have to vanish."""
    needed = levels + 1 if isinstance(blank, NormalChannel) else min(levels, 2)
    for column in range(records[0].values[0].size if needed > 1 else 0):
        seen: set[Any] = set()
        pieces = (chunk.reshape(len(chunk), -1)[:, column] for record in records for _, chunk in chunks(record.values))
        for values in (part for piece in pieces for part in (piece[:1024], piece[1024:])):
            seen.update(np.unique(values[~missing(values)])[:needed].tolist())
            if len(seen) >= (needed if records[0].values[0].size == 1 else 2):
                break
        else:
            subject = f"Column {column} of the series" if records[0].values[0].size > 1 else "The series"
            if len(seen) > 1:
                raise InputError(
                    f"{subject} takes only the values {sorted(seen)}, so {counted(levels, 'level')} would leave no "
                    "noise. Fit the family 'discrete', or use the channel 'categorical'."
                )
            found = f"is constant, at {seen.pop()!r}" if seen else "has only missing samples"
            raise InputError(f"{subject} {found}, so there is nothing to fit. Give samples that vary.")


def _pooled(blank: Channel, samples: Floats) -> Channel:
    """The single law that fits all the samples. Normal laws begin at the data's own place and scale."""
    if isinstance(blank, NormalChannel):
        known = np.where(np.isnan(samples).all(axis=0), 0.0, samples)
        means, variances = np.nanmean(known, axis=0), np.maximum(np.nanvar(known, axis=0), blank.floor(samples))
        if isinstance(blank, Autoregression):
            blank = Autoregression(means[:1], blank.coefficients, variances[:1])
        elif isinstance(blank, Brownian):
            blank = blank.with_free({"levels": np.array([means / blank.dt]), "beta": np.sqrt([variances / blank.dt])})
        else:
            blank = Gaussian([means], [np.diag(variances) if blank.variances.ndim == 3 else variances])
    return blank.reestimate(samples, np.ones((len(samples), 1)))


def _points(blank: Channel, samples: Floats, rng: np.random.Generator) -> Floats:
    """The samples as points to cluster. Symbols get random places, since their numbers mean nothing."""
    if isinstance(blank, Categorical):
        return rng.normal(size=(len(blank.symbols), 4))[samples.astype(np.int64)]
    points = samples[:, :1] if isinstance(blank, Autoregression) else samples.reshape(len(samples), -1)
    points = np.where(np.isnan(points), np.nan_to_num(np.fmin.reduce(points) / 2 + np.fmax.reduce(points) / 2), points)
    return np.sqrt(points) if isinstance(blank, Poisson) else points


def _plain_drawer(blank: Channel, samples: Floats, count: int, chained: Chainer) -> Drawer:
    pooled = _pooled(blank, samples).take(np.zeros(count, np.int64))

    def draw(number: int, rng: np.random.Generator) -> HiddenChain:
        some = _some(samples, rng) if number else samples[: 8 * MOST_SURVEYED]
        levels = divide(number, _points(blank, some, rng), count, rng)
        blur = 0.2 if isinstance(blank, Categorical) else 1e-9 if number % 6 == 0 else 10 ** rng.uniform(-4, -1.3)
        weights = (levels[:, None] == np.arange(count)) + blur / count + 1e-3 / len(some)
        steps = np.full((count, count), 0.5)
        np.add.at(steps, (levels[:-1], levels[1:]), 1.0)
        wanted = shares(rng, count, count) if number % 6 == 3 else np.eye(count)
        pull = rng.uniform(0, 0.8) if number else 0.0
        P = (1 - pull) * steps / steps.sum(axis=1, keepdims=True) + pull * wanted
        return chained(P, None, pooled.reestimate(some, weights))

    return draw


def _some(samples: Floats, rng: np.random.Generator) -> Floats:
    """Runs of samples from all over."""
    if len(samples) <= MOST_SURVEYED:
        return samples
    begins = np.sort(rng.integers(len(samples) - 64, size=MOST_SURVEYED // 64))
    return samples[(begins[:, None] + np.arange(64)).ravel()]


def _best_plain(plain: Drawer, sample: Sequence[Record], count: int, rng: np.random.Generator) -> Any:
    search = Search(sample, PILOT, Progress(False), may_agree=True)
    search.run([plain(*each) for each in enumerate(rng.spawn(start_count(count)))], sample)
    return cast(Climb, search.best()).point.model.ordered()


def _usual_gap(records: Sequence[Series]) -> float:
    gaps = np.concatenate([np.zeros(1) if record.gaps is None else record.gaps for record in records])
    if not gaps.any():
        raise InputError("No time passes between any two samples, so no rate can be estimated. Correct the times.")
    return float(np.median(gaps[gaps > 0]))


def hidden(
    records: Sequence[Any],
    sample: Sequence[Any],
    levels: Any = None,
    phases: Any = None,
    channel: Any = "gaussian",
    covariance: Any = None,
    lags: Any = None,
    dt: Any = None,
    *,
    pilot: Any = None,
) -> Drawer:
    """Hidden chains with one law for each level. With `dt` the chain runs in continuous time."""
    if not isinstance(records[0], Series):
        raise InputError(f"A hidden chain cannot use {records[0]!r}. Give an array with an entry for each sample.")
    if levels is None and not np.ndim(phases):
        raise InputError("levels is missing. Say how many levels the model should have, such as 2.")
    count = checks.whole_number(len(phases) if levels is None else levels, "levels", 1, checks.MOST_STATES)
    sizes, dt = phase_counts(1 if phases is None else phases, count), None if dt is None else span(dt, "dt")
    if dt == 0:
        raise InputError("dt is 0. Give the time between samples, or leave it out for a chain in discrete time.")
    blank = _blank(records, channel, covariance, lags).sampled_every(dt)
    span_of_step = dt if records[0].gaps is None else _usual_gap(sample)
    if sample is not records:
        blank.samples(*end_to_end(records))  # so that a bad sample is reported at its own index
    samples = known_samples(blank, sample)
    _require_variety(records, blank, count)
    samples = samples if len(samples) > count else known_samples(blank, records)
    if not len(samples):
        raise InputError("No sample can be used: each is missing or lacks its lags. Give a longer series.")

    def chained(P: Floats, phases: Any, laws: Channel) -> HiddenChain:
        if span_of_step is None:
            return HiddenChain(DiscreteChain(P, phases), laws)
        return HiddenChain(ContinuousChain(with_diagonal(P) / span_of_step, phases), laws, dt)

    plain, runs = _plain_drawer(blank, samples, count, chained), None

    def phased(number: int, rng: np.random.Generator) -> HiddenChain:
        nonlocal pilot, runs
        if runs is None:
            if pilot is None or len(pilot.phases) != count or pilot.initial is not None:  # which excerpts would defy
                pilot = _best_plain(plain, sample, count, rng)
            runs = Runs.of_steps(np.concatenate([*pilot.decode(list(sample))]), count)
        return chained(runs.transitions(number, sizes, rng), sizes, pilot.channel)

    return plain if max(sizes) == 1 else phased
