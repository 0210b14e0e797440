import gzip
import io

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from bimarkov.errors import InputError
from bimarkov.io import read, read_table

EVENTS = ("times", "gaps", "counts")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="a [1] é*.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


TABLE = "größe,gap\n7,0.5\n9,1250.25\n8,3\n"


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        *(TABLE.replace(",", delimiter) for delimiter in (";", "\t", "|", "   ", ", ")),
        *(TABLE.replace("\n", ending) for ending in ("\r\n", "\r", "\r\r\n", "\n\n", ",\n", "\n,\n", "\n# note\n")),
        *(TABLE.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        gzip.compress(TABLE.encode()),
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace("1250.25", '"1,250.25"'),
        TABLE.replace("gap", " Inter-Arrival Time (s)"),
        "Run of 3 May,\n,\nRate,1000\n" + TABLE,
        "Packet size   Gap (s)\n7   0.5\n9   1250.25\n8   3\n",
        "sep=,\n" + TABLE,
        "gap\n0,5\n1 250,25\n3,0\n",
        'gap  host\n0,5  db\n1250,25  "web a"\n3,0  db\n',
        TABLE.replace("gap\n", "gap\nmm,(s)\n").replace("mm", ""),
        "gap\n0,5\n1.250,25\n3",
        "A title\n\ngap\n  0.5\n\n1250.25\n3\n\n",
        "# size gap\n7 0.5\n9 1250.25\n8 3\n",
        ",gap\n0,0.5\n1,1250.25\n2,3\n",
        '"gap"\n"1" 0.5\n"2" 1250.25\n"3" 3\n',
    ],
)
def test_forms_of_one_table(saved, content):
    assert read(saved(content)).gaps.tolist() == [0.5, 1250.25, 3]


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TABLE.encode()))))
    assert read_table("-").description == "Read 3 gaps from standard input; column 'gap'."


@pytest.mark.parametrize(
    ("rows", "options", "gaps"),
    [
        (["time", 1, 2.5, 2.5], {}, [1.5, 0]),
        (["time", 9, 4, 1], {}, [3, 5]),
        (["time", 1, 2, 5, 4, 7, 9], {}, [1, 2, 1, 2, 2]),
        (["time", 9, 1, 7, 2, 8], {"sort": True}, [1, 5, 1, 1]),
        ([1, 2, 4, 5, 7, 8, 10], {}, [1, 2, 1, 2, 1, 2]),
        ([1700000000000000001, 1700000000000000004], {}, [3e-9]),
        (["1700000000.999999999", "1700000001.000000001", "1700000002"], {}, [2e-9, 0.999999999]),
        (["t", 1700000000000, 1700000000250], {}, [0.25]),
        (["time_ns", 1700000000000, 1700000000250], {}, [250e-9]),
        (["t", 1000, 1250], {"unit": "ms"}, [0.25]),
        (["2024-01-01T00:00:00Z", "2024-01-01T02:00:00.000000001+02:00"], {}, [1e-9]),
        (["2024-01-01 00:00:00 -0530", "2024-01-01 05:31 UTC"], {}, [60]),
        (["1600-02-28", "1600-03-01"], {}, [2 * 86400]),
        (["when", "2024-01-01 00:00:00,5", "2024-01-01 00:00:01,25"], {}, [0.75]),
        (["12/01/2024 23:59", "13/01/2024 00:01"], {}, [120]),
        (["1/12/24 11:59:00 PM", "1/13/24 12:01:00.5 AM"], {}, [120.5]),
        (["01/02/2024", "02/02/2024"], {"day_first": True}, [86400]),
        (["01.02.2024", "02.02.2024"], {}, [86400]),
        (["31-Jan-2024 10:00", "1 February 2024 10:00"], {}, [86400]),
        (["date,time", "2024-01-01,23:59:59", "2024-01-02,00:00:01"], {}, [2]),
        (["2024-01-01 23:59:59  a", "2024-01-02 00:00:01  b"], {}, [2]),
        (["10:00:00.5", "10:01:00"], {}, [59.5]),
        (["2024-03-31 01:59", "2024-03-31 03:01"], {"timezone": "Europe/Berlin"}, [120]),
        (
            ["2024-10-27 01:50", "2024-10-27 02:50", "2024-10-27 02:10", "2024-10-27 03:00"],
            {"timezone": "Europe/Berlin"},
            [3600, 1200, 3000],
        ),
    ],
)
def test_time_stamps(saved, rows, options, gaps):
    assert read(saved(lines(*rows)), **options).gaps.tolist() == gaps


