import copy
import datetime as dt
import pickle
import tracemalloc
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import as_records
from bimarkov.data.series import Series
from bimarkov.errors import InputError

EXAMPLES = [
    (Arrivals([1, 2], [3, 1], tail=0.5), "gaps", "Arrivals(2 batches, duration 3.5)"),
    (Dwells(["a", "b"], [1, 2], censored=True), "levels", "Dwells(2 dwells, duration 3, censored)"),
    (Counts([1, None], 0.5), "counts", "Counts(2 intervals of width 0.5)"),
    (Series(np.ones((2, 3))), "values", "Series(2 samples of 3 channels)"),
]


@pytest.mark.parametrize(("record", "field", "text"), EXAMPLES)
def test_records_and_their_copies_cannot_change(record, field, text):
    for each in (record, pickle.loads(pickle.dumps(record)), copy.deepcopy(record)):
        assert (len(each), repr(each)) == (2, text)
        with pytest.raises(ValueError, match="read-only"):
            getattr(each, field)[0] = 1
        with pytest.raises(AttributeError):
            setattr(each, field, None)


def test_small_arrays_are_copied():
    gaps = np.ones(3)
    arrivals = Arrivals(gaps)
    gaps[0] = 5
    assert arrivals.gaps[0] == 1


@pytest.mark.parametrize("make", [Arrivals, Series, lambda x: Counts(x, 1)])
def test_huge_arrays_are_neither_copied_nor_frozen(make):
    values = np.zeros(2**24 + 1)
    tracemalloc.start()
    make(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(values)
    values[-1] = np.inf
    with pytest.raises(InputError, match=r"\[16777216\] is inf"):
        make(values)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Arrivals([1, -2]), r"gaps\[1\] is -2"),
        (lambda: Arrivals([1, np.nan]), r"gaps\[1\] is nan"),
        (lambda: Arrivals([1, "x"]), r"gaps\[1\] is 'x'"),
        (lambda: Arrivals([]), "no gaps and no tail"),
        (lambda: Arrivals([[1, 2]]), "shape"),
        (lambda: Arrivals([1e308, 1e308]), "larger time unit"),
        (lambda: Arrivals([1], [0]), r"sizes\[0\] is 0"),
        (lambda: Arrivals([1], [1.5]), r"sizes\[0\] is 1.5"),
        (lambda: Arrivals([1], [10**9]), "100,000"),
        (lambda: Arrivals([1], [1, 2]), "1 gap but 2 sizes"),
        (lambda: Arrivals([1], tail=-1), "tail is -1"),
        (lambda: Arrivals([1], resolution="1"), "resolution is 1"),
        (lambda: Arrivals(np.array(["2020"], "datetime64[D]")), "from_times"),
        (lambda: Arrivals.from_times([1]), "two time stamps"),
        (lambda: Arrivals.from_times(np.array([1, 3, 2], np.uint8)), r"times\[2\] is 2"),
        (lambda: Arrivals.from_times([1, 2], end=1.5), "before the last stamp"),
        (lambda: Arrivals.from_times([1, 2], end=dt.date(2020, 1, 1)), "both as dates"),
        (lambda: Arrivals.from_times(pd.to_datetime(["2020-01-01", None])), r"times\[1\] is NaT"),
        (lambda: Dwells([0, 1, 1], [1, 1, 1]), r"levels\[2\] is 1.*Dwells.merged"),
        (lambda: Dwells([0.5], [1]), "whole number or a text label"),
        (lambda: Dwells([], []), "no dwells"),
        (lambda: Dwells([0, 1], [1, 1], np.array([0, 1])), "applies to the last dwell"),
        (lambda: Counts([1, 2.5], 1), r"counts\[1\] is 2.5"),
        (lambda: Counts([1], 0), "width is 0"),
        (lambda: Series([[1, 2], [3, np.inf]]), r"series\[1, 1\] is inf"),
        (lambda: Series([1j]), "real numbers"),
        (lambda: as_records([]), "empty list"),
        (lambda: as_records("data.csv"), "bimarkov.read"),
        (lambda: as_records([Arrivals([1]), np.ones(2)]), "one kind"),
        (lambda: as_records([[1.0], [np.inf]]), r"Record 1: series\[0\]"),
    ],
)
def test_bad_input_is_placed(make, message):
    with pytest.raises(InputError, match=message):
        make()


NANOSECONDS = 1_700_000_000_000_000_001 + np.array([0, 1, 4])
DATES = NANOSECONDS.astype("datetime64[ns]")


@pytest.mark.parametrize(
    "times",
    [
        DATES,
        DATES - DATES[0],
        pd.Series(DATES).dt.tz_localize("Asia/Tokyo"),
        list(pd.DatetimeIndex(DATES)),
        pl.Series(DATES).dt.replace_time_zone("Asia/Tokyo"),
    ],
)
def test_dates_keep_their_nanoseconds(times):
    assert_array_equal(Arrivals.from_times(times).gaps, [1e-9, 3e-9])


def test_integer_stamps_are_subtracted_exactly():
    arrivals = Arrivals.from_times(NANOSECONDS, sizes=[9, 2, 3], end=int(NANOSECONDS[-1]) + 1)
    assert (arrivals.gaps.tolist(), arrivals.sizes.tolist(), arrivals.tail) == ([1, 3], [2, 3], 1)
    assert Arrivals.from_times(np.array([-100, 100], np.int8)).gaps[0] == 200


def test_a_clock_change_adds_no_time():
    times = [dt.datetime(2024, 3, 31, hour, tzinfo=ZoneInfo("Europe/Berlin")) for hour in (1, 3, 4)]
    arrivals = Arrivals.from_times(times[:2], end=times[2])
    assert (arrivals.gaps[0], arrivals.tail) == (3600, 3600)


def test_a_tail_alone_is_a_record():
    assert Arrivals([], [], tail=dt.timedelta(minutes=1)).duration == 60


def test_merging_adds_up_neighbours():
    dwells = Dwells.merged([3, 3, 1, 3], [1, 2, 4, 8], censored=True)
    assert (dwells.levels.tolist(), dwells.durations.tolist(), dwells.censored) == ([3, 1, 3], [3, 4, 8], True)


@pytest.mark.parametrize(
    "data",
    [
        [1, None, 3],
        np.ma.array([1, 2, 3], mask=[0, 1, 0]),
        pd.Series([1, None, 3], dtype="Int64"),
        pl.Series([1, None, 3]),
    ],
)
def test_missing_samples_become_nan(data):
    (series,), several = as_records(data)
    assert not several
    assert_array_equal(series.values, [1, np.nan, 3])


def test_frames_are_one_series_and_lists_of_arrays_are_several():
    frame = pd.DataFrame({"a": [1, 2], "b": [3.0, 4.0]}, index=[10, 20])
    (series,), _ = as_records(frame)
    assert (series.values.tolist(), list(series.index)) == ([[1, 3], [2, 4]], [10, 20])
    assert as_records(pl.DataFrame({"a": [1], "b": [2.0]}))[0][0].index is None
    assert as_records(pd.Series(["x", "y"]))[0][0].values.tolist() == ["x", "y"]
    records, several = as_records([np.ones(2), [1, 2, 3]])
    assert (list(map(len, records)), several) == ([2, 3], True)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, ""])
def test_a_text_label_may_be_missing_only_in_a_series(gap):
    assert Series(["sun", gap, "rain"]).values.tolist() == ["sun", "", "rain"]
    with pytest.raises(InputError, match=r"levels\[1\] is ''. A dwell's level cannot be missing"):
        Dwells(["sun", gap, "rain"], [1, 2, 3])
