"""Hidden chains sampled at irregular times."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import expm

import bimarkov as bm

pytestmark = pytest.mark.usefixtures("short_stripes")

G = np.array([[-2.0, 2, 0], [0, -3, 3], [1, 0.5, -1.5]])
MODEL = bm.HiddenChain(bm.ContinuousChain(G, [2, 1]), bm.Gaussian([0, 3], [1, 0.5]))


def probes(n, seed=0):
    return np.cumsum(np.random.default_rng(seed).exponential(0.15, n))


def twin(model, series):
    """The likelihood, filter and smoother, with a matrix exponential for each sample."""
    channel = model.channel
    densities = stats.norm(channel.means, channel.variances**0.5).pdf(series.values[:, None])[:, model.laws]
    steps = expm(model.chain.G * series.gaps[:, None, None]) * np.nan_to_num(densities, nan=1.0)[:, None]
    alpha, beta, filtered, betas, total = model.stationary, np.ones(3), [], [], 0.0
    for forward, backward in zip(steps, steps[::-1], strict=True):
        alpha = alpha @ forward
        total, alpha = total + np.log(alpha.sum()), alpha / alpha.sum()
        filtered.append(alpha)
        betas.append(beta)
        beta = backward @ beta / (backward @ beta).sum()
    smoothed = np.array(filtered) * betas[::-1]
    return total, np.array(filtered), smoothed / smoothed.sum(axis=1, keepdims=True)


def test_agrees_with_an_exponential_for_each_sample():
    times = np.round(probes(400), 2) + 500 * (np.arange(400) > 250)  # ties, and one long gap
    values = MODEL.simulate(400, rng=0, times=times).values.copy()
    values[[0, 7, 8]] = np.nan
    series = bm.Series(values, times)
    total, filtered, smoothed = twin(MODEL, series)
    assert MODEL.log_likelihood(series) == pytest.approx(total, rel=1e-11)
    assert_allclose(MODEL.filter(series), filtered, atol=1e-9)
    assert_allclose(MODEL.smooth(series), smoothed, atol=1e-9)
    ahead = filtered[-1] @ expm(0.3 * G)
    assert_allclose(MODEL.predict(series, 0.3), ahead)
    assert MODEL.forecast(series, 0.3).mean == pytest.approx(3 * ahead[2])
    assert MODEL.statistics(series).occupation.sum() == pytest.approx(times[-1] - times[0])
    nudge = 1e-6 * np.array([[-1, 1, 0], [0, 0, 0], [0, 0, 0]])
    up, down = (
        twin(bm.HiddenChain(bm.ContinuousChain(G + d, [2, 1]), MODEL.channel), series)[0] for d in (nudge, -nudge)
    )
    assert MODEL.gradient(series)["G"][0, 1] == pytest.approx((up - down) / 2e-6, rel=1e-5)


def test_equal_gaps_give_the_sampled_chain():
    sampled = bm.HiddenChain(MODEL.chain, MODEL.channel, dt=0.25)
    y = sampled.simulate(500, rng=0)
    dates = pd.date_range("2030", periods=500, freq="250ms", tz="Europe/Paris")
    theirs, ours = sampled.statistics(y), MODEL.statistics(bm.Series(y, dates))
    assert ours.log_likelihood == pytest.approx(theirs.log_likelihood)
    assert_allclose(ours.jumps, theirs.jumps)


def test_an_irregularly_probed_chain_is_recovered():
    truth = bm.HiddenChain(bm.ContinuousChain([[-1, 1], [3, -3]]), bm.Gaussian([0, 3], 1))
    series, states = truth.simulate(70_000, rng=1, states=True, times=probes(70_000))
    assert states.mean() == pytest.approx(0.25, abs=0.01)
    found = bm.fit(series, "hidden", levels=2, phases=1).model
    assert_allclose(found.chain.G, truth.chain.G, rtol=0.05)
    assert_allclose(found.channel.means, [0, 3], atol=0.03)


def test_order_and_error_bars():
    truth = bm.HiddenChain(bm.ContinuousChain([[-1, 1], [3, -3]]), bm.Gaussian([0, 3], 1))
    fit = bm.fit(truth.simulate(2000, rng=1, times=probes(2000)), "hidden", levels=range(1, 4), phases=1)
    assert np.all(np.abs(fit.model.chain.G - truth.chain.G) < 3 * fit.standard_errors()["G"])
    assert fit.parameter_count == 6


def test_an_absorbed_chain_stays():
    model = bm.HiddenChain(bm.ContinuousChain([[-1, 1], [0, 0]], initial=[1, 0]), bm.Poisson([0, 50]))
    _, states = model.simulate(100, rng=0, states=True, times=np.arange(100))
    assert (states[0], states[-1], np.diff(states).min()) == (0, 1, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MODEL.log_likelihood([0.1, 0.2]), "Give the model a dt, or the samples their times"),
        (lambda: MODEL.simulate(5), "Give the model a dt, or the samples their times"),
        (lambda: bm.DiscreteChain(np.eye(2) / 2 + 0.25).filter(bm.Series([0, 1], [0, 5])), "takes equal steps"),
        (lambda: bm.Series([1, 2, 3], [0, 2, 1]), r"times\[2\] is 1. It is earlier"),
        (lambda: bm.Series([1, 2, 3], [0, np.nan, 1]), r"times\[1\] is nan"),
        (lambda: bm.Series([1, 2, 3], [0, 1]), "2 times for 3 samples"),
        (lambda: MODEL.viterbi(bm.Series([1, 2], [0, 1])), "needs samples at equal steps"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(bm.InputError, match=message):
        call()
