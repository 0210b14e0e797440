"""What the starts of a hidden chain need to know about each kind of channel."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data.checks import chunks
from bimarkov.data.series import Series, missing
from bimarkov.errors import InputError
from bimarkov.fitting.starts.discrete import symbols_of
from bimarkov.models import checks
from bimarkov.models.channels import Autoregression, Brownian, Categorical, Channel, Gaussian, Poisson
from bimarkov.models.channels.autoregression import MOST_LAGS
from bimarkov.models.channels.discrete import check_symbol_count
from bimarkov.models.channels.emissions import present
from bimarkov.models.channels.gaussian import check_components
from bimarkov.models.channels.normal import NormalChannel
from bimarkov.models.series_encoding import end_to_end
from bimarkov.words import counted

CHANNELS = ("gaussian", "poisson", "categorical", "autoregression", "brownian")
MOST_FULL_BY_DEFAULT = 32  # components; beyond that, full covariances need more data than most people have


def blank_channel(records: Sequence[Series], name: Any, covariance: Any, lags: Any) -> Channel:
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
    """The records' samples as the channel takes them, less those that are missing."""
    samples = blank.samples(*end_to_end(records))
    return np.asarray(samples[present(samples)])


def require_variety(records: Sequence[Series], blank: Channel, levels: int) -> None:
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


def pooled_law(blank: Channel, samples: Floats) -> Channel:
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


def as_points(blank: Channel, samples: Floats, rng: np.random.Generator) -> Floats:
    """The samples as points to cluster. Symbols get random places, since their numbers mean nothing."""
    if isinstance(blank, Categorical):
        return rng.normal(size=(len(blank.symbols), 4))[samples.astype(np.int64)]
    points = samples[:, :1] if isinstance(blank, Autoregression) else samples.reshape(len(samples), -1)
    points = np.where(np.isnan(points), np.nan_to_num(np.fmin.reduce(points) / 2 + np.fmax.reduce(points) / 2), points)
    return np.sqrt(points) if isinstance(blank, Poisson) else points