@pytest.mark.parametrize(
    ("rows", "options", "values"),
    [
        ([-1, "NA", '""', "#N/A", 2, 0, ""], {}, [-1, nan, nan, nan, 2, 0]),
        (["NA", -1, 2, 0], {}, [nan, -1, 2, 0]),
        (["value", 1, "", 2], {"holes": "missing"}, [1, nan, 2]),
        (["value", 1, "", 2], {"holes": "skip"}, [1, 2]),
        (["a,b", "1,2", ",", "3,"], {"column": ["B", 0]}, [[2, 1], [nan, nan], [nan, 3]]),
        (["year,count", "2002,5", "2001,", "2000,7"], {}, [7, nan, 5]),
        (["year,count", "2000,5", "2001,6", "2003,7"], {"holes": "zero"}, [5, 6, 0, 7]),
        (
            ["time,pA", *(f"{i / 10},{i % 3}" for i in range(14) if i != 1)],
            {},
            [0, nan, *(i % 3 for i in range(2, 14))],
        ),
        (["x,y", *["5,"] * 400, "5,1"], {"column": "y", "kind": "series"}, [nan] * 400 + [1]),
        (["0,5", "1,25"], {"decimal": ",", "kind": "series"}, [0.5, 1.25]),
        (["0,5", "1,25"], {"decimal": ".", "column": 1, "kind": "series"}, [5, 25]),
        (["n,drug", "1,10 uM", "2,30 uM", "1,10 uM"], {"column": "n", "kind": "series"}, [1, 2, 1]),
        (["1,10 a", "2,30 b", "1,5 a"], {"column": 0, "kind": "series", "decimal": ","}, [1.1, 2.3, 1.5]),
        (["1.141.096,1", "-1.133.631,5", "1.141.096,2"], {}, [1141096.1, -1133631.5, 1141096.2]),
        (["value", "3.410", "468"], {"decimal": "."}, [3.41, 468]),
        (["value", "3.410", "468"], {"decimal": ","}, [3410, 468]),
        (["value", "1 263", "1 405", "12 000"], {}, [1263, 1405, 12000]),
        (["value", "1 263", "2 405", "3 100"], {}, [263, 405, 100]),  # R's row numbers
        (["0,05", "-1,25", "3,5"], {}, [0.05, -1.25, 3.5]),
        ([",0", "0,-1.5", "1,2", "2,1"], {}, [-1.5, 2, 1]),
        (["sun", "rain", "sun"], {}, ["sun", "rain", "sun"]),
        (["weather", "sun", "none"], {"header": True}, ["sun", "none"]),
    ],
)
def test_series(saved, rows, options, values):
    assert_array_equal(read(saved(lines(*rows)), **options), values)


def test_dwells_are_merged_and_labels_may_start_with_a_hash(saved):
    reading = read_table(saved("State,Dwell (ms)\n#a,1\nb,2\n# note\nb,3\n"), censored=True, unit="ms")
    assert (reading.data.levels.tolist(), reading.data.durations.tolist()) == (["#a", "b"], [0.001, 0.005])
    assert reading.data.censored
    assert "merged" in reading.description
    assert read(saved("1 0.5\n0 2.5\n"), "dwells").levels.tolist() == [1, 0]


