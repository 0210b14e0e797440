"""The slow twins against closed forms, quadrature and enumeration."""

from dataclasses import asdict
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import expm

from reference import continuous, counts, discrete, laws

D = np.array([[[-4.5, 1], [0.3, -1.5]], [[2, 0.5], [0.1, 0.6]], [[0.25, 0.75], [0.5, 0]]])
G = np.array([[-3, 1, 1.5, 0.5], [0.5, -1, 0.1, 0.4], [1, 2, -4, 1], [0.2, 0.3, 1.5, -2]])
PHASES, LEVELS = [2, 1, 1], [0, 2, 0, 1, 0]
GAPS, SIZES = np.array([0.25, 1.5, 0.125, 0.75, 0.5]), [1, 2, 1, 1, 2]
COUNTS = [2, 0, np.nan, 5, 1]

# Each takes the matrices and the initial law.
RECORDS = {
    "arrivals": (D, lambda D, initial: continuous.Arrivals(D, GAPS, SIZES, 0.5, initial)),
    "dwells": (G, lambda G, initial: continuous.Dwells(G, PHASES, LEVELS, GAPS, False, initial)),
    "censored": (G, lambda G, initial: continuous.Dwells(G, PHASES, LEVELS, GAPS, True, initial)),
    "counts": (D, lambda D, initial: counts.Counts(D, COUNTS, 0.5, initial)),
    "coarse": (D, lambda D, initial: counts.CoarseClock(D, [0, 1.5, 0, 0, 0.5], 0.5, 0.25, initial)),
}


def poisson(rate):
    """A Poisson process with two phases that make no difference."""
    return np.array([[[-1 - rate, 1], [2, -2 - rate]], rate * np.eye(2)])


def test_starting_laws():
    mmpp = np.array([[[-7, 1], [3, -5]], np.diag([6, 2])])
    assert_allclose(laws.stationary(sum(mmpp)), [0.75, 0.25])
    assert_allclose(laws.event_stationary(mmpp), [0.9, 0.1])
    assert_allclose(laws.entry_law(np.array([[-1, 1, 0], [0, -2, 2], [5, 0, -5]]), [2, 1]), [0.5, 0, 0.5])


@pytest.mark.parametrize("kind", RECORDS)
def test_statistics_are_derivatives_of_the_log_likelihood(kind):
    matrices, build = RECORDS[kind]
    initial = laws.normalised(np.arange(1.0, matrices.shape[-1] + 1))
    record, slopes = build(matrices, initial), np.zeros(matrices.shape)
    for index in np.ndindex(matrices.shape):
        step = np.zeros(matrices.shape)
        step[index] = 1e-6 * matrices[index]
        up, down = build(matrices + step, initial), build(matrices - step, initial)
        slopes[index] = (up.log_likelihood - down.log_likelihood) / 2e-6
    jumps = record.jumps + np.diag(record.occupation * np.diag(matrices if matrices is G else matrices[0]))
    assert_allclose(jumps if matrices is G else [jumps, *record.events], slopes, atol=1e-7)


@pytest.mark.parametrize("kind", RECORDS)
def test_the_smoother_integrates_to_the_occupation_times(kind):
    matrices, build = RECORDS[kind]
    record = build(matrices, None)
    nodes, weights = np.polynomial.legendre.leggauss(12)
    spans = zip(record.starts[:-1], np.diff(record.starts) / 2, strict=True)
    integral = sum(h * weights @ record.smooth_at(t + h * (nodes + 1)) for t, h in spans)
    assert_allclose(integral, record.occupation, rtol=1e-10)
    assert_allclose(record.smooth_at([0])[0], record.initial_posterior, rtol=1e-12)
    assert_allclose(record.predict(100), laws.stationary(record.Q), rtol=1e-10)


def test_arrival_rows_come_from_the_plain_product():
    record, initial = continuous.Arrivals(D, GAPS, SIZES, tail=0.5), laws.event_stationary(D)
    steps = [*(expm(D[0] * gap) @ D[size] for gap, size in zip(GAPS, SIZES, strict=True)), expm(D[0] * 0.5)]
    past, future = reduce(np.dot, steps[:2], initial), reduce(np.dot, steps[2:]).sum(axis=1)
    assert record.log_likelihood == pytest.approx(np.log(past @ future), rel=1e-13)
    assert_allclose(record.filtered[1], laws.normalised(past))
    assert_allclose(record.smoothed[1], laws.normalised(past * future))
    assert_allclose(record.smooth_at(np.cumsum(GAPS)), record.smoothed)
    assert_allclose(record.filter_at([1.75, 1.8]), laws.normalised(np.array([past, past @ expm(D[0] * 0.05)])))
    assert_allclose(record.final, laws.normalised(reduce(np.dot, steps, initial)))


def test_erlang_dwells():
    cycle = np.array([[-2, 2, 0], [0, -2, 2], [5, 0, -5]])
    ended, censored = (continuous.Dwells(cycle, [2, 1], [0, 1, 0], [1, 0.3, 4], flag) for flag in (False, True))
    erlang = stats.gamma(2, scale=0.5)
    first_two = erlang.logpdf(1) + stats.expon(scale=0.2).logpdf(0.3)
    assert ended.log_likelihood == pytest.approx(first_two + erlang.logpdf(4), rel=1e-13)
    assert censored.log_likelihood == pytest.approx(first_two + erlang.logsf(4), rel=1e-13)
    assert_allclose(ended.filtered, [[0, 1, 0], [0, 0, 1], [0, 1, 0]], atol=1e-15)
    assert_allclose(ended.final, [0, 0, 1], atol=1e-15)
    assert_allclose([censored.filtered[-1], censored.final], [[1 / 9, 8 / 9, 0]] * 2)


