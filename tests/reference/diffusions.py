"""Exact filters for hidden diffusions."""

import math
from typing import NamedTuple

import numpy as np


class Exact(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray
    log_likelihood: float


def kalman(increments, dt, pull=1.0, volatility=2**0.5, noise=1.0, start=None, smooth=False):
    """For `dS = -pull S dt + volatility dW`, seen as itself. `start` is a mean and a variance, or else stationary."""
    decay = math.exp(-pull * dt)
    spread = volatility**2 * ((1 - decay**2) / (2 * pull) if pull else dt)
    mean, variance = start or (0.0, volatility**2 / (2 * pull))
    rows, total = [], 0.0
    for increment in increments:
        mean, variance = decay * mean, decay**2 * variance + spread
        if not math.isnan(increment):
            error, error_variance = increment - mean * dt, variance * dt**2 + noise**2 * dt
            total -= (error**2 / error_variance + math.log(2 * math.pi * error_variance)) / 2
            gain = variance * dt / error_variance
            mean, variance = mean + gain * error, variance * (1 - gain * dt)
        rows.append((mean, variance))
    means, variances = np.array(rows).T
    for k in range(len(rows) - 2, -1, -1) if smooth else ():
        ahead = decay**2 * variances[k] + spread
        gain = variances[k] * decay / ahead
        means[k] += gain * (means[k + 1] - decay * means[k])
        variances[k] += gain**2 * (variances[k + 1] - ahead)
    return Exact(means, variances, total)


def benes(increments, dt):
    """For `dS = tanh(S) dt + dW` from 0, seen as itself. The density is cosh(s) times that for Brownian motion."""
    m, v, total = kalman(increments, dt, pull=0.0, volatility=1.0, start=(0.0, 0.0))
    total += math.log(math.cosh(m[-1])) + v[-1] / 2 - len(m) * dt / 2
    return Exact(m + v * np.tanh(m), v + (v / np.cosh(m)) ** 2, total)


def square_root_silence(time, pull, level, volatility):
    """The log probability of no event when the rate is a stationary square-root process: Cox, Ingersoll and Ross's."""
    root = math.sqrt(pull**2 + 2 * volatility**2)
    shape, scale = 2 * pull * level / volatility**2, volatility**2 / (2 * pull)
    below = (root + pull) * math.expm1(root * time) + 2 * root
    slope = 2 * math.expm1(root * time) / below
    return shape * (math.log(2 * root / below) + (pull + root) * time / 2 - math.log1p(scale * slope))