def test_an_accent_is_one_label_however_it_is_stored(saved):
    assert read(saved("state\nferm\u00e9\nferme\u0301\n")).tolist() == ["ferm\u00e9"] * 2


def test_doubts_that_change_no_row_are_told(saved):
    assert "in days" in read_table(saved("time\n45362.25\n45362.75\n")).description
    assert "in days" in read_table(saved("time\n739000.25\n739000.75\n")).description
    assert "1 empty row passed over" in read_table(saved("gap\n1\n\n2\n")).description
    cyrillic = saved("state\nда\nнет\n".encode("cp1251"))
    assert "Windows-1252" in read_table(cyrillic).description
    assert read(cyrillic, encoding="cp1251").tolist() == ["да", "нет"]


def test_batch_sizes_follow_their_stamps(saved):
    arrivals = read(saved("time,n\n5,3\n2,2\n1,9\n"), size="n", tail=4, resolution=1)
    assert (arrivals.gaps.tolist(), arrivals.sizes.tolist(), arrivals.tail, arrivals.resolution) == (
        [1, 3],
        [2, 3],
        4,
        1,
    )


def test_counts_take_their_width_from_the_times(saved):
    counts = read_table(saved("time,count\n0.1,4\n0.2,\n0.3,0\n"), among=EVENTS).data
    assert counts.width == 0.1
    assert_array_equal(counts.counts, [4, nan, 0])


