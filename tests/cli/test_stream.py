import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import bimarkov as bm
from bimarkov.cli.stream import source
from families import assert_close
from streams import GUESSES, MODELS, assert_same_model, assert_same_state, fed, record

HIDDEN = GUESSES["hidden-gaussian"]


def write(lines, name="data.txt"):
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def lines_of(result):
    assert result.status == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


def text_of(data):
    if isinstance(data, bm.Dwells):
        return ["duration,level", *map("{},{}".format, data.durations.tolist(), data.levels.tolist())]
    if isinstance(data, bm.Arrivals):
        return (
            ["gap", *data.gaps.tolist()]
            if data.sizes is None
            else ["gap\tbatch", *map("{}\t{}".format, data.gaps.tolist(), data.sizes)]
        )
    return [" ".join(map(str, row)) for row in data.reshape(len(data), -1).tolist()]


@pytest.mark.parametrize("name", MODELS)
def test_the_lines_are_the_librarys_however_the_input_is_cut(run, name, monkeypatch):
    GUESSES[name].save("start.json")
    write(text_of(data := record(name)))
    lines = lines_of(run("stream start.json data.txt --horizon 2 -o end.json"))
    online = bm.OnlineEM(GUESSES[name])
    trace = online.trace(data)
    assert_close([line["state"] for line in lines], trace.states)
    assert_close([line["log_likelihood"] for line in lines], trace.log_likelihood)
    assert_close(lines[-1]["prediction"], online.predict(2))
    assert_same_model(bm.load("end.json"), online.model)
    monkeypatch.setattr(source, "BLOCK", 97)
    sparse = lines_of(run("stream start.json data.txt --horizon 2 --every 8"))
    assert [line["observations"] for line in sparse] == list(range(8, 301, 8))
    assert_close([line["prediction"] for line in sparse], [line["prediction"] for line in lines[7::8]])


@pytest.mark.parametrize(
    "damage", [{"offset": -1}, {"lines": "x"}, {"columns": [7]}, {"blanks": 10**12}, {"last_stamp": "soon"}], ids=str
)
def test_a_checkpoint_with_a_damaged_place_is_refused(run, damage):
    line = "stream mmpp.json gaps.csv --fixed --every 500 --checkpoint c.json"
    assert run(line).status == 0
    saved = json.loads(Path("c.json").read_text())
    (saved["source"] if damage.keys() <= saved["source"].keys() else saved["source"]["layout"]).update(damage)
    Path("c.json").write_text(json.dumps(saved))
    assert "the checkpoint is damaged" in run(line).err


def test_only_plain_spellings_are_missing_labels(run):
    (model := bm.DiscreteChain([[0.9, 0.1], [0.2, 0.8]], labels=["none", "some"])).save("start.json")
    Path("data.txt").write_text("state\nsome\nnone\nNA\nsome\n")
    states = [line["state"] for line in lines_of(run("stream start.json data.txt --fixed"))]
    assert_close(states, model.filter(["some", "none", None, "some"]))


def test_csv_from_a_fixed_model(run):
    columns = run("stream mmpp.json gaps.csv --fixed --csv --parameters").columns
    assert_close(columns["p_1"], bm.load("mmpp.json").filter(bm.read("gaps.csv"))[:, 1])
    assert set(columns["rates_1"]) == {20}
    assert {"next_p_0", "Q_0_1", "log_likelihood"} < columns.keys()


def test_a_malformed_line_is_a_missing_sample(run):
    GUESSES["hidden-poisson"].save("start.json")
    Path("data.txt").write_bytes(
        b"\xef\xbb\xbf# note\r\ncount\r\n1\r\noops\r\n\r\nNA\n2.5\n1,2\n\xff\ninf\n" + b"9" * 5_000_000 + b"\n4"
    )
    result = run("stream start.json data.txt --fixed")
    assert_close([line["state"] for line in lines_of(result)], GUESSES["hidden-poisson"].filter([1, *[np.nan] * 8, 4]))
    assert "Skipped line 4: 'oops' is not a finite number." in result.err
    assert "Skipped line 7: Sample is 2.5, which is not a count." in result.err
    assert "10 observations; 6 lines skipped." in result.err


