"""The cases of the suite that every family must pass. To add a family, write its twin and add a row to CASES."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import expm

import bimarkov as bm
from reference import continuous, discrete
from reference.laws import level_of_states, normalised


@dataclass(frozen=True)
class Case:
    """`twin(model, record)` gives slowly what the verbs must, and `identifiable(model)` what a fit must recover."""

    truth: bm.Model
    guess: bm.Model  # poor, with the zeros of the truth
    twin: Callable
    identifiable: Callable
    shape: dict = field(default_factory=dict)  # keywords for a fit from the family's name
    in_time: bool = True  # whether the records have a time unit, and states between their observations
    takes_initial: bool = True


def assert_close(found, expected, rtol=1e-9, atol=1e-13):
    assert_allclose(found, expected, rtol=rtol, atol=atol)


def assert_statistics(found, twins, atol=1e-13):
    for name in ("log_likelihood", "initial", "jumps", "occupation", "events"):
        if getattr(twins[0], name) is None:
            assert getattr(found, name) is None
        else:
            assert_close(getattr(found, name), sum(getattr(twin, name) for twin in twins), atol=atol)


def assert_agrees(model, record, twin):
    assert_close(model.log_likelihood(record), twin.log_likelihood)
    assert_close(model.filter(record), twin.filtered)
    assert_close(model.smooth(record), twin.smoothed)
    assert_close(model.predict(record, 2), twin.predict(2))
    assert_statistics(model.statistics(record), [twin])


def generator(rates, exits=0.0):
    """The matrix with these rates off its diagonal, whose rows sum to `-exits`."""
    matrix = np.array(rates, dtype=float)
    np.fill_diagonal(matrix, 0)
    return matrix - np.diag(matrix.sum(axis=1) + exits)


def batches(silent, *seen):
    """The matrices D0, D1, ... of an arrival model."""
    return [generator(silent, np.sum(seen, axis=(0, 2))), *seen]


def started(model):
    """The same model with an initial law of its own."""
    law = normalised(np.arange(1.0, len(model.links) + 1) ** 2)
    return model.with_free(model.free | {"initial": law})


def in_unit(thing, unit):
    """A model or a record with every duration multiplied by `unit`."""
    if isinstance(thing, bm.Model):
        laws = ("initial", "alpha")
        return thing.with_free({name: x if name in laws else x / unit for name, x in thing.free.items()})
    if isinstance(thing, bm.Arrivals):
        return bm.Arrivals(thing.gaps * unit, thing.sizes, thing.tail * unit, thing.resolution)
    if isinstance(thing, bm.Dwells):
        return bm.Dwells(thing.levels, thing.durations * unit, thing.censored)
    return thing * unit


def _in_time(slow, phase_of_state, **changes):
    """A twin in continuous time, under the names that the suite asks for."""
    names = ("log_likelihood", "filtered", "smoothed", "jumps", "occupation", "predict", "filter_at", "smooth_at")
    found = {name: getattr(slow, name) for name in names} | {"events": getattr(slow, "events", None)} | changes
    decoded = phase_of_state[found["smoothed"].argmax(axis=1)]
    return SimpleNamespace(**found, initial=slow.initial_posterior, decoded=decoded, duration=slow.starts[-1])


def _phase_of_states(phases):
    return np.concatenate([np.arange(size) for size in phases])


def matrices(model):
    """D0, D1, ... of an arrival model, from its constructor's arguments alone."""
    if isinstance(model, bm.MMPP):
        return [model.Q - np.diag(model.rates), np.diag(model.rates)]
    return [model.D0, model.D1] if isinstance(model, bm.MAP) else model.D


def arrivals_twin(model, record):
    slow = continuous.Arrivals(matrices(model), record.gaps, record.sizes, record.tail, model.initial)
    return _in_time(slow, _phase_of_states(model.phases))


def joint_generator(model):
    """G of a chain that is seen as dwells, from its constructor's arguments alone."""
    if isinstance(model, bm.ContinuousChain):
        return model.G
    in_phase = (np.kron(G, np.diag(unit)) for G, unit in zip(model.generators, np.eye(len(model.Q)), strict=True))
    return np.kron(np.eye(len(model.phases)), model.Q) + sum(in_phase)