def test_groups_keep_their_order(saved):
    records = read(saved("who,time\nz,1\na,2\nz,4\na,9\n"), group="who")
    assert [record.gaps.tolist() for record in records] == [[3], [7]]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no data"),
        ("gap\n", {}, "no data"),
        (b"\x89PNG\0\0\xff\x81\x00", {}, "not a text table"),
        (gzip.compress(b"1\n" * 99)[:-9], {}, "damaged gzip"),
        ("gap\n1\n# note\n\n-2\n3\n", {}, "line 5: '-2'"),
        ("gap\nabc\n1\n2\n", {}, "line 2: 'abc' is not a number"),
        ("1.2x\n1\n2\n3\n", {"kind": "gaps"}, "line 1: '1.2x'"),
        (lines("gap", *[1.5] * 5000, "oops", 2), {}, "line 5002: 'oops'"),
        ('a,gap\n"x\ny",1\n\nz,NA\nw,2\nv,2\nu,3\n', {}, "line 5, column 'gap': 'NA'"),
        ("a,gap\n1,2.5\n3\n4,5.5\n6,7.5\n", {}, "line 3: '3' has 1 cell"),
        ("a,gap\n1,2.5\n3,4,5\n4,5.5\n6,7.5\n", {}, "line 3: '3,4,5' has 3 cell"),
        ('a,gap\nx,2.5\n"y,4\nz,5.5\nw,7.5\n', {}, "line 3: .* stray quote"),
        ("level,duration\na,1\nb,2\nTotal,3\n", {}, "line 4.*summary row"),
        ("gap,batch_size\n1,2\n1,0\n", {}, "line 3, column 'batch_size': '0'"),
        ("0.5\n0.1\n0.7\n", {}, "gaps or series.*--kind gaps"),
        ("1.5\n2.5\n4\n", {"among": EVENTS}, "times or gaps"),
        ("5\n1\n7\n", {"among": EVENTS}, "gaps or counts"),
        ("count\n5\n1\n", {"among": EVENTS}, "--width"),
        ("time\n5\n1\n7\n2\n9\n3\n", {}, "far from sorted.*--kind gaps"),
        (lines("who,time", *(f"{w},{t}" for w in "ab" for t in range(9))), {}, "line 11.*--group who"),
        (lines("neuron,isi", *(f"{w},0.{t}" for w in "ab" for t in range(9))), {}, "line 11.*--group neuron"),
        (lines("time,level", *(f"{t}.5,{t % 2}" for t in range(9))), {"kind": "dwells"}, "looks like times"),
        ("level,duration\na,1\nb,2\n", {"among": EVENTS}, "holds dwells"),
        ("01/02/2024\n02/02/2024\n", {}, "line 1.*--day-first"),
        ("13/02/2024\n02/14/2024\n", {}, "line 1.*not a date"),
        ("2024-02-28\n2024-02-30\n", {}, "line 2.*not a date"),
        ("2024-01-01 00:00Z\n2024-01-01 05:00\n", {}, "line 2.*no zone"),
        (lines(*(f"2024-10-27 0{t}" for t in ("1:00", "2:50", "2:10", "3:00"))), {}, "line 3.*--timezone"),
        ("2024-01-01\n2024-01-02\n", {"timezone": "Mars"}, "timezone is 'Mars'"),
        ("time\n2024-03-31 01:00 CET\n2024-03-31 04:00 CEST\n", {}, "line 2.*abbreviates its zone"),
        ("date\n20240131\n20240201\n", {}, "line 2.*without separators"),
        ("1.5\n1e999\n", {"kind": "dwells"}, "column of levels"),
        ("0,5\n1,25\n", {}, "decimal comma, or two columns"),
        ("gap\n1,250\n3,500\n", {}, "line 2.*thousands"),
        ("gap\n468\n3.410\n2.737\n", {}, "line 3.*thousands"),
        ("1,10 a\n2,30 b\n1,5 a\n", {}, "line 1.*decimal comma"),
        ("gap\n1,5\n2,5x\n7,5\n3,5\n2,25\n", {}, "line 3: '2,5x' is not a number"),
        ("gap\n1.5\n2,5\n", {}, "line 3: '2,5'"),
        ("value\n1\n\n2\n", {}, "line 3.*--holes missing"),
        ("value\n1\ninf\n", {}, "line 3: 'inf'"),
        ("time,count\n1,5\n2,6\n4,7\n", {"kind": "counts"}, "line 4.*--holes"),
        ('A title\n""\n-1\n2\n0\n', {}, "line 2.*--holes missing"),
        ("#DIV/0!\n-1\n2\n0\n", {}, "line 1: '#DIV/0!' is not a number"),
        ("about 0.5\n-1\n2\n0\n", {}, "line 1: 'about 0.5' is not a number"),
        ("level,dwell\nopen\0,1\nshut,2\n", {}, "line 2 has a NUL"),
        ("weather\nsun\nrain\n", {}, "--header"),
        ("a,b\n1.5,2\n0.5,3\n", {}, "'a' or 'b'"),
        (TABLE, {"column": "nope"}, "no column 'nope'"),
        (TABLE, {"kind": "gaps", "width": 1}, "width is for counts"),
        (TABLE, {"kind": "gap"}, "kind is 'gap'"),
        (TABLE, {"encoding": "nonsense"}, "encoding"),
        (" ".join(["1"] * 5000), {}, "limit is 4,096"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals_name_the_place_and_the_remedy(saved, content, options, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content), **options)


def test_a_path_is_not_a_pattern(saved):
    with pytest.raises(InputError, match="Cannot read"):
        read(saved(TABLE, "a.csv").with_name("*.csv"))


def test_unpacking_stops_at_the_limit(saved, monkeypatch):
    monkeypatch.setattr("bimarkov.io.content.MOST_BYTES", 1000)
    with pytest.raises(InputError, match="holds more than"):
        read(saved(gzip.compress(b"1\n" * 1000)))


def test_damaged_files_raise_only_input_errors(saved):
    rng = np.random.default_rng(0)
    sources = [
        TABLE,
        "time\n2024-01-01 10:00Z\n2024-01-02 10:00Z\n",
        "level duration\na 1\nb 2\n",
        "t,count\n1,2\n2,3\n",
    ]
    refused = 0
    for trial in range(60):
        text = list(sources[trial % 4])
        for at in rng.integers(len(text), size=3):
            text[at] = rng.choice([*',;"#\n\t -.e', ""])
        try:
            read(saved("".join(text)))
        except InputError:
            refused += 1
    assert 0 < refused < 60


