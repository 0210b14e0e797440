"""Binary files and data frames give what the same table gives as text."""

import datetime
import gzip
import io
import sys
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from scipy.io import savemat

import bimarkov as bm
from bimarkov.io import read_table

GAPS = [0.1 + 0.2, 1250.25, 3.0]
NANOSECONDS = 1_711_846_799_999_999_999 + np.array([0, 2, 5])  # across the moment when Berlin's clocks go forward
STAMPS = pd.Series(NANOSECONDS.astype("M8[ns]"), name="when")
BERLIN = STAMPS.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")


def xlsx(file, **sheets):
    book = openpyxl.Workbook()  # with an empty first sheet
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)


def mat73(file, arrays):
    with h5py.File(file, "w", userblock_size=512) as store:
        for name, array in arrays.items():
            store.create_dataset(name, data=np.atleast_2d(array).T).attrs["MATLAB_class"] = np.bytes_("double")
    file.seek(0)
    file.write(b"MATLAB 7.3 MAT-file")


def packed(write):
    write(file := io.BytesIO())
    return file.getvalue()


def rezipped(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as before, zipfile.ZipFile(file := io.BytesIO(), "w") as after:
        assert any(old in before.read(name) for name in before.namelist())
        for name in before.namelist():
            after.writestr(name, before.read(name).replace(old, new))
    return file.getvalue()


def pairs(dwells):
    return list(zip(dwells.levels, dwells.durations, strict=True))


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "a [1] é").write_bytes(content if isinstance(content, bytes) else packed(content))
        return tmp_path / "a [1] é"

    return save


WRITERS = {
    "parquet": pd.DataFrame({"host": ["a", None, "b"], "gap": GAPS}, index=[7, 3, 9]).to_parquet,
    "polars": pl.DataFrame({"Gap (s)": GAPS, "tags": [[1], [], [2]]}).write_parquet,
    "npy": lambda file: np.save(file, np.array(list(enumerate(GAPS)), [("id", "i2"), ("gap", ">f8")])),
    "npz": lambda file: np.savez_compressed(file, rate=5, size=[1.5, 2, 3], gaps=GAPS),
    "mat": lambda file: savemat(file, {"fs": 5, "note": "text", "run": {"isi": GAPS}}, do_compression=True),
    "mat73": lambda file: mat73(file, {"fs": 5, "run/isi": GAPS}),
    "xlsx": lambda file: xlsx(file, a=[["Run of 3 May"], [], [None, "host", "gap"], *([None, "x y", g] for g in GAPS)]),
}


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("squeeze", [bytes, gzip.compress])
def test_formats_of_one_table(saved, form, squeeze):
    gaps = bm.read(saved(squeeze(packed(WRITERS[form])))).gaps.tolist()
    assert gaps == (pytest.approx(GAPS, rel=1e-15) if form == "xlsx" else GAPS)  # openpyxl writes 16 digits


@pytest.mark.parametrize("form", WRITERS)
def test_a_file_cut_short_is_refused(saved, form):
    content = packed(WRITERS[form])
    with pytest.raises(bm.InputError, match=r"cannot be read as .* save it again"):
        bm.read(saved(content[:-12]))


@pytest.mark.parametrize(
    ("form", "module", "extra"),
    [("parquet", "pyarrow.parquet", "parquet"), ("xlsx", "openpyxl", "excel"), ("mat73", "h5py", "matlab")],
)
def test_a_missing_extra_names_its_install_command(saved, monkeypatch, form, module, extra):
    path = saved(WRITERS[form])
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(bm.InputError, match=rf"pip install '\.\[{extra}\]'"):
        bm.read(path)


@pytest.mark.parametrize(
    "column",
    [
        STAMPS,
        BERLIN,
        pd.Series(NANOSECONDS, name="t"),
        pd.Series(NANOSECONDS[::-1].astype("u8"), name="t"),
        (STAMPS - STAMPS[0]).rename("time"),
        STAMPS.diff()[1:].rename("gap"),
        BERLIN.map(pd.Timestamp.isoformat),
    ],
    ids=lambda column: str(column.dtype),
)
def test_times_keep_every_digit_and_their_unit(saved, column):
    frame = column.to_frame()
    for source in (column, frame, pl.from_pandas(column), pl.from_pandas(frame), saved(frame.to_parquet)):
        assert bm.read(source).gaps.tolist() == [2e-9, 3e-9]


@pytest.mark.parametrize("column", [STAMPS, BERLIN, STAMPS - STAMPS[0]], ids=lambda column: str(column.dtype))
def test_constructors_take_the_same_columns(column):
    for times in (column, pd.Index(column), list(column), pl.from_pandas(column)):
        assert bm.Arrivals.from_times(times).gaps.tolist() == [2e-9, 3e-9]


def test_an_index_and_time_spans_held_as_objects():
    assert bm.read(pd.Index(BERLIN)).gaps.tolist() == [2e-9, 3e-9]
    spans = pd.Series([datetime.timedelta(seconds=1), datetime.timedelta(days=2)], dtype=object, name="gap")
    assert bm.read(spans).gaps.tolist() == [1, 172800]


def test_a_cell_array_of_vectors_is_several_records(saved):
    trains = np.array([np.array([1, 2.5]), np.array([0, 3, 4.0])], object)
    path = saved(lambda file: savemat(file, {"spike_times": trains, "stimuli": [1, 2]}))
    assert [each.gaps.tolist() for each in bm.read(path, variable="spike_times")] == [[1.5], [3, 1]]
    with pytest.raises(bm.InputError, match="--variable"):
        bm.read(path)


