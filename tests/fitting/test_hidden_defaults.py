"""What the default fit of a hidden chain must get right unaided."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bimarkov as bm
from bimarkov.data.records import as_records
from bimarkov.fitting.wild import find_wild

TRUTH = bm.HiddenChain(bm.DiscreteChain([[0.95, 0.05], [0.1, 0.9]]), bm.Gaussian([0, 3], [1, 0.5]))
Y = TRUTH.simulate(3000, rng=0)


def counts(shared_data, name):
    return np.loadtxt(shared_data / "series" / name, delimiter=",", skiprows=1, usecols=-1)


@pytest.mark.parametrize(
    ("name", "levels", "best"),
    [
        ("earthquakes.csv", 2, -342.3183),
        ("earthquakes.csv", 3, -329.4603),
        ("earthquakes.csv", 4, -327.8316),
        ("fetal_lamb.csv", 2, -177.5188),
    ],
)
def test_published_optima(shared_data, name, levels, best):
    for seed in range(3):
        fit = bm.fit(counts(shared_data, name), "hidden", levels=levels, channel="poisson", rng=seed)
        assert fit.log_likelihood == pytest.approx(best, abs=1e-3)
        assert np.all(np.diff(fit.model.channel.rates) > 0)


@pytest.mark.parametrize("channel", ["gaussian", "autoregression"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1, 1e8)])
def test_units_and_offsets_change_nothing(channel, scale, offset):
    plain, moved = (bm.fit(y, "hidden", levels=2, channel=channel) for y in (Y, Y * scale + offset))
    assert moved.log_likelihood + moved.observations * np.log(scale) == pytest.approx(plain.log_likelihood, abs=1e-3)
    assert_allclose(moved.model.channel.variances / scale**2, plain.model.channel.variances, rtol=1e-3)


def test_components_in_different_units():
    model = bm.HiddenChain(TRUTH.chain, bm.Gaussian([[0, 0], [2, 1]], [[[1, 0.8], [0.8, 1]], [[1, -0.5], [-0.5, 1]]]))
    y = model.simulate(3000, rng=0)
    fit = bm.fit(y * [1e-12, 1e12], "hidden", levels=2)
    assert 0 < fit.log_likelihood - model.log_likelihood(y) < 15


def test_a_level_that_is_never_visited_keeps_its_law():
    start = bm.HiddenChain(bm.DiscreteChain(np.full((3, 3), 1 / 3)), bm.Gaussian([-1, 2, 500], 1))
    fit = bm.fit(Y, start)
    assert fit.log_likelihood == pytest.approx(bm.fit(Y, TRUTH).log_likelihood, abs=1e-3)
    assert (fit.model.channel.means[2], fit.model.channel.variances[2]) == pytest.approx((500, 1))


def test_a_change_point():
    y = np.random.default_rng(0).normal(np.repeat([0, 4, 8], 500))
    assert_array_equal(bm.fit(y, "hidden", levels=3).model.decode(y), np.repeat([0, 1, 2], 500))


def test_a_short_burst_in_a_long_record_is_a_level():
    y = np.random.default_rng(0).normal(size=300_000)
    y[101_234:101_334] += 40
    assert_allclose(bm.fit(y, "hidden", levels=2).model.channel.means, [0, 40], atol=0.4)


def test_levels_that_differ_only_in_spread():
    model = bm.HiddenChain(bm.DiscreteChain([[0.99, 0.01], [0.02, 0.98]]), bm.Gaussian([0, 0], [1, 4]))
    y = model.simulate(4000, rng=0)
    assert bm.fit(y, "hidden", levels=2).log_likelihood > model.log_likelihood(y)


@pytest.mark.parametrize("start", ["hidden", TRUTH])
def test_a_glitch_is_set_aside_and_listed(start):
    y, missing = Y.copy(), Y.copy()
    y[[700, 2000]], missing[[700, 2000]] = [5000, -9.97e36], np.nan
    options = {"levels": 2} if start == "hidden" else {}
    with pytest.warns(bm.SetAsideWarning, match="sample 700 is 5000"):
        fit = bm.fit(y, start, **options)
    assert fit.set_aside.tolist() == [700, 2000]
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(missing))
    assert_allclose(fit.model.channel.means, [0, 3], atol=0.1)


def wild(y):
    return {number: each.tolist() for number, each in find_wild(as_records(y)[0], "hidden", None).items()}


@pytest.mark.parametrize("n", [50, 1000, 100_000])
def test_heavy_tails_are_never_trimmed(n):
    rng = np.random.default_rng(n)
    for _ in range(10 if n > 1000 else 150):
        for y in (rng.standard_cauchy(n), rng.standard_t(2, n), rng.lognormal(0, 2, n), rng.pareto(0.8, n).round()):
            assert not wild(y)


def test_glitches_are_found_by_record_and_between_distant_levels():
    rng = np.random.default_rng(0)
    short, long = rng.normal(size=100), rng.normal(np.repeat([0, 1000], 5000))
    short[7], long[9000] = 3000, 4000
    assert wild([rng.normal(size=10), short]) == {1: [7]}
    assert wild(long) == {0: [9000]}


@pytest.mark.parametrize(("n", "every"), [(1200, 80), (200_000, 25)])
def test_a_common_code_is_wild_but_equally_common_spikes_are_a_level(n, every):
    y, rng = TRUTH.simulate(n, rng=0), np.random.default_rng(0)
    y[::every] = -9999
    assert wild(y) == {0: list(range(0, n, every))}
    y[::every] += rng.normal(size=n // every)
    assert not wild(y)
    counts = rng.poisson(4, n)  # whose zeros repeat like a code
    counts[::every] = rng.poisson(500, n // every)
    assert not wild(counts)


def test_a_scattered_code_stays_wild_through_the_runs_that_chance_makes():
    y = TRUTH.simulate(100_000, rng=0)
    y[::24] = y[1000:1005] = -9999
    assert wild(y) == {0: np.flatnonzero(y == -9999).tolist()}
    y[1000:1010] = -9999
    assert not wild(y)


def test_whole_units_do_not_collapse_a_variance():
    y = np.round(Y)
    y[np.random.default_rng(0).random(len(y)) < 0.3] = 0
    assert bm.fit(y, "hidden", levels=3).model.channel.variances.min() == pytest.approx(1 / 12, rel=1e-3)


def test_a_spare_level_does_not_close_in_on_a_few_samples():
    for seed in range(4):
        y = TRUTH.simulate(80, rng=seed)
        assert bm.fit(y, "hidden", levels=3).model.channel.variances.min() > 1e-3


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.full(100, 2.5), "constant, at 2.5"),
        (np.full(100, np.nan), "only missing"),
        (np.arange(100) % 2, "only the values"),
        (np.column_stack([Y, 0 * Y]), "Column 1 of the series is constant"),
    ],
)
def test_nothing_to_fit(y, message):
    with pytest.raises(bm.InputError, match=message):
        bm.fit(y, "hidden", levels=2)


def test_phases_decode_peaked_dwells_better():
    H = 0.6 * np.eye(10) + 0.4 * np.roll(np.eye(10), 1, axis=1)
    truth = bm.HiddenChain(bm.DiscreteChain(H, 5), bm.Gaussian([0, 1], 1))
    y, states = truth.simulate(20_000, rng=0, states=True)
    models = truth, *(bm.fit(y, "hidden", levels=2, phases=phases, starts=8).model for phases in (5, 1))
    best, ours, plain = (np.mean(model.decode(y) != states // 5) for model in models)
    assert ours < 1.1 * best
    assert ours < 0.92 * plain


def test_phases_predict_radio_power_better(shared_data):
    y = np.loadtxt(shared_data / "series/meyer-heavy.txt")
    plain, ours = (bm.fit(y[:40_000], "hidden", levels=2, phases=phases, starts=5).model for phases in (1, 3))
    assert ours.log_likelihood(y[40_000:]) > plain.log_likelihood(y[40_000:]) + 0.02 * len(y[40_000:])
