import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bimarkov.data.arrivals import Arrivals
from bimarkov.data.ticks import clock
from bimarkov.errors import InputError


@pytest.mark.parametrize("unit", [1, 1e-9, 1e6])
@pytest.mark.parametrize("mean", [0.5, 30, 3000])
@pytest.mark.parametrize(("origin", "tick"), [(0, 1 / 30000), (1.7e9, 1e-3), (1.7e9, 1e-5)])
def test_the_tick_counts_every_gap_rightly(origin, tick, mean, unit):
    ticks = np.rint(np.random.default_rng(0).exponential(mean, 20_000))
    ticks[:2] = 0, 10**6
    gaps = np.diff(origin + tick * np.cumsum([0, *ticks])) * unit
    assert_array_equal(np.rint(gaps / clock([Arrivals(gaps)])), ticks)


@pytest.mark.parametrize("mean", [0.05, 0.5, 5])
@pytest.mark.parametrize(("origin", "tick", "decimals"), [(0, 1 / 30000, 6), (0, 1 / 60, 3), (1.7e9, 1e-6, 9)])
def test_the_tick_shows_through_stamps_that_were_rounded_again(origin, tick, decimals, mean):
    ticks = np.diff(np.floor(np.cumsum(np.random.default_rng(0).exponential(mean, 5000))))
    gaps = np.diff(origin + np.round(tick * np.cumsum([0, *ticks]), decimals))
    assert_array_equal(np.rint(gaps / clock([Arrivals(gaps)])), ticks)


@pytest.mark.parametrize(
    ("gaps", "tick"),
    [
        ([1, 2, 3], 0),
        ([0, 5], 5),
        ([0, 4, 6], 2),
        ([0, 0.1, 0.25], 0.05),
        ([0, 1000, 1001, 1003], 1),
        ([0, *range(10, 200, 10), 101], 1),
        ([0, *range(2, 20_000, 2), 7001], 1),
        ([0, 2, np.e, np.pi], 2),
        ([0, 1e-300, 1e300], 1e-300),
    ],
)
def test_small_cases(gaps, tick):
    assert clock([Arrivals(gaps)]) == pytest.approx(tick, rel=1e-12, abs=0)


@pytest.mark.parametrize("count", [5, 20, 1000])
def test_continuous_gaps_have_no_divisor(count):
    gaps = np.random.default_rng(count).exponential(1, count)
    assert clock([Arrivals([0, *gaps])]) == gaps.min()


def test_records_share_one_clock():
    assert clock([Arrivals([0, 4]), Arrivals([6]), Arrivals([], tail=0.3)]) == 2
    assert clock([Arrivals([0, 4]), Arrivals([6], resolution=0.5)]) == 0.5
    assert clock([Arrivals([0, 4], resolution=0)]) == 0
    with pytest.raises(InputError, match="resolutions 0 and 1"):
        clock([Arrivals([1], resolution=0), Arrivals([1], resolution=1)])
    with pytest.raises(InputError, match="Every gap is zero"):
        clock([Arrivals([0, 0])])
