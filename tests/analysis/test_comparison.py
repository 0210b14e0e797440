import numpy as np
import pytest
from statsmodels.tsa.stattools import acf

import bimarkov as bm
from bimarkov.analysis import memory
from bimarkov.analysis.comparison import Comparison
from bimarkov.analysis.goodness import autocorrelation
from families import generator
from situations import SITUATIONS


def test_a_name_is_no_model():
    with pytest.raises(bm.InputError, match="The model is a str"):
        Comparison("mmpp", bm.Arrivals([1, 2]))


def histograms(both):
    return [both.dwells(level) for level in both.busiest_levels()] + ([] if both.has_durations else [both.histogram()])


@pytest.mark.parametrize("name", sorted(SITUATIONS.keys() - {"tails"}))
def test_a_long_record_follows_the_model_s_curves(name):
    truth, _, draw = SITUATIONS[name]
    both = Comparison(truth, draw(truth, 60_000, 0))
    for _, data, model in histograms(both):
        assert data.sum() > 0.5
        assert np.abs(np.cumsum(data - model)).max() < 0.05
    level = both.level_or_busiest(None)
    _, data, model, _ = both.autocorrelation(level)
    assert data == pytest.approx(model, abs=0.04)
    _, data, model, error = both.dispersion(level)
    assert np.all(np.abs(np.log(data / model)) < 4 * error + 0.05)


@pytest.mark.parametrize("critical_time", [None, 1.0])
def test_histograms_allow_for_missed_dwells(critical_time):
    chain = bm.ContinuousChain(generator([[0, 0.5, 0], [2, 0, 20], [0, 10, 0]]), [2, 1])
    record = chain.simulate(50_000, rng=0).impose_dead_time(0.03)
    for _, data, model in histograms(Comparison(chain, record.groups(critical_time))):
        assert np.abs(np.cumsum(data - model)).max() < 0.015


def test_a_poisson_model_misses_bursts_in_every_plot():
    bursty = SITUATIONS["mmpp"].truth
    both = Comparison(bm.MMPP([[0]], [bursty.rate]), bursty.simulate(20_000, rng=0))
    histogram, correlation, dispersion = both.dwells(0), both.autocorrelation(0), both.dispersion(0)
    assert np.abs(histogram.data - histogram.model).sum() / 2 > 0.2
    assert correlation.model == pytest.approx(0, abs=1e-9)
    assert correlation.data[0] > 0.25
    assert dispersion.model == pytest.approx(1)
    assert dispersion.data[-1] > 5


@pytest.mark.parametrize("speed", [1e-6, 1, 1e3])
def test_the_variance_of_counts_is_that_of_a_switched_poisson_process(speed):
    model, t = bm.MMPP(generator([[0, speed], [3 * speed, 0]]), [2, 10]), np.geomspace(0.01, 100, 5) / speed
    excess = 2 * 0.75 * 0.25 * 8**2 / (4 * speed) * (t + np.expm1(-4 * speed * t) / (4 * speed))
    assert memory.count_variance(model, t) == pytest.approx(4 * t + excess, rel=1e-7)


def test_discrete_stays_have_the_correlation_of_their_simulation():
    chain = bm.DiscreteChain([[0.1, 0, 0.88, 0.02], [0, 0.8, 0.01, 0.19], [1, 0, 0, 0], [0, 1, 0, 0]], 2)
    levels = chain.simulate(400_000, rng=0)
    runs = bm.Dwells.merged(levels, np.ones(len(levels)))
    wanted = acf(runs.durations[runs.levels == 0], nlags=3)[1:]
    assert wanted[0] > 0.2
    assert memory.stay_correlations(chain, 0, np.arange(1, 4)) == pytest.approx(wanted, abs=0.015)


def test_statistics_of_data_agree_with_the_obvious_ones():
    x = np.random.default_rng(0).normal(size=2000).cumsum()
    assert autocorrelation([x], np.array([1, 7])) == pytest.approx(acf(x, adjusted=True, nlags=7)[[1, 7]])
    halves = [x[:500], x[500:]]
    sums = np.concatenate([np.convolve(half - x.mean(), np.ones(9), "valid") for half in halves])
    assert memory.variance_of_sums(halves, np.array([9])) == pytest.approx(np.mean(sums**2) / 9, rel=0.002)