def test_a_zone_or_unit_applies_only_where_none_is_known():
    assert bm.read(BERLIN, timezone="Europe/London").gaps.tolist() == [2e-9, 3e-9]
    wall = np.array(["2024-03-31T01:59", "2024-03-31T03:01"], "M8[m]")
    assert bm.read(wall, timezone="Europe/Berlin").gaps.tolist() == [120]
    assert bm.read(np.array([250, 500], "m8[ms]"), "gaps", unit="ms").gaps.tolist() == [0.25, 0.5]


def test_frames_are_grouped_and_put_on_their_grid(saved):
    frame = pd.DataFrame({"trial": list("bbaa"), "state": pd.Categorical(["on", "off"] * 2), "dwell": [1, 2, 3, 4]})
    for source in (frame, pl.from_pandas(frame), saved(frame.to_parquet)):
        assert list(map(pairs, bm.read(source))) == [[("on", 1), ("off", 2)], [("on", 3), ("off", 4)]]
    counts = pd.Series([4, None, 7], pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-04"]), "Int64", "count")
    for source in (counts, saved(counts.to_frame().to_parquet)):
        read = bm.read(source, "counts", holes="zero")
        assert_array_equal([read.width, *read.counts], [86400, 4, nan, 0, 7])


def test_matrices_have_their_samples_along_the_longer_side(saved):
    matrix = np.array([[1, 0.5], [0, 2.5], [1, 1.25]])
    for each in (matrix, matrix.T):
        path = saved(lambda file, each=each: savemat(file, {"dwells": each, "other": [1, 2]}))
        assert pairs(bm.read(path, "dwells", variable="dwells")) == [(1, 0.5), (0, 2.5), (1, 1.25)]
    assert_array_equal(bm.read(saved(lambda file: np.save(file, matrix)), column=[0, 1]), matrix)
    assert_array_equal(bm.read(np.ma.array([-1, 2, 0], mask=[0, 1, 0]), "series"), [-1, nan, 0])


def test_a_sheet_of_notes_is_passed_over_and_a_cell_is_never_split(saved):
    reading = read_table(saved(lambda file: xlsx(file, Notes=[["Read me"]], Log=[[2], ["1 250,5"], ["3,5"]])), "gaps")
    assert reading.data.gaps.tolist() == [2, 1250.5, 3.5]
    assert "sheet 'Log'" in reading.description


def test_workbooks_give_dates_and_the_results_of_formulas(saved):
    start = datetime.datetime(2024, 1, 2, 23, 59, 59)
    times = [["when"], [start], [start + datetime.timedelta(seconds=1)], [start + datetime.timedelta(seconds=2.25)]]
    content = packed(lambda file: xlsx(file, Log=times, Sums=[["gap"], [2], ["=A2*2"]]))
    assert bm.read(saved(content), sheet="log").gaps.tolist() == [1, 1.25]
    assert bm.read(saved(rezipped(content, b'ref="A1:A4"', b'ref="A1:A2"')), sheet="Log").gaps.tolist() == [1, 1.25]
    assert bm.read(saved(rezipped(content, b"</f>", b"</f><v>4</v>")), sheet="Sums").gaps.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (lambda f: xlsx(f, a=[["gap"], [1]], b=[["gap"], [2]]), {}, r"2 sheets.*--sheet.*'a' or 'b'"),
        (lambda f: xlsx(f, a=[["gap"], [1]]), {"sheet": "b"}, "no data in a sheet 'b'"),
        (lambda f: xlsx(f, a=[["gap"], [], [1], ["#DIV/0!"], [2]]), {}, "line 4: '#DIV/0!' is not a number"),
        (lambda f: xlsx(f, a=[["gap"], [1], ["=A2"]]), {}, "cell A3: the formula '=A2' has no stored result"),
        (xlsx, {}, "no data"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", {}, "Save it as .xlsx"),
        (lambda f: zipfile.ZipFile(f, "w").writestr("a.csv", "1"), {}, "Unpack it"),
        (lambda f: savemat(f, {"a": [1, 2], "b": [1, 2, 3]}), {}, "--variable.*'a' or 'b'"),
        (lambda f: savemat(f, {"a": [1, 2]}), {"variable": "b"}, "no vector or matrix 'b'"),
        (lambda f: savemat(f, {"a": 1}), {}, "no vector or matrix"),
        (lambda f: np.save(f, np.array([{}, 1])), {}, "Python objects"),
        (lambda f: np.save(f, np.ones((2, 2, 2))), {}, r"shape \(2, 2, 2\)"),
        (lambda f: np.save(f, [1j, 2]), {}, "complex"),
        (lambda f: np.save(f, []), {}, "no data"),
        (lambda f: np.save(f, [0.5, 0.1, 0.7]), {}, "gaps or series"),
        (lambda f: np.save(f, [0.5, -1, 0.7]), {"kind": "gaps"}, "index 1: '-1.0' cannot be used"),
        (lambda f: np.save(f, [0.5, 1]), {"skip": 1}, "skip is for text and .xlsx files"),
        (b"gap\n1\n", {"sheet": "a"}, "sheet is for .xlsx files"),
        (pd.DataFrame({"t": pd.array([*NANOSECONDS, None], "Int64")}), {}, "index 3: the empty cell is a missing time"),
        (pd.DataFrame({"t": [*BERLIN, pd.NaT]}), {}, "index 3: 'NaT' is a missing time"),
        (pl.DataFrame({"level": ["a", None], "dwell": [1, 2]}), {}, "index 1, column 'level'.*level cannot be missing"),
        (
            pd.DataFrame({"level": pd.Categorical(["a", None]), "dwell": [1, 2]}).to_parquet,
            {},
            "level cannot be missing",
        ),
        ({"gap": [1, 2]}, {}, "Cannot read the dict"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(saved, source, options, message):
    with pytest.raises(bm.InputError, match=message):
        read_table(saved(source) if callable(source) or isinstance(source, bytes) else source, **options)
