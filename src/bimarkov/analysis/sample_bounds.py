"""Predictive bounds for the samples of a hidden chain."""

from collections.abc import Sequence
from functools import partial, singledispatch
from typing import Any

import numpy as np
from scipy.special import ndtr, pdtr, softmax

from bimarkov.analysis.bounds import Bounds, Parts, among, filtered, grid_step, mixed, pieces, preceding, waited
from bimarkov.analysis.words import process_of
from bimarkov.arrays import Floats
from bimarkov.data.series import Series
from bimarkov.engine.wait import Wait
from bimarkov.models.channels import Autoregression, Brownian, Categorical, Channel, Gaussian, Poisson
from bimarkov.models.channels.emissions import present
from bimarkov.models.channels.gaussian import patterns_of
from bimarkov.models.series_encoding import end_to_end
from bimarkov.models.stepped import SteppedModel

RIVALS = 31  # draws among which a sample is ranked, where its channel has no distribution function


def of_samples(model: SteppedModel, records: Sequence[Series], rng: np.random.Generator) -> Parts:
    weights = _priors(model, records) @ np.eye(len(model.channel))[model.laws]
    samples = model.channel.samples(*end_to_end(records))
    known = np.flatnonzero(present(samples))
    components = model.channel.means[0].size if isinstance(model.channel, Gaussian) else 1
    steps = np.array([grid_step(column) for column in samples.reshape(len(samples), -1).T[:components]])
    bounds = np.full((components, 2, len(samples)), np.nan)
    for part in pieces(len(known)):
        chosen = known[part]
        bounds[:, :, chosen] = _bounds(model.channel, weights[chosen], samples[chosen], steps, rng)
    names = ["samples"] if components == 1 else [f"component {number}" for number in range(components)]
    return {name: Bounds(*pair) for name, pair in zip(names, bounds, strict=True)}


def _priors(model: SteppedModel, records: Sequence[Any]) -> Floats:
    """The law of the state at each sample, given those before it."""
    rows, process, lengths = filtered(model, records), process_of(model), list(map(len, records))
    if not model.is_timed:
        return preceding(rows @ model.P, process.start, lengths)
    wait = partial(Wait.of, process.moves, np.zeros((1, len(process.start))))
    return waited(preceding(rows, process.start, lengths), wait, np.concatenate([each.gaps for each in records]))[1]


@singledispatch
def _bounds(
    channel: Channel, weights: Floats, samples: Floats, _: Floats, rng: np.random.Generator
) -> Sequence[Bounds]:
    """For each component. For any channel, a sample's rank among draws from its predicted law is exactly uniform."""
    values, edges = samples.reshape(len(samples), -1)[:, 0], np.array([0, len(samples)])
    shares, below, tied = np.cumsum(weights[:, :-1], axis=1), np.zeros(len(values)), np.zeros(len(values))
    for _rival in range(RIVALS):
        laws = (shares < rng.random((len(values), 1))).sum(axis=1)
        rivals = channel.samples(1.0 * channel.sample(laws, rng), edges).reshape(len(values), -1)[:, 0]
        below, tied = below + (rivals < values), tied + (rivals == values)
    below[np.isnan(values)] = np.nan
    return [Bounds(below / (RIVALS + 1), (below + tied + 1) / (RIVALS + 1))]


@_bounds.register
def _symbols(channel: Categorical, weights: Floats, samples: Floats, *_: object) -> Sequence[Bounds]:
    return [among(weights, channel.probabilities.T, samples.astype(np.int64))]


@_bounds.register
def _counts(channel: Poisson, weights: Floats, samples: Floats, *_: object) -> Sequence[Bounds]:
    counts, which = np.unique(samples, return_inverse=True)
    low, high = pdtr(np.maximum(counts - 1, 0)[:, None], channel.rates), pdtr(counts[:, None], channel.rates)
    return [mixed(weights, (low * (counts > 0)[:, None])[which], high[which])]


@_bounds.register
def _regressed(channel: Autoregression, weights: Floats, samples: Floats, steps: Floats, _: object) -> Sequence[Bounds]:
    scales = np.sqrt(channel.variances)
    errors = samples[:, :1] - samples[:, 1:] @ channel.coefficients.T - channel.intercepts
    return [_normal(weights, errors / scales, steps[0] / scales)]


@_bounds.register
def _gaussian(channel: Gaussian, weights: Floats, samples: Floats, steps: Floats, _: object) -> Sequence[Bounds]:
    """Each component is predicted from the past and from the components before it."""
    if samples.ndim == 1:
        scales = np.sqrt(channel.variances)
        return [_normal(weights, (samples[:, None] - channel.means) / scales, steps[0] / scales)]
    bounds = np.full((samples.shape[1], 2, len(samples)), np.nan)
    for rows, known in patterns_of(samples):
        errors = samples[np.ix_(rows, known)] - channel.means[:, None, known]
        if channel.variances.ndim == 3:
            factors = np.linalg.cholesky(channel.variances[:, known][:, :, known])
            scores, scales = np.linalg.solve(factors, errors.mT).T, factors.diagonal(axis1=1, axis2=2).T
        else:
            scales = np.sqrt(channel.variances[:, known]).T
            scores = errors.transpose(1, 2, 0) / scales
        logs = np.log(weights[rows] + 1e-300)
        for place, component in enumerate(np.flatnonzero(known) if len(rows) else ()):
            z = scores[:, place].clip(-1e100, 1e100)
            bounds[component][:, rows] = _normal(softmax(logs, axis=1), z, steps[component] / scales[place])
            logs -= z**2 / 2 + np.log(scales[place])
    return [Bounds(*pair) for pair in bounds]


@_bounds.register
def _increments(channel: Brownian, *arguments: Any) -> Sequence[Bounds]:
    return _bounds(channel.gaussian, *arguments)


def _normal(weights: Floats, scores: Floats, steps: Floats) -> Bounds:
    """A rounded sample stands for any value within half a step of it."""
    low = ndtr(scores - steps / 2)
    return mixed(weights, low, ndtr(scores + steps / 2) if steps.any() else low)
