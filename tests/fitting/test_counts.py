"""Fits to counts per interval and to stamps from a coarse clock."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bimarkov as bm
from bimarkov.data.ticks import busy_ticks, clock
from bimarkov.errors import InputError
from bimarkov.fitting.excerpts import excerpts
from families import CASES
from reference import counts as reference

TRUTH = bm.MMPP([[-0.6, 0.6], [0.3, -0.3]], [1, 6])


def rounded(events, tick):
    return bm.Arrivals.from_times(np.rint(np.cumsum([0, *events.gaps]) / tick) * tick)


def test_rates_are_recovered_when_most_gaps_are_zero():
    data = rounded(TRUTH.simulate(100_000, rng=0), 0.68)
    assert np.mean(data.gaps == 0) > 0.7
    fit = bm.fit(data, "mmpp", phases=2)
    assert_allclose(fit.model.rates, TRUTH.rates, rtol=0.1)
    assert_allclose(fit.model.Q, TRUTH.Q, rtol=0.1)
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(data), rel=1e-12)


@pytest.mark.parametrize(("family", "best"), [("mmpp", -547.992), ("map", -542.893)])
def test_the_bellcore_counts_reach_the_best_known_values(shared_data, family, best):
    gaps = np.loadtxt(next(shared_data.glob("*/bellcore-1000.csv")), skiprows=1)
    data = bm.Arrivals(gaps, tail=2.7 - gaps.sum()).counts(0.01)
    assert bm.fit(data, family, phases=5).log_likelihood > best - 1e-3


def test_a_thousand_events_to_an_interval():
    truth = bm.MMPP([[-0.06, 0.06], [0.03, -0.03]], [250, 1000])
    data = truth.simulate(1000, rng=0, width=1)
    fit = bm.fit(data, "mmpp", phases=2, starts=2)
    assert fit.log_likelihood > truth.log_likelihood(data)
    assert_allclose(fit.model.rates, truth.rates, rtol=0.01)


def test_a_step_of_em_is_expected_moves_over_expected_time():
    start, counts = bm.MMPP(TRUTH.Q, [2, 4], [0.5, 0.5]), [3, 0, np.nan, 9, 7, 1]
    twin = reference.Counts(start.to_bmap().D, counts, 1, start.initial)
    fit = bm.fit(bm.Counts(counts, 1), start, method="em", max_iter=1, tol=0)
    assert fit.observations == 5
    assert_allclose(fit.model.rates, twin.events[0].diagonal() / twin.occupation, rtol=1e-9)
    assert_allclose(fit.model.free["Q"], twin.jumps / twin.occupation[:, None], rtol=1e-9)


def test_batch_sizes_are_found_from_counts():
    truth = bm.BMAP([[[-1]], [[0.7]], [[0]], [[0]], [[0.3]]])
    fit = bm.fit(truth.simulate(20_000, rng=0, width=1), "bmap", phases=1, largest_batch=4)
    assert_allclose(fit.model.D, truth.D, atol=0.03)


@pytest.mark.parametrize("family", ["mmpp", "map", "bmap"])
def test_a_fit_does_not_depend_on_the_unit(family):
    counts = TRUTH.simulate(100, rng=0, width=1).counts
    fits = [bm.fit(bm.Counts(counts, unit), family, phases=2, starts=2, max_iter=8, tol=0) for unit in (1, 1e-9)]
    assert_allclose(fits[0].history, fits[1].history, rtol=1e-8)
    assert np.all(np.diff(fits[0].history) > 0)


@pytest.mark.parametrize(
    "data", [bm.Counts([5], 2), bm.Counts([np.nan, 0, 1], 0.2), bm.Arrivals([0] * 5, resolution=2)]
)
def test_one_phase_gives_the_mean_rate(data):
    assert bm.fit(data, "mmpp", phases=1).model.rates[0] == pytest.approx(2.5, rel=1e-4)


def test_counts_without_events_are_refused():
    with pytest.raises(InputError, match="no events"):
        bm.fit(bm.Counts([0, np.nan], 1), "mmpp", phases=2)
    with pytest.raises(InputError, match="only to Counts"):
        bm.fit(bm.Arrivals([1, 2]), "bmap", phases=2, largest_batch=2)


def test_excerpts_keep_the_clock_of_the_whole():
    gaps = np.random.default_rng(0).integers(1, 9, 100_000) * 2.0
    gaps[600:602] = 0, 1  # between two windows
    assert clock(excerpts([bm.Arrivals(gaps)])) == 1
    assert clock(excerpts([bm.Arrivals(np.roll(gaps, -600), resolution=0)])) == 0


def test_excerpts_cut_no_tick_in_two():
    windows = excerpts([bm.Arrivals(np.tile([0, 0, 0, 0, 1.0], 70_000)[:-1])])
    assert len(windows) > 1
    for window in windows:
        assert busy_ticks(window, 1).counts.tolist() == [4] + [5] * 511


@pytest.mark.parametrize("stamped", [False, True])
def test_the_number_of_threads_changes_no_digit(stamped, monkeypatch):
    events, results = TRUTH.simulate(300_000, rng=0), []
    data = rounded(events, 0.2) if stamped else events.counts(0.4)
    for threads in ("1", "3"):
        monkeypatch.setenv("BIMARKOV_THREADS", threads)
        results.append((bm.fit(data, TRUTH, max_iter=1, tol=0).model, TRUTH.smooth(data).tobytes()))
    assert results[0] == results[1]


@pytest.mark.parametrize("family", ["mmpp", "map", "bmap"])
@pytest.mark.parametrize("stamped", [False, True])
def test_em_never_lowers_the_likelihood(family, stamped):
    case = CASES[family]
    drawn = [case.truth.simulate(60, rng=seed) for seed in range(10)]
    records = [bm.Arrivals(each.gaps, each.sizes, resolution=0.2) if stamped else each.counts(0.5) for each in drawn]
    history = bm.fit(records, case.guess, method="em", max_iter=20, tol=0).history
    assert np.diff(history).min() > 0
