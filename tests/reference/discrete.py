"""Chains in discrete time: the textbook recursions in logarithms, and sums over every path."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import logsumexp, softmax

from .laws import given_level, level_of_states, stationary


@dataclass
class Posterior:
    """`filtered` and `smoothed` have a row per sample, and `jumps[i, j]` counts steps from i to j, i = j included.

    `path` is the likeliest sequence of states, and `path_log_probability` is joint with the samples.
    """

    log_likelihood: float
    filtered: np.ndarray
    smoothed: np.ndarray
    jumps: np.ndarray
    path: np.ndarray
    path_log_probability: float


def hidden(P, initial, log_densities):
    """Forward-backward and Viterbi. `log_densities[t, i]` is for sample t in state i; a missing sample has zeros.

    The first sample is emitted from `initial`, which is the stationary law if None.
    """
    log_P, log_initial, log_b = _logarithms(P, initial, log_densities)
    alpha, beta, best = np.zeros((3, *log_b.shape))
    alpha[0] = best[0] = log_initial + log_b[0]
    for t in range(1, len(log_b)):
        alpha[t] = logsumexp(alpha[t - 1][:, None] + log_P, axis=0) + log_b[t]
        best[t] = np.max(best[t - 1][:, None] + log_P, axis=0) + log_b[t]
    jumps, path = np.zeros(log_P.shape), [best[-1].argmax()]
    for t in range(len(log_b) - 1, 0, -1):
        onward = log_P + log_b[t] + beta[t]
        beta[t - 1] = logsumexp(onward, axis=1)
        jumps += softmax(alpha[t - 1][:, None] + onward)
        path.append(np.argmax(best[t - 1] + log_P[:, path[-1]]))
    filtered, smoothed = softmax(alpha, axis=1), softmax(alpha + beta, axis=1)
    return Posterior(logsumexp(alpha[-1]), filtered, smoothed, jumps, np.array(path[::-1]), best[-1].max())


def enumerate_hidden(P, initial, log_densities):
    """The same as `hidden`, by visiting every path."""
    log_P, log_initial, log_b = _logarithms(P, initial, log_densities)
    length, n = log_b.shape
    filtered = []
    for t in range(1, length + 1):
        paths = np.array(list(product(range(n), repeat=t)))
        scores = log_initial[paths[:, 0]] + log_P[paths[:, :-1], paths[:, 1:]].sum(axis=1)
        scores += log_b[np.arange(t), paths].sum(axis=1)
        weights = softmax(scores)
        filtered.append(np.bincount(paths[:, -1], weights, n))
    smoothed = np.array([np.bincount(states, weights, n) for states in paths.T])
    jumps = np.zeros((n, n))
    for t in range(1, length):
        np.add.at(jumps, (paths[:, t - 1], paths[:, t]), weights)
    return Posterior(logsumexp(scores), np.array(filtered), smoothed, jumps, paths[scores.argmax()], scores.max())


def observed(H, phases, levels, initial=None):
    """The chain H with block sizes `phases`, whose level is seen at each step, conditioned on the first level."""
    return hidden(H, *_as_hidden(H, phases, levels, initial))


def enumerate_observed(H, phases, levels, initial=None):
    """The same as `observed`, by visiting every path."""
    return enumerate_hidden(H, *_as_hidden(H, phases, levels, initial))


def _as_hidden(H, phases, levels, initial):
    initial = given_level(stationary(H) if initial is None else initial, phases, levels[0])
    return initial, np.where(np.asarray(levels)[:, None] == level_of_states(phases), 0.0, -np.inf)


def _logarithms(P, initial, log_densities):
    with np.errstate(divide="ignore"):
        return np.log(P), np.log(stationary(P) if initial is None else initial), np.asarray(log_densities, dtype=float)