def test_a_fault_among_very_few_rows(run):
    HIDDEN.save("start.json")
    write(["Run 3 of 2024", "time;power;site", "0;1,5;a", "1;2,25;b", "2;oops;c"])
    lines = lines_of(run("stream start.json data.txt --fixed"))
    assert_close([line["state"] for line in lines], HIDDEN.filter([1.5, 2.25, np.nan]))


def test_a_spreadsheets_export(run):
    HIDDEN.save("start.json")
    write(["sep=;", "time;power;", "0;−1.5;", '1;"2";'])
    assert_close(lines_of(run("stream start.json data.txt --fixed"))[-1]["state"], HIDDEN.filter([-1.5, 2])[-1])
    write(["1\r2\r3"])
    assert "carriage return" in run("stream start.json data.txt").err


def test_stamps_keep_their_digits_and_disorder_is_skipped(run):
    write(["time", "1700000000.000000001", "1700000000.250000002", "1600000000", "2023-11-14T23:13:21.000000002+01:00"])
    result = run("stream mmpp.json data.txt --fixed")
    expected = bm.load("mmpp.json").log_likelihood(bm.Arrivals([0.250000001, 0.75]))
    assert_close(lines_of(result)[-1]["log_likelihood"], expected, rtol=1e-12)
    assert "line 4: '1600000000' is earlier" in result.err