def test_real_files(shared_data):
    path = shared_data / "events/bellcore-gaps.txt.gz"
    assert_array_equal(read(path).gaps, np.loadtxt(path))
    path = shared_data / "events/ridgecrest.csv"
    stamps = np.loadtxt(path, "datetime64[us]", delimiter=",", skiprows=1, usecols=3)
    assert_allclose(read(path).gaps, np.diff(stamps).astype(float) / 1e6, rtol=1e-15)
    assert len(read(shared_data / "events/cockroach-spikes.csv")) == 3
    sizes = {
        "events/bellcore-1000.csv": 1000,
        "series/earthquakes.csv": 107,
        "series/fetal_lamb.csv": 240,
        "series/meyer-heavy.txt": 196_608,
    }
    assert {name: len(read(shared_data / name)) for name in sizes} == sizes


@pytest.mark.parametrize(("header", "among"), [("created,status", EVENTS), ("timestamp,status", ("times", "series"))])
def test_other_numbers_do_not_stand_in_for_dates_in_an_unknown_form(saved, header, among):
    path = saved(lines(header, *(f"13/May/2024:09:00:0{k},200" for k in range(9))))
    with pytest.raises(InputError, match=r"line 2.*its form is not known"):
        read_table(path, among=among)
    assert len(read(path, "gaps", "status")) == 9


def test_dates_as_kibana_writes_them(saved):
    path = saved(lines("@timestamp,took", '"May 13, 2024 @ 09:00:02.250",7', '"May 13, 2024 @ 09:00:00.000",5'))
    assert read(path).gaps.tolist() == [2.25]


def test_na_among_codes_is_not_guessed(saved):
    with pytest.raises(InputError, match=r"line 3.*may be a code"):
        read(path := saved(lines("state", "EU", "NA", "AS")))
    assert read(path, holes="missing").tolist() == ["EU", "", "AS"]
    assert read(saved(lines("state", "EU", "'NA", "NaN"))).tolist() == ["EU", "NA", ""]
    assert "NA taken as missing" in read_table(saved(lines("state", "idle", "NA", "busy"))).description


def test_the_notes_of_an_atf_file_are_passed_over(saved):
    top = ["ATF\t1.0", "2\t2", '"Comment="', '"Signals="\t"IN 0"', '"Time (s)"\t"Trace #1 (pA)"']
    reading = read_table(saved(lines(*top, "0\t-4", "0.5\t0.1", "1\t-3")))
    assert (reading.data.tolist(), reading.dt) == ([-4, 0.1, -3], 0.5)


def test_a_sampled_metric_is_not_taken_for_events(saved):
    path = saved(lines("Time,requests", *(f"2024-05-13 09:0{k}:00,{7 * k % 5}" for k in range(6))))
    with pytest.raises(InputError, match="evenly spaced"):
        read_table(path, among=EVENTS)
    assert read(path, "counts").width == 60
    assert read(path, "times").gaps.tolist() == [60] * 5


def test_a_log_of_requests_is_not_taken_for_dwells(saved):
    def table(stamps):
        return saved(lines("time,method,duration_ms", *map("{},{},{}".format, stamps, "aabba", (9, 1, 30, 2, 8))))

    with pytest.raises(InputError, match="look like events"):
        read(table([0, 1, 20, 21, 50]))
    assert len(read_table(table([0, 1, 20, 21, 50]), among=EVENTS).data) == 4
    assert read(table([0, 0.009, 0.01, 0.04, 0.042])).durations.tolist() == [10, 32, 8]
    assert len(read(saved(lines("time,state,duration", "0,a,9", "1,b,1", "20,a,30")))) == 3


def test_minutes_and_seconds_as_a_spreadsheet_leaves_them_are_refused(saved):
    with pytest.raises(InputError, match="its form is not known"):
        read(saved(lines("time,sequence", *(f"58:0{k}.5,{100 + k}" for k in range(9)))))
