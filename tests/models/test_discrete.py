"""Discrete chains whose level is observed, and their dwell laws."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bimarkov as bm
from reference import discrete

pytestmark = pytest.mark.usefixtures("short_stripes")

H = np.array([[0.5, 0.4, 0.0, 0.1], [0.0, 0.6, 0.3, 0.1], [0.2, 0.1, 0.6, 0.1], [0.3, 0.0, 0.2, 0.5]])
PHASES, LEVEL = [2, 1, 1], np.array([0, 0, 1, 2])
CHAIN = bm.DiscreteChain(H, PHASES, labels=["idle", "busy", "off"])


def runs(series, censored):
    return bm.Dwells.merged(series, np.ones(len(series)), censored)


@pytest.mark.parametrize(
    ("length", "twin"), [(1, discrete.observed), (7, discrete.enumerate_observed), (400, discrete.observed)]
)
def test_agrees_with_the_twins(length, twin):
    series, states = CHAIN.simulate(length, rng=3, states=True)
    truth = twin(H, PHASES, LEVEL[states])
    assert CHAIN.log_likelihood(series) == pytest.approx(truth.log_likelihood, abs=1e-10)
    assert_allclose(CHAIN.filter(series), truth.filtered, atol=1e-10)
    assert_allclose(CHAIN.smooth(series), truth.smoothed, atol=1e-10)
    assert_allclose(CHAIN.statistics(series).jumps, truth.jumps, atol=1e-10)
    assert_allclose(CHAIN.statistics(series).occupation, truth.smoothed.sum(axis=0), atol=1e-10)
    assert_allclose(CHAIN.predict(series, 3), truth.filtered[-1] @ H @ H @ H, atol=1e-10)
    assert_array_equal(CHAIN.viterbi(series, states=True), truth.path)
    assert_array_equal(CHAIN.decode(series), truth.smoothed.argmax(axis=1) == 1)


def test_a_missing_level_is_summed_over():
    chain = bm.DiscreteChain(H, PHASES, labels=[5, -1, 7])
    records = [[5, 5, level, 5, 5, -1] for level in (5, -1, 7)]
    weights = np.exp([chain.log_likelihood(record) for record in records])
    gappy = [5, 5, np.nan, 5, 5, -1]
    assert np.exp(chain.log_likelihood(gappy)) == pytest.approx(weights.sum(), rel=1e-12)
    weights /= weights.sum()
    assert_allclose(chain.smooth(gappy), np.tensordot(weights, chain.smooth(records), 1), atol=1e-12)
    assert_allclose(
        chain.gradient(gappy)["H"], np.tensordot(weights, [chain.gradient(r)["H"] for r in records], 1), atol=1e-10
    )
    assert np.exp(chain.log_likelihood([np.nan, -1])) == pytest.approx(chain.stationary[2])


def test_runs_are_the_series_that_they_stand_for():
    chain = bm.DiscreteChain(H, PHASES, initial=[0.1, 0.2, 0.3, 0.4])
    series = chain.simulate(500, rng=0)
    censored = runs(series, True)
    ends = np.cumsum(censored.durations).astype(int) - 1
    assert chain.log_likelihood(censored) == pytest.approx(chain.log_likelihood(series), rel=1e-12)
    assert_allclose(chain.smooth(censored), chain.smooth(series)[ends], atol=1e-10)
    assert_allclose(chain.predict(censored, [0, 1, 4]), chain.predict(series, [0, 1, 4]), atol=1e-10)
    assert_allclose(chain.statistics(censored).occupation, chain.statistics(series).occupation, rtol=1e-10)
    for name, gradient in chain.gradient(series).items():
        assert_allclose(chain.gradient(censored)[name], gradient, atol=1e-8)

    closed, endings = runs(series, False), [np.append(series, level) for level in range(3) if level != series[-1]]
    weights = np.exp([chain.log_likelihood(ending) - chain.log_likelihood(closed) for ending in endings])
    assert weights.sum() == pytest.approx(1)
    assert_allclose(chain.predict(closed, 2), weights @ chain.predict(endings, 1), atol=1e-10)
    assert_allclose(
        chain.gradient(closed)["H"], np.tensordot(weights, [chain.gradient(e)["H"] for e in endings], 1), atol=1e-8
    )


def test_a_long_run_through_the_quicker_phase_is_exact():
    chain = bm.DiscreteChain([[0.1, 0, 0.9], [0, 0.999, 0.001], [0.5, 0, 0.5]], [2, 1], initial=[1, 0, 0])
    assert chain.log_likelihood(bm.Dwells([0], [1e9])) == pytest.approx(
        (1e9 - 1) * np.log(0.1) + np.log(0.9), rel=1e-12
    )


def test_a_plain_chain_is_fitted_by_counting():
    series = CHAIN.simulate(3000, rng=0)
    model = bm.fit(series, "discrete", phases=1).model
    assert model.labels == ("busy", "idle", "off")
    counts = np.array([[np.sum((series[:-1] == a) & (series[1:] == b)) for b in model.labels] for a in model.labels])
    assert_allclose(model.H, counts / counts.sum(axis=1, keepdims=True), rtol=1e-9)


@pytest.mark.parametrize("as_runs", [False, True])
def test_fit_finds_a_peaked_dwell_law(as_runs):
    series = CHAIN.simulate(30_000, rng=1)
    data = runs(series, True) if as_runs else series
    fit = bm.fit(data, "discrete", phases=[1, 2, 1])
    assert fit.log_likelihood > CHAIN.log_likelihood(data)
    steps = np.arange(1, 20)
    assert_allclose(fit.model.dwell("idle").pmf(steps), CHAIN.dwell("idle").pmf(steps), atol=0.012)


def test_entry_law_and_sampled_chain_match_a_simulation():
    _, states = CHAIN.simulate(300_000, rng=0, states=True)
    entered = states[1:][np.diff(LEVEL[states]) != 0]
    assert_allclose(CHAIN.entry, np.bincount(entered) / len(entered), atol=0.005)
    pairs = np.bincount(4 * entered[:-1] + entered[1:], minlength=16).reshape(4, 4)
    assert_allclose(CHAIN.sampled, pairs / pairs.sum(axis=1, keepdims=True), atol=0.02)


def test_markov_tests():
    a, b = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([[0.5, 0.5], [0.2, 0.8]])
    independent = bm.DiscreteChain(np.kron(a, b), 2)
    assert independent.level_is_markov()
    assert independent.phase_is_markov()
    emitting = bm.DiscreteChain(np.tile(np.hstack([b * a[:, 0], b * a[:, 1]]), (2, 1)), 2)
    assert emitting.phase_is_markov()
    assert not emitting.level_is_markov()
    assert not bm.DiscreteChain(H, 2).phase_is_markov()


def test_phases_in_series_give_the_negative_binomial():
    law = bm.DiscretePhaseType([1, 0, 0], 0.8 * np.eye(3) + 0.2 * np.eye(3, k=1))
    peer, k = stats.nbinom(3, 0.2, loc=3), np.array([-1, 0, 2, 3, 3.5, 4, 20, 900, 10_000])
    for name in ("pmf", "logpmf", "cdf", "sf"):
        assert_allclose(getattr(law, name)(k), getattr(peer, name)(k), rtol=1e-9)
    q = [1e-9, 0.008, 0.3, 0.5, 0.999999]
    assert_array_equal(law.ppf(q), peer.ppf(q))
    assert_allclose([law.moment(order) for order in range(5)], [peer.moment(order) for order in range(5)], rtol=1e-9)
    samples = law.rvs(50_000, random_state=0)
    assert_allclose(np.bincount(samples)[:30] / 50_000, peer.pmf(np.arange(30)), atol=0.004)


def test_a_fixed_dwell():
    law = bm.DiscretePhaseType([1, 0], [[0, 1], [0, 0]])
    assert_array_equal(law.pmf([1, 2, 3, 100]), [0, 1, 0, 0])
    assert law.var() == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CHAIN.log_likelihood(["idle", "bsy"]), "Sample 1 is 'bsy'"),
        (lambda: CHAIN.log_likelihood(bm.Dwells(["idle", "off"], [1, 2.5])), "Dwell 1 lasts 2.5"),
        (lambda: bm.DiscreteChain([[0, 1], [1, 0]]).log_likelihood([0, 1, 1]), "Sample 2 has probability zero"),
        (lambda: CHAIN.predict(["idle"], 0.5), "horizon is 0.5"),
        (lambda: bm.DiscreteChain([[0.5, 0.6], [1, 0]]), "Row 0 of H sums to 1.1"),
        (lambda: bm.fit([0, 1, 0.5], "discrete", phases=1), "Sample 2 is 0.5, which is not a label"),
        (lambda: bm.DiscretePhaseType([1], [[1]]), "never leaves"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bm.InputError, match=message):
        call()