def test_starting_from_a_family(run):
    write(["time,power", *map("{},{}".format, range(3000), (y := record("hidden-gaussian", 3000)).tolist())])
    lines = lines_of(run("stream hidden data.txt --levels 2 --phases 1 --start-after 500 -o end.json"))
    assert len(lines) == 3000
    assert_same_model(bm.load("end.json"), fed(bm.OnlineEM("hidden", levels=2, phases=1, start_after=500), y).model)
    assert len(lines_of(run("stream mmpp gaps.csv"))) == 1000  # which is too few to wait for


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("mmpp.json data.txt", "--kind"),
        ("mmpp.json gaps.csv --column speed", "no column 'speed'"),
        ("mmpp.json gaps.csv --phases 3", "go with a family"),
        ("mmpp.json gaps.csv --forgetting 2", "forgetting is 2"),
        ("mmpp.json gaps.csv --horizon=-1", "horizon"),
        ("mmpp.json absent.txt", "Cannot read"),
        ("mmpp.json gaps.csv --checkpoint map.json", "not a checkpoint"),
        ("mmpp.json gaps.csv --checkpoint c.json --forgetting 0.99", "other options"),
        ("mmpp.json data.txt --checkpoint c.json", "does not begin with"),
    ],
)
def test_refusals(run, line, message):
    write([1, 2, 3])
    run("stream mmpp.json gaps.csv --checkpoint c.json")
    result = run(f"stream {line}")
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.fixture
def spawn(run):  # noqa: ARG001
    """Starts the command on a hidden chain, in a process of its own."""
    HIDDEN.save("start.json")
    processes = []

    def spawn(line):
        command = [sys.executable, "-m", "bimarkov", "stream", "start.json", "--checkpoint", "c.json", *line.split()]
        environment = os.environ | {"PYTHONPATH": str(Path(bm.__file__).parents[1])}
        processes.append(subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1, text=True, env=environment))
        return processes[-1]

    yield spawn
    for process in processes:
        with process:
            process.kill()


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_killed_while_following_and_resumed(run, spawn):
    y = record("hidden-gaussian", 3000)
    whole = "".join(f"{sample}\n" for sample in y.tolist())
    Path("data.txt").write_text(whole[:20_005])  # which ends within a line
    process = spawn("data.txt --follow --every 1500 --checkpoint-every 0")
    while not Path("c.json").exists() and process.poll() is None:
        time.sleep(0.01)
    with Path("data.txt").open("a") as file:
        file.write(whole[20_005:40_000])
    assert json.loads(process.stdout.readline())["observations"] == 1500
    process.kill()
    process.wait()
    Path("data.txt").write_text(whole)
    assert lines_of(run("stream start.json data.txt --checkpoint c.json"))[0]["observations"] > 1000
    assert_same_state(bm.resume("c.json"), fed(bm.OnlineEM(HIDDEN), y))


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
@pytest.mark.parametrize("ending", ["SIGTERM", "closed pipe"])
def test_lines_come_at_once_and_the_end_is_clean(spawn, ending):
    process = spawn("-")
    for count in (1, 2):
        print(0.5, file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["observations"] == count
    if ending == "SIGTERM":
        process.send_signal(signal.SIGTERM)
    else:
        process.stdout.close()
        print(0.5, file=process.stdin, flush=True)
    assert process.wait() == 0
    assert process.stderr.read().endswith("0 lines skipped.\n")
    assert bm.resume("c.json").observations == 2 + (ending != "SIGTERM")


SAMPLES = [round(0.37 * k % 2.9 - 1, 2) for k in range(1, 41)]
SAVED = {
    "a title": ["Run 3 of 2024", "", "power", *SAMPLES],
    "a text column": ["site,power,note", *(f'north,{y},"dry, cold"' for y in SAMPLES)],
    "no header": [f"north {y}" for y in SAMPLES],
    "decimal commas": ["power", *(str(y).replace(".", ",") for y in SAMPLES), "", ""],
    "a German sheet": [
        "Messung;;",
        "Datum;Wert;Ort",
        *(f"01.02.2024 10:{k:02};{str(y).replace('.', ',')};Ulm" for k, y in enumerate(SAMPLES)),
        "Total;12,5;",
        ";;",
    ],
    "row numbers": [",power", *(f"{k},{y}" for k, y in enumerate(SAMPLES))],
    "units": ["time|power", "s|dBm", *(f"{k}|{y}" for k, y in enumerate(SAMPLES))],
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it(run, name, monkeypatch):
    HIDDEN.save("start.json")
    write(SAVED[name])
    for block in (2**21, 23):
        monkeypatch.setattr(source, "BLOCK", block)
        lines = lines_of(run("stream start.json data.txt --fixed"))
        assert_close([line["state"] for line in lines], HIDDEN.filter(SAMPLES))


@pytest.mark.parametrize(
    "lines",
    [
        ["date,time,host", "2024-03-30,23:59:59.5,a", "2024-03-31,00:00:00.25,b", "2024-03-31,00:00:01,a"],
        ["timestamp", 1700000000000, 1700000000750, 1700000001500],
    ],
)
def test_stamps_are_in_seconds(run, lines):
    write(lines)
    expected = bm.load("mmpp.json").log_likelihood(bm.Arrivals([0.75, 0.75]))
    assert_close(lines_of(run("stream mmpp.json data.txt --fixed"))[-1]["log_likelihood"], expected)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["time", *(f"01/02/2024 10:{k:02}" for k in range(20))], "line 2: '01/02/2024 10:00' is neither"),
        (["gap", -1.5, -2.5], "line 2: '-1.5' has a negative time"),
        (["gap", "1,250", "2,375"], "--decimal"),
        (["gap a,gap b", "1.5,2.5", "2.5,1.5"], "which column"),
    ],
)
def test_a_file_that_cannot_be_read_gets_one_error(run, lines, message):
    write(lines)
    result = run("stream mmpp.json data.txt --fixed")
    assert (result.status, result.out, "Skipped" in result.err) == (2, "", False)
    assert message in result.err


def test_other_numbers_do_not_stand_in_for_stamps_in_an_unknown_form(run):
    write(["timestamp,status", *(f"13/May/2024:09:00:{k:02},200" for k in range(30))])
    result = run("stream mmpp.json data.txt")
    assert result.status == 2
    assert "neither a number nor a date" in result.err