def dwells_twin(model, record):
    levels = [model.labels.index(level) for level in record.levels]
    G = joint_generator(model)
    slow = continuous.Dwells(G, model.phases, levels, record.durations, record.censored, model.initial)
    return _in_time(slow, _phase_of_states(model.phases))


def samples_twin(model, samples):
    """Independent samples are the gaps of a renewal process, but their rows are just before each one ends."""
    exits = np.maximum(-model.S.sum(axis=1), 0)
    slow = continuous.Arrivals([model.S, np.outer(exits, model.alpha)], samples, initial=model.alpha)
    rows = np.array([slow.smooth_within(k, t) for k, t in enumerate(samples)])
    changes = {"filtered": rows, "smoothed": rows, "jumps": slow.jumps + slow.events[0], "events": None}
    return _in_time(slow, _phase_of_states(model.phases), **changes)


def _in_steps(slow, P, decoded, **changes):
    """A twin in discrete time, under the names that the suite asks for."""
    found = vars(slow) | {"occupation": slow.smoothed.sum(axis=0), "events": None} | changes

    def predict(horizon):
        return slow.filtered[-1] @ np.linalg.matrix_power(P, horizon)

    return SimpleNamespace(**found, initial=slow.smoothed[0], decoded=decoded, predict=predict)


def discrete_twin(model, series):
    slow = discrete.observed(model.H, model.phases, [model.labels.index(level) for level in series], model.initial)
    return _in_steps(slow, model.H, _phase_of_states(model.phases)[slow.smoothed.argmax(axis=1)])


def _log_densities(channel, y, k):
    """Those of a series under the channel's law k."""
    if isinstance(channel, bm.Brownian):
        return stats.norm.logpdf(y, channel.levels[k] * channel.dt, channel.beta * np.sqrt(channel.dt))
    if isinstance(channel, bm.Poisson):
        return stats.poisson.logpmf(y, channel.rates[k])
    if isinstance(channel, bm.Categorical):
        return np.log([channel.probabilities[k, channel.symbols.index(symbol)] for symbol in y])
    if isinstance(channel, bm.Gaussian):
        return np.atleast_1d(stats.multivariate_normal.logpdf(y, channel.means[k], channel.variances[k]))
    logs, lags = np.zeros(len(y)), channel.coefficients.shape[1]
    for t in range(lags, len(y)):
        mean = channel.intercepts[k] + channel.coefficients[k] @ y[t - lags : t][::-1]
        logs[t] = stats.norm.logpdf(y[t], mean, np.sqrt(channel.variances[k]))
    return logs


def hidden_twin(model, series):
    chain, levels = model.chain, level_of_states(model.phases)
    laws = levels if len(model.channel) == len(model.phases) else range(len(levels))
    P = chain.H if model.dt is None else expm(joint_generator(chain) * model.dt)
    slow = discrete.hidden(P, model.initial, np.column_stack([_log_densities(model.channel, series, k) for k in laws]))
    decoded = np.array(model.labels)[(slow.smoothed @ np.eye(len(model.phases))[levels]).argmax(axis=1)]
    if model.dt is None:
        return _in_steps(slow, P, decoded)
    # Van Loan's integral shares each step out among the moves and stays that it hides.
    G, n = joint_generator(chain), len(P)
    within = expm(np.block([[G.T, slow.jumps / P], [0 * G, G.T]]) * model.dt)[:n, n:]
    return _in_steps(slow, P, decoded, jumps=within * G * (1 - np.eye(n)), occupation=within.diagonal())


def parameters(model):
    """Every parameter that is not zero, with the states in their standard order."""
    values = np.concatenate([x.ravel() for name, x in model.ordered().free.items() if name != "initial"])
    return values[values != 0]


def dwell_laws(model):
    """Two moments of the stay in each level."""
    return np.array([model.moment(order, level) ** (1 / order) for level in model.labels for order in (1, 2)])


