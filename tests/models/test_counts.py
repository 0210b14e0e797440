"""Counts per interval and coarse clocks, against the slow twins and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import poisson

import bimarkov as bm
from bimarkov.errors import ImpossibleDataError, InputError
from reference import counts as reference

Q = np.array([[-0.3, 0.3], [0.6, -0.6]])
MMPP = bm.MMPP(Q, [6, 1])
NAN = np.nan


def random_bmap(seed, phases=3, largest=2, initial=None):
    rng = np.random.default_rng(seed)
    D = rng.gamma(0.7, size=(largest + 1, phases, phases)) * rng.gamma(2, 0.3, (phases, 1))
    np.fill_diagonal(D[0], 0)
    np.fill_diagonal(D[0], -D.sum(axis=(0, 2)))
    return bm.BMAP(D, initial)


MODELS = {
    "mmpp": MMPP,
    "map": bm.MAP(*random_bmap(0, largest=1).D),
    "bmap": random_bmap(1, largest=3),
    "erlang": bm.MAP([[-9, 9, 0], [0, -9, 9], [0, 0, -9]], [[0, 0, 0], [0, 0, 0], [9, 0, 0]], [0, 1, 0]),
    "poisson": bm.MMPP([[0]], [2.5]),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def assert_agrees(model, data, twin):
    assert model.log_likelihood(data) == pytest.approx(twin.log_likelihood, rel=1e-10)
    found = model.statistics(data)
    for ours, theirs in [
        (model.filter(data), twin.filtered),
        (model.smooth(data), twin.smoothed),
        (model.predict(data, 0.4), twin.predict(0.4)),
        (found.initial, twin.initial_posterior),
        (found.jumps, twin.jumps),
        (found.events, twin.events),
        (found.occupation, twin.occupation),
    ]:
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)
    assert_array_equal(model.decode(data), twin.smoothed.argmax(axis=1))


@each_model
def test_counts_agree_with_the_twin(model):
    counts = [3, 0, NAN, 12, 5, 0, 25, 1, NAN, 3]
    assert_agrees(model, bm.Counts(counts, 0.7), reference.Counts(model.to_bmap().D, counts, 0.7, model.initial))


@each_model
@pytest.mark.parametrize(("ticks", "tail"), [([0, 0, 1, 0, 3, 40, 0, 0, 0, 1], 0), ([2, 0, 1, 1, 0, 7], 0.37)])
def test_a_coarse_clock_agrees_with_the_twin(model, ticks, tail):
    gaps = 0.3 * np.array(ticks)
    twin = reference.CoarseClock(model.to_bmap().D, gaps, 0.3, tail, model.initial)
    assert_agrees(model, bm.Arrivals(gaps, tail=tail), twin)


def test_sizes_on_a_coarse_clock_add_up_within_a_tick():
    model, gaps, sizes = MODELS["bmap"], [0, 0.5, 0, 0, 1.5, 0.5], [2, 1, 3, 3, 1, 2]
    assert_agrees(model, bm.Arrivals(gaps, sizes), reference.CoarseClock(model.D, gaps, 0.5, sizes=sizes))
    with pytest.raises(ImpossibleDataError, match="Event 0 is a batch of 2"):
        MMPP.log_likelihood(bm.Arrivals(gaps, sizes))


@pytest.mark.parametrize("tail", [0, 0.8])
def test_other_times_on_a_coarse_clock_are_the_ends_of_their_ticks(tail):
    gaps = np.array([0, 1.5, 0, 0.5, 2, 0])
    data, twin = bm.Arrivals(gaps, tail=tail), reference.CoarseClock(MMPP.to_bmap().D, gaps, 0.5, tail)
    at, ends = [3.1, 0, 0.4, 1.5, 1.6, 2, 4, 4 + tail], [3.5, 0.5, 1, 2, 2, 2.5, 4.5, 4.5 + tail]
    assert_allclose(MMPP.filter(data, at=at), twin.filter_at(ends), rtol=1e-9)
    assert_allclose(MMPP.smooth(data, at=at), twin.smooth_at(ends), rtol=1e-9)
    assert MMPP.smooth(data, at=[]).shape == (0, 2)
    with pytest.raises(InputError, match="duration"):
        MMPP.smooth(data, at=[4.1 + tail])


@pytest.mark.parametrize("name", ["mmpp", "bmap"])
def test_a_fine_clock_gives_the_density(name):
    model = MODELS[name]
    exact = model.simulate(5000, rng=0)
    fine = bm.Arrivals(exact.gaps, exact.sizes, resolution=1e-11)
    assert model.log_likelihood(fine) == pytest.approx(model.log_likelihood(exact), abs=1e-6)
    assert_allclose(model.statistics(fine).events, model.statistics(exact).events, rtol=1e-7)


def test_a_clock_is_counts_per_tick_however_long_the_record():
    events = MMPP.simulate(40_000, rng=1)
    ticks = np.rint(np.cumsum(events.gaps) / 0.2).astype(int)
    counts, model = np.bincount(ticks), bm.MMPP(Q, [5, 2], [0.5, 0.5])
    stamped = bm.Arrivals(events.gaps, resolution=0.2)  # the gaps themselves are not rounded
    factor = sum(np.log(np.arange(1, count + 1)).sum() for count in counts) - len(events) * np.log(0.2)
    assert model.log_likelihood(stamped) == pytest.approx(model.log_likelihood(bm.Counts(counts, 0.2)) + factor)
    assert_allclose(model.gradient(stamped)["Q"], model.gradient(bm.Counts(counts, 0.2))["Q"], rtol=1e-7)
    assert_allclose(model.smooth(stamped), model.smooth(bm.Counts(counts, 0.2))[ticks], atol=1e-9)


def test_a_trillion_empty_ticks():
    data = bm.Arrivals([0, 1e12, 0, 1], resolution=1)
    assert bm.MMPP(Q, [1e-12] * 2).log_likelihood(data) == pytest.approx(4 * np.log(1e-12) - 1, rel=1e-10)


def test_records_of_different_widths_add_up():
    model = MODELS["map"]
    records = [bm.Counts([1, NAN, 4], 0.5), bm.Counts([4, 9], 2), bm.Counts([NAN], 3), bm.Counts([0, 4], 0.5)]
    twins = [reference.Counts(model.to_bmap().D, record.counts, record.width) for record in records]
    assert model.log_likelihood(records) == pytest.approx(sum(twin.log_likelihood for twin in twins), rel=1e-10)
    assert_allclose(model.statistics(records).events, sum(twin.events for twin in twins), rtol=1e-8)


@pytest.mark.parametrize("data", [bm.Counts([3, NAN, 900, 0, 400], 40), bm.Arrivals([0, 0, 1, 0, 6], tail=0.3)])
def test_the_gradient_is_the_slope_of_the_likelihood(data):
    model = random_bmap(2, phases=2)
    direction = np.random.default_rng(0).normal(size=model.D.shape) * model.moves
    up, down = (model.with_free({"D": model.moves + h * direction}).log_likelihood(data) for h in (1e-5, -1e-5))
    assert np.sum(model.gradient(data)["D"] * direction) == pytest.approx((up - down) / 2e-5, rel=1e-6)


@pytest.mark.parametrize("rate", [1e-30, 0.01, 3000, 1e9])
def test_equal_rates_give_poisson_counts_however_unlikely(rate):
    counts = [0, 1, 700, 2] if rate < 1 else [0, 1, 2950, 4000, 70]
    model, data = bm.MMPP(Q, [rate, rate]), bm.Counts(counts, 1)
    assert model.log_likelihood(data) == pytest.approx(poisson.logpmf(counts, rate).sum(), rel=1e-12)
    found = model.statistics(data)
    assert found.events.sum() == pytest.approx(sum(counts), rel=1e-5 if rate > 1e6 else 1e-9)
    assert_allclose(found.occupation, len(counts) * model.stationary, rtol=1e-5 if rate > 1e6 else 1e-9)


def test_a_phase_that_is_all_but_ruled_out_can_return():
    counts, rates = np.array([10] * 3 + [3000] * 40), np.array([10, 3000])
    model, data = bm.MMPP(np.zeros((2, 2)), rates, [0.5, 0.5]), bm.Counts(counts, 1)
    expected = logsumexp(poisson.logpmf(counts[:, None], rates).sum(axis=0), b=0.5)
    assert model.log_likelihood(data) == pytest.approx(expected, rel=1e-12)
    assert_allclose(model.smooth(data)[0], [0, 1], atol=1e-12)
    assert_allclose(model.statistics(data).events[0], [[0, 0], [0, counts.sum()]], rtol=1e-9, atol=1e-12)


def test_a_large_count_of_erlang_gaps_is_a_poisson_count_of_their_stages():
    counts = [0, 2000]
    for count in counts:
        expected = logsumexp(poisson.logpmf(3 * count + np.arange(3) - 1, 9 * 50))
        assert MODELS["erlang"].log_likelihood(bm.Counts([count], 50)) == pytest.approx(expected, rel=1e-12)


def test_very_quick_moves_keep_their_accuracy():
    data = bm.Counts([3, 0, 9, 4], 1)
    blurred = bm.MMPP(Q * 1e13, [6, 1])
    assert blurred.log_likelihood(data) == pytest.approx(poisson.logpmf(data.counts, 13 / 3).sum(), rel=1e-10)
    # A visit to the second phase takes no time, and brings a geometric number of events.
    bursts = bm.MMPP([[-2, 2], [1e13, -1e13]], [0, 1e13])
    batches = bm.BMAP(np.append(-1, 0.5 ** np.append(np.arange(1, 60), 59))[:, None, None])
    assert bursts.log_likelihood(data) == pytest.approx(batches.log_likelihood(data), rel=1e-10)


@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_the_unit_of_time_does_not_matter(unit):
    scaled, gaps = bm.MMPP(Q / unit, MMPP.rates / unit), np.array([0, 0.3, 0, 0, 1.2])
    counts = [3, NAN, 0, 14]
    assert scaled.log_likelihood(bm.Counts(counts, unit)) == pytest.approx(MMPP.log_likelihood(bm.Counts(counts, 1)))
    expected = MMPP.log_likelihood(bm.Arrivals(gaps)) - len(gaps) * np.log(unit)
    assert scaled.log_likelihood(bm.Arrivals(gaps * unit)) == pytest.approx(expected, rel=1e-12)


def test_impossible_counts_are_located():
    pairs = bm.BMAP([[[-1]], [[0]], [[1]]])
    with pytest.raises(ImpossibleDataError, match="Interval 2 has probability zero"):
        pairs.log_likelihood(bm.Counts([2, 0, 3, 4], 1))
    with pytest.raises(ImpossibleDataError, match="Gap 4 has probability zero"):
        pairs.log_likelihood(bm.Arrivals([0, 0, 3, 0, 1, 2, 0]))


def test_limits_are_refused():
    with pytest.raises(InputError, match=r"Interval 1 of record 1 has 32,769 arrivals.*limit is 32,768"):
        MMPP.log_likelihood([bm.Counts([1], 1), bm.Counts([NAN, 32_769], 1)])
    with pytest.raises(InputError, match="Busy tick 0 has 40,000 arrivals"):
        MMPP.log_likelihood(bm.Arrivals(np.zeros(40_000), resolution=1))
    with pytest.raises(InputError, match="same unit of time"):
        MMPP.log_likelihood(bm.Counts([1], 1e20))
    with pytest.raises(InputError, match="pairs of a width and a count"):
        MMPP.log_likelihood([bm.Counts(np.arange(30_000), width) for width in (1, 2, 3)])
    with pytest.raises(InputError, match="Leave out at"):
        MMPP.filter(bm.Counts([1], 1), at=[0.5])
    with pytest.raises(InputError, match="Simulate fewer"):
        MMPP.simulate(10, width=1e9)


def test_events_are_counted_in_whole_intervals():
    assert_array_equal(bm.Arrivals([0.1] * 30, tail=0.05).counts(0.3).counts, [2] + [3] * 9)
    assert_array_equal(bm.Arrivals([0, 2.5, 1], [2, 3, 4]).counts(1).counts, [2, 0, 3])
    assert_array_equal(bm.Arrivals([], tail=2).counts(1).counts, [0, 0])
    with pytest.raises(InputError, match="width is 3"):
        bm.Arrivals([1, 1]).counts(3)


def test_simulated_counts_and_phases_follow_the_model():
    model, n = MODELS["bmap"], 100_000
    data, phases = model.simulate(n, rng=0, states=True, width=0.4)
    assert_array_equal(data.counts, model.simulate(n, rng=0, width=0.4).counts)
    for count in range(6):
        twin = reference.Counts(model.D, [count], 0.4)
        shares = np.bincount(phases[data.counts == count], minlength=3) / n
        assert_allclose(shares, np.exp(twin.log_likelihood) * twin.final, atol=0.005)


def test_simulated_counts_go_on_after_the_last_event():
    dying = bm.MMPP([[-1, 1], [0, 0]], [50, 0], [1, 0])
    data, phases = dying.simulate(100, rng=0, states=True, width=1)
    assert data.counts[0] > 0 == data.counts[-1]
    assert phases[-1] == 1
