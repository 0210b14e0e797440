"""Profile likelihood against closed forms, and the bootstrap against the observed information."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import brentq

import bimarkov as bm
from bimarkov.data.records import as_records
from bimarkov.fitting.uncertainty.replicas import outlines
from families import CASES

MMPP = CASES["mmpp"].truth
POISSON = bm.MMPP([[0]], [3])
HALF_CHI_SQUARED = 3.841459 / 2


def test_the_profile_of_a_poisson_rate_and_of_its_inverse():
    fit = bm.fit(POISSON.simulate(10, rng=0), POISSON)
    ratios = np.array(
        [brentq(lambda x: 10 * (x - 1 - np.log(x)) - HALF_CHI_SQUARED, *ends) for ends in ((0.1, 1), (1, 9))]
    )
    wanted = ratios * fit.model.rates[0]
    assert fit.profile("rates[0]")[2:4] == pytest.approx(wanted, rel=2e-3)
    assert fit.profile("mean of gaps")[2:4] == pytest.approx(1 / wanted[::-1], rel=2e-3)


def test_a_profile_maximises_over_the_other_parameters():
    truth = bm.HiddenChain(bm.DiscreteChain([[1.0]]), bm.Gaussian([0], 4))
    y = truth.simulate(8, rng=0)
    reach = y.std() * np.expm1(HALF_CHI_SQUARED / 4) ** 0.5
    for target in ("means[0]", lambda model: model.channel.means[0]):
        assert bm.fit(y, truth).profile(target)[2:4] == pytest.approx([y.mean() - reach, y.mean() + reach], rel=3e-3)


def test_a_move_that_was_never_seen_has_a_one_sided_profile():
    fit = bm.fit([np.zeros(101), [1, 0, 0], [1, 1]], bm.DiscreteChain(np.full((2, 2), 0.5), initial=[0.5, 0.5]))
    assert fit.estimate("H[0, 1]").status == "boundary"
    assert fit.profile("H[0, 1]")[2:4] == pytest.approx([0, -np.expm1(-HALF_CHI_SQUARED / 101)], rel=3e-3)


def test_a_profile_keeps_the_constraints_and_is_open_where_nothing_is_known():
    data = MMPP.simulate(1000, rng=0)
    fit = bm.fit(data, MMPP, constraints=["equal Q", "rates[0] = 1"])
    held = bm.fit(data, MMPP, constraints=["equal Q", "rates[0] = 1", f"Q[1, 0] = {fit.profile('Q[0, 1]').high}"])
    assert fit.log_likelihood - held.log_likelihood == pytest.approx(HALF_CHI_SQUARED, abs=0.01)
    assert fit.profile("rates[0]")[1:4] == (1, 1, 1)
    product = bm.fit(data, bm.Parametric(lambda a, b: bm.MMPP([[0]], [a * b]), {"a": 1, "b": 1}))
    assert product.profile("a")[2:4] == (0, np.inf)


def test_the_bootstrap_agrees_with_the_information():
    fit = bm.fit(MMPP.simulate(2000, rng=0), "mmpp", phases=2)
    drawn = fit.bootstrap(100)
    for ours, wald in zip(drawn.estimates() + drawn.quantities(), fit.estimates() + fit.quantities(), strict=True):
        assert ours.standard_error == pytest.approx(wald.standard_error, rel=0.25)
        assert (ours.low, ours.high) == pytest.approx((wald.low, wald.high), abs=wald.standard_error)


def test_an_executor_changes_no_result():
    fit = bm.fit(MMPP.simulate(300, rng=0), MMPP, constraints="equal Q")
    wanted = fit.bootstrap(4, rng=7).values
    assert wanted[:, 0] == pytest.approx(wanted[:, 1])
    assert len(set(wanted[:, 0])) == 4
    for executor in (ThreadPoolExecutor(2), ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))):
        with executor:
            assert np.array_equal(fit.bootstrap(4, rng=7, executor=executor).values, wanted)


@pytest.mark.parametrize("name", CASES)
def test_every_family_has_a_bootstrap_and_a_profile(name):
    truth = CASES[name].truth
    fit = bm.fit(truth.simulate(1500, rng=1), truth)
    wald = fit.quantities()[0]
    assert 0.1 < fit.bootstrap(4).quantities()[0].standard_error / wald.standard_error < 3
    assert fit.profile(wald.name)[2:4] == pytest.approx((wald.low, wald.high), abs=0.5 * wald.standard_error)


def test_the_bootstrap_gives_no_error_to_an_unidentified_entry():
    law = bm.PhaseType([0.5, 0.5], [[-8, 1], [0.2, -1]])
    assert np.isnan(bm.fit(law.simulate(500, rng=0), law).bootstrap(3).standard_errors()["S"]).all()


def like(model, data, seed=0):
    return outlines(as_records(data)[0], model)[0].simulate(model, np.random.default_rng(seed))


def test_replicas_are_taken_as_the_records_were():
    assert np.isnan(like(MMPP, bm.Counts([1, np.nan, 2], 0.5)).counts).tolist() == [False, True, False]
    coarse = like(MMPP, bm.Arrivals(np.ones(200), resolution=0.25))
    assert (len(coarse), coarse.resolution, np.any(coarse.gaps % 0.25)) == (200, 0.25, False)
    timed = [like(POISSON, bm.Arrivals([1.0], tail=1.0), seed) for seed in range(400)]
    assert [each.duration for each in timed] == pytest.approx([2.0] * 400)
    assert np.mean([len(each) for each in timed]) == pytest.approx(6, abs=0.4)
    chain = bm.DiscreteChain([[0.9, 0.1], [0.2, 0.8]])
    assert np.isnan(like(chain, [0, np.nan, 1]).values).tolist() == [False, True, False]
    runs = like(chain, bm.Dwells(np.arange(2000) % 2, np.ones(2000)))
    assert (len(runs), runs.durations.mean()) == (2000, pytest.approx(7.5, rel=0.1))


def many_like(data, model, count):
    rng, shapes = np.random.default_rng(0), outlines(data, model)
    return [shape.simulate(model, rng) for _ in range(count) for shape in shapes]


def test_a_short_window_gets_its_share_of_events():
    """From an event, this process expects 3t + 1 - exp(-4t) more within a time t."""
    model = bm.MMPP([[-1, 1], [3, -3]], rates=[1, 9])
    counts = [len(each) for each in many_like([bm.Arrivals([], tail=1.0)], model, 600)]
    assert np.mean(counts) == pytest.approx(3 + 1 - np.exp(-4), abs=0.4)


def test_censored_dwells_keep_their_first_level_and_duration_and_may_be_absorbed():
    model = bm.ContinuousChain(
        [[-1, 1, 0], [0, -2, 2], [0, 0, 0]], labels=["well", "ill", "dead"], initial=[0.5, 0.5, 0]
    )
    records = many_like([bm.Dwells(["ill", "dead"], [0.1, 0.4], censored=True)], model, 400)
    assert all(each.censored and each.levels[0] == "ill" for each in records)
    assert [each.durations.sum() for each in records] == pytest.approx([0.5] * 400)
    assert np.mean([len(each) == 1 for each in records]) == pytest.approx(np.exp(-1), abs=0.08)


def test_a_series_of_levels_keeps_its_first():
    model = bm.DiscreteChain([[0.5, 0.5], [0.001, 0.999]], labels=["well", "dead"])
    assert {each.values[0] for each in many_like([bm.Series(["well", "dead"])], model, 5)} == {"well"}


def test_lifetimes_are_censored_at_the_same_limit():
    records = many_like([bm.Arrivals([0.3]), bm.Arrivals([], tail=1.0)], bm.PhaseType([1], [[-1]]), 200)
    assert all(len(each) + bool(each.tail) == 1 and each.duration <= 1 for each in records)
    assert np.mean([each.tail for each in records]) == pytest.approx(np.exp(-1), abs=0.08)


def test_a_rate_constrained_to_zero_stays_there_in_the_bootstrap():
    model = bm.MMPP([[-0.2, 0.2], [0.5, -0.5]], rates=[0.1, 7])
    drawn = bm.fit(model.simulate(300, rng=0), model, constraints="rates[0] = 0").bootstrap(3)
    assert not drawn.failures
    assert drawn.standard_errors()["rates"][0] == 0 < drawn.standard_errors()["rates"][1]