def laws_and_memory(model):
    return np.array([*dwell_laws(model), *(1 + model.correlation(lag, model.labels[0]) for lag in (1, 2))])


def batch_rates(model):
    return np.array([*laws_and_memory(model), *(model.D[1:].sum(axis=2) @ model.stationary)])


def stays(model):
    """Two moments of the stay in each level, and for a hidden chain its channel."""
    moments = [model.dwell(level).moment(order) ** (1 / order) for level in model.labels for order in (1, 2)]
    channel = model.channel.free.values() if isinstance(model, bm.HiddenChain) else ()
    return np.concatenate([moments, *(values.ravel() for values in channel)])


def _in_steps_case(truth, guess, identifiable, **shape):
    twin = hidden_twin if isinstance(truth, bm.HiddenChain) else discrete_twin
    return Case(truth, guess, twin, identifiable, shape, in_time=False)


def _switching(up, down):
    return generator([[0, up], [down, 0]])


def _cycle(a, b, c):
    return [[0, a, 0], [0, 0, b], [c, 0, 0]]


STICKY, RESTLESS = bm.DiscreteChain([[0.93, 0.07], [0.15, 0.85]]), bm.DiscreteChain([[0.6, 0.4], [0.3, 0.7]])
PEAKED = [[0.7, 0.3, 0], [0, 0.75, 0.25], [0.15, 0, 0.85]]  # a stay in the first level passes through two phases
FLAT = [[0.2, 0.8, 0], [0, 0.6, 0.4], [0.4, 0, 0.6]]