def test_a_dwell_filter_row_is_the_last_smoothed_row_of_the_record_so_far():
    rows = [continuous.Dwells(G, PHASES, LEVELS[:k], GAPS[:k]).smoothed[-1] for k in range(1, 6)]
    assert_allclose(continuous.Dwells(G, PHASES, LEVELS, GAPS).filtered, rows)


def test_precise_log_likelihoods_agree_with_doubles():
    for arguments in [
        (D, GAPS, SIZES, 0.5),
        (D, [1, 1e6, 0]),
        ([np.diag([-1, -9]), np.diag([1, 9])], [1e3], None, 0, [0, 1]),
    ]:
        precise = continuous.precise_arrivals_log_likelihood(*arguments)
        assert continuous.Arrivals(*arguments).log_likelihood == pytest.approx(precise, rel=1e-13)
    for censored in (False, True):
        precise = continuous.precise_dwells_log_likelihood(G, PHASES, LEVELS, GAPS, censored)
        assert continuous.Dwells(G, PHASES, LEVELS, GAPS, censored).log_likelihood == pytest.approx(precise, rel=1e-13)


def test_the_precise_log_likelihood_keeps_a_state_that_doubles_lose():
    rates, gaps = np.array([1, 1000]), [2] + [0] * 400
    truth = np.logaddexp(*(np.log(0.5) + len(gaps) * np.log(rates) - 2 * rates))
    precise = continuous.precise_arrivals_log_likelihood([-np.diag(rates), np.diag(rates)], gaps, initial=[0.5, 0.5])
    assert precise == pytest.approx(truth, rel=1e-14)


@pytest.mark.parametrize("rate", [0.01, 3, 2000])
def test_poisson_counts_however_unlikely(rate):
    record = counts.Counts(poisson(rate), [0, 3, np.nan, 60], 0.5)
    assert record.log_likelihood == pytest.approx(stats.poisson(rate / 2).logpmf([0, 3, 60]).sum(), rel=1e-12)


def test_counts_match_the_inverse_of_their_generating_function():
    roots = np.exp(2j * np.pi * np.arange(64) / 64)
    matrices = np.fft.fft([expm(0.5 * (D[0] + z * D[1] + z**2 * D[2])) for z in roots], axis=0).real / 64
    steps = [matrices.sum(axis=0) if np.isnan(count) else matrices[count] for count in COUNTS]
    past, future = reduce(np.dot, steps[:3], laws.stationary(sum(D))), reduce(np.dot, steps[3:]).sum(axis=1)
    record = counts.Counts(D, COUNTS, 0.5)
    assert record.log_likelihood == pytest.approx(np.log(past @ future), rel=1e-12)
    assert_allclose(record.filtered[2], laws.normalised(past))
    assert_allclose(record.smoothed[2], laws.normalised(past * future))
    assert_allclose(record.filter_at([1.75])[0], laws.normalised(past) @ expm(sum(D) * 0.25))


def test_a_coarse_clock_on_a_poisson_process():
    record = counts.CoarseClock(poisson(3), [0, 0, 1.5, 0, 0.5], tick=0.5, tail=0.2)
    assert record.log_likelihood == pytest.approx(5 * np.log(3) - 3 * (5 * 0.5 + 0.2), rel=1e-12)


def test_a_fine_clock_tends_to_exact_stamps():
    single, gaps = [D[0], D[1] + D[2]], [0.25, 0, 1.5, 0.125]
    fine, exact = counts.CoarseClock(single, gaps, 2**-24, tail=0.5), continuous.Arrivals(single, gaps, tail=0.5)
    assert fine.log_likelihood == pytest.approx(exact.log_likelihood, abs=1e-5)
    assert_allclose(fine.smoothed, exact.smoothed[[1, 1, 2, 3]], atol=1e-5)


@pytest.mark.parametrize("length", [1, 5])
def test_discrete_recursions_match_enumeration(length):
    rng = np.random.default_rng(0)
    P = laws.normalised(rng.random((4, 4)) * (1 - np.eye(4, k=-2)))
    for recursion, enumeration, arguments in [
        (discrete.hidden, discrete.enumerate_hidden, (P, [0.5, 0, 0.2, 0.3], rng.normal(-900, 2, (length, 4)))),
        (discrete.observed, discrete.enumerate_observed, (P, [3, 1], [0, 0, 1, 0, 0][:length])),
    ]:
        truth = asdict(enumeration(*arguments))
        for name, value in asdict(recursion(*arguments)).items():
            assert_allclose(value, truth[name], rtol=1e-10, atol=1e-15, err_msg=name)


def test_an_observed_chain_without_phases_is_a_product_of_its_entries():
    record = discrete.observed(np.array([[0.9, 0.1], [0.3, 0.7]]), [1, 1], [1, 1, 0, 0, 1])
    assert record.log_likelihood == pytest.approx(np.log(0.7 * 0.3 * 0.9 * 0.1), rel=1e-14)
