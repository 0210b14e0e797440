import gzip
import json
import struct

import numpy as np
import pytest

import bimarkov as bm
from bimarkov.io import read_table, write

DWT = "Segment: 1 Dwells: 4\n1\t2.5\n2\t0.5\n0\t10\n1\t1\nSegment: 2 Dwells: 2\n0\t4\n1\t8\n"


def scn(durations, amplitudes, flags, version=103, count=None):
    header = struct.pack("<3i", version, 13, count or len(durations))
    return header + b"".join(
        np.array(*each).tobytes() for each in [(durations, "<f4"), (amplitudes, "<i2"), (flags, "i1")]
    )


def read(tmp_path, content, name="file", **options):
    (tmp_path / name).write_bytes(content)
    return bm.read(tmp_path / name, **options)


def listed(records):
    return [(each.levels.tolist(), (each.durations * 1e3).round(9).tolist()) for each in records]


def test_scn_merges_sublevels_and_is_cut_at_unusable_intervals(tmp_path):
    content = scn(
        [1, 2, 3, 99, 4, 5, 6, 7, 8, 9, 10, 11],
        [0, -5, -3, 0, -5, 0, -5, -3, -5, 0, -5, 0],
        [0, 2, 0, 10, 0, 0, 0, 8, 0, 0, 0, 0],
    )
    assert listed(read(tmp_path, content)) == [([0, 1], [1, 5]), ([1, 0], [4, 5]), ([0, 1], [9, 10])]


def test_the_dead_time_comes_before_sublevels_merge(tmp_path):
    content = scn([5, 1, 1, 5, 3], [0, 4, 2, 0, 4], [0] * 5, version=-103)
    assert listed([read(tmp_path, content, dead_time=1.5e-3)]) == [([0, 1], [12, 3])]


@pytest.mark.parametrize(
    "content",
    [
        DWT.encode(),
        DWT.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(DWT.encode()),
        DWT.replace(".", ",").encode(),
    ],
)
def test_dwt_has_a_record_for_each_segment(tmp_path, content):
    assert listed(read(tmp_path, content)) == [([1, 0, 1], [3, 10, 1]), ([0, 1], [4, 8])]


@pytest.mark.parametrize("name", ["out.dwt", "out.csv"])
def test_what_is_written_is_read_back(tmp_path, name):
    records = bm.Dwells([1, 0, 1, 0, 1], [0.1, 0.25, 1 / 3, 9, 2], dead_time=0.05).groups(1.0)
    write(records, tmp_path / name)
    back = bm.read(tmp_path / name)
    assert listed(back) == listed(records)
    assert (back[0].dead_time, back[0].critical_time) == ((0.05, 1.0) if name == "out.csv" else (0.0, None))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (scn([1, 2], [0, 1], [0, 0], count=2**31 - 1), "a.scn", "promises 2,147,483,647 intervals"),
        (scn([1, 2], [0, 1], [0, 0])[:-1], "a.scn", "truncated"),
        (scn([1, np.nan], [0, 1], [0, 0]), "a.scn", "Interval 1"),
        (scn([1, 2], [0, 1], [8, 8]), "a.scn", "no usable interval"),
        (b"\x89PNG" + bytes(40), "a.scn", "does not begin as a SCAN file"),
        (b"0\t1\n", "a.dwt", "does not begin with"),
        (DWT.replace("0\t4", "0\t-4").encode(), "a.dwt", "Line 7"),
        (DWT[:-3].encode(), "a.dwt", "Line 8"),
    ],
)
def test_bad_files_get_one_message(tmp_path, content, name, message):
    with pytest.raises(bm.InputError, match=message):
        read(tmp_path, content, name)


def test_abf_gives_sweeps_and_no_header_outruns_its_file(tmp_path):
    writer = pytest.importorskip("pyabf.abfWriter")
    sweeps = np.random.default_rng(0).normal(0, 2, (2, 2000))
    writer.writeABF1(sweeps, str(tmp_path / "a.abf"), 20_000)
    reading, content = read_table(tmp_path / "a.abf"), (tmp_path / "a.abf").read_bytes()
    np.testing.assert_allclose(reading.data, sweeps, atol=0.01)
    assert reading.dt == 5e-5
    huge = struct.pack("<i", 2**31 - 1)
    second = b"ABF2" + bytes(72) + struct.pack("<IIq", 1, 0, 2**40) + bytes(2000)
    for damaged in (
        content[:100],
        content[:5000],
        second,
        *(content[:k] + huge + content[k + 4 :] for k in (10, 16, 48)),
    ):
        with pytest.raises(bm.InputError, match="truncated or damaged"):
            read(tmp_path, damaged)


def test_kea_has_the_published_open_periods(shared_data):
    records = bm.read(shared_data / "dwells/keA.scn", dead_time=40e-6)
    periods = np.concatenate([each.durations[each.levels == 1] for each in records])
    assert (len(periods), round(periods.mean() * 1e3, 6)) == (5544, 0.397569)


@pytest.mark.parametrize(
    ("dead_time", "periods", "expected"), [(50e-6, 2623, 10142.188622), (100e-6, 1673, 3883.632739)]
)
def test_ch82_has_the_published_likelihood(shared_data, dead_time, periods, expected):
    listing = json.loads((shared_data / "matrices/ch82.json").read_text())
    model = bm.ContinuousChain.aggregate(listing["Q_per_s"], np.array(listing["open"], int))
    (group,) = bm.read(shared_data / "dwells/CH82.scn", dead_time=dead_time).groups()
    assert (len(group), model.log_likelihood(group)) == (periods, pytest.approx(expected, abs=1e-6))


def test_real_dwt_and_abf_files(shared_data):
    assert len(bm.read(shared_data / "dwells/claire.dwt")) == 9068
    assert len(bm.read(shared_data / "dwells/example_multiple_segments.dwt")) == 2
    assert "miscounts" in read_table(shared_data / "dwells/example4.dwt").description
    pytest.importorskip("pyabf")
    reading = read_table(shared_data / "series/cluster.abf")
    assert (np.size(reading.data), reading.dt) == (11_695, 1e-4)