CASES = {
    "mmpp": Case(
        bm.MMPP(_switching(0.3, 0.6), [1, 12]),
        bm.MMPP(_switching(2, 1), [3, 6]),
        arrivals_twin,
        parameters,
        {"phases": 2},
    ),
    "mmpp-cycle-with-a-zero-rate": Case(
        bm.MMPP(generator(_cycle(0.5, 0.4, 0.8)), [0, 4, 30]),
        bm.MMPP(generator(_cycle(1, 1, 2)), [0, 8, 15]),
        arrivals_twin,
        parameters,
        {"phases": 3},
    ),
    "map": Case(
        bm.MAP(*batches([[0, 0.1], [0.3, 0]], [[1, 0.2], [0.7, 11]])),
        bm.MAP(*batches([[0, 1], [1, 0]], [[2, 1], [2, 4]])),
        arrivals_twin,
        laws_and_memory,
        {"phases": 2},
    ),
    "bmap": Case(
        bm.BMAP(batches([[0, 0.2], [0.4, 0]], [[1, 0.1], [0, 4]], [[0, 0], [0, 0]], [[0.2, 0], [0.5, 7]])),
        bm.BMAP(batches([[0, 1], [1, 0]], [[1, 1], [0, 3]], [[0, 0], [0, 0]], [[2, 0], [2, 2]])),
        arrivals_twin,
        batch_rates,
        {"phases": 2},
    ),
    "continuous": Case(
        bm.ContinuousChain(generator([[0, 0.2, 1, 0], [0.5, 0, 0, 15], [2, 0, 0, 0.3], [0, 9, 0.6, 0]]), 2),
        bm.ContinuousChain(generator([[0, 1, 3, 0], [1, 0, 0, 6], [5, 0, 0, 2], [0, 7, 2, 0]]), 2),
        dwells_twin,
        laws_and_memory,
        {"phases": 2},
    ),
    "continuous-unequal-levels": Case(
        bm.ContinuousChain.aggregate(
            generator([[0, 3, 0, 0, 0], [0, 0, 2, 1, 0], [1, 0, 0, 0, 0.5], [4, 0, 1, 0, 6], [9, 0, 0, 0.5, 0]]),
            ["a", "a", "b", "c", "c"],
        ),
        bm.ContinuousChain.aggregate(
            generator([[0, 1, 0, 0, 0], [0, 0, 3, 3, 0], [2, 0, 0, 0, 2], [1, 0, 1, 0, 1], [3, 0, 0, 1, 0]]),
            ["a", "a", "b", "c", "c"],
        ),
        dwells_twin,
        dwell_laws,
        {"phases": [2, 1, 2]},
    ),
    "mmmp": Case(
        bm.MMMP(_switching(0.2, 0.5), [_switching(1, 2), _switching(20, 12)]),
        bm.MMMP(_switching(1, 1), [_switching(3, 3), _switching(6, 8)]),
        dwells_twin,
        parameters,
        {"phases": 2},
    ),
    "phase-type": Case(
        bm.PhaseType([0.7, 0, 0.3], generator([[0, 6, 0], [0, 0, 0.5], [0, 0, 0]], [0, 5, 0.4])),
        bm.PhaseType([0.4, 0, 0.6], generator([[0, 2, 0], [0, 0, 1], [0, 0, 0]], [0, 3, 1.5])),
        samples_twin,
        dwell_laws,
        {"phases": 3},
        takes_initial=False,
    ),
    "discrete": _in_steps_case(
        bm.DiscreteChain(PEAKED, [2, 1], labels=["idle", "used"]),
        bm.DiscreteChain(FLAT, [2, 1], labels=["idle", "used"]),
        stays,
        phases=[2, 1],
    ),
    "hidden-gaussian": _in_steps_case(
        bm.HiddenChain(bm.DiscreteChain(PEAKED, [2, 1]), bm.Gaussian([1, 4], [1, 0.5])),
        bm.HiddenChain(bm.DiscreteChain(FLAT, [2, 1]), bm.Gaussian([0, 3], [2, 2])),
        stays,
        levels=2,
        phases=[2, 1],
    ),
    "hidden-vectors": _in_steps_case(
        bm.HiddenChain(STICKY, bm.Gaussian([[1, 2], [3, 1]], [[[1, 0.5], [0.5, 2]], [[1, -0.6], [-0.6, 1]]])),
        bm.HiddenChain(RESTLESS, bm.Gaussian([[0.3, 1], [2, 2]], [[[2, 0.1], [0.1, 2]]] * 2)),
        parameters,
        levels=2,
        phases=1,
    ),
    "hidden-poisson": _in_steps_case(
        bm.HiddenChain(STICKY, bm.Poisson([1, 6])),
        bm.HiddenChain(RESTLESS, bm.Poisson([2, 3])),
        parameters,
        levels=2,
        phases=1,
        channel="poisson",
    ),
    "hidden-categorical": _in_steps_case(
        bm.HiddenChain(STICKY, bm.Categorical([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], "abc")),
        bm.HiddenChain(RESTLESS, bm.Categorical([[0.4, 0.4, 0.2], [0.3, 0.3, 0.4]], "abc")),
        parameters,
        levels=2,
        phases=1,
        channel="categorical",
    ),
    "hidden-autoregression": _in_steps_case(
        bm.HiddenChain(STICKY, bm.Autoregression([-1, 3], [[0.6, -0.3], [-0.4, 0.3]], [0.5, 1])),
        bm.HiddenChain(RESTLESS, bm.Autoregression([-2, 1], [[0.1, 0.1], [0.1, 0.1]], [3, 3])),
        parameters,
        levels=2,
        phases=1,
        channel="autoregression",
        lags=2,
    ),
    "hidden-sampled": _in_steps_case(
        bm.HiddenChain(bm.ContinuousChain(generator(_cycle(3, 2, 1.5)), [2, 1]), bm.Gaussian([1, 4], [1, 0.5]), 0.1),
        bm.HiddenChain(bm.ContinuousChain(generator(_cycle(9, 4, 5)), [2, 1]), bm.Gaussian([0, 3], [2, 2]), 0.1),
        stays,
        levels=2,
        phases=[2, 1],
        dt=0.1,
    ),
    "hidden-brownian": _in_steps_case(
        bm.HiddenChain(bm.ContinuousChain(generator([[0, 1], [2, 0]])), bm.Brownian([4, 12], 0.8), 0.1),
        bm.HiddenChain(bm.ContinuousChain(generator([[0, 4], [4, 0]])), bm.Brownian([0, 9], 2), 0.1),
        stays,
        levels=2,
        phases=1,
        channel="brownian",
        dt=0.1,
    ),
}
