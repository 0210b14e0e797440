import csv
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_equal

from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import as_records
from bimarkov.errors import InputError
from bimarkov.io import read, replacing, write, write_columns

LABELS = [
    "=1+1",
    "007",
    "NA",
    "",
    " a ",
    "'q",
    'x,"y"\nz',
    "#1",
    "fermé",
    "ferme\u0301",
    "TRUE",
    "Mar-1",
    "total",
    "a;b",
]
FLOATS = np.random.default_rng(0).normal(size=500) * np.logspace(-300, 300, 500)


@pytest.mark.parametrize(
    "data",
    [
        Arrivals(np.abs(FLOATS)),
        Arrivals([1, 2, 3]),
        Arrivals([1.5, 0], [2, 1], tail=0.25, resolution=0.5),
        Arrivals([], tail=2),
        [Arrivals([1.5], tail=1), Arrivals([2, 1], resolution=0)],
        [Arrivals([1]), Arrivals([2])],
        [Arrivals([1, 2])],
        Dwells([0, 1, 2, 3], [1, 2, 3, 4], censored=True),
        Dwells([*filter(None, LABELS)], np.ones(len(LABELS) - 1)),
        Dwells(["open", "total"], [1, 1]),
        [Dwells(["a", "b"], [1, 2]), Dwells(["b"], [3], censored=True)],
        Counts([0, 1, 2, 3], 0.1),
        [Counts([np.nan, 2, np.nan], 1), Counts([5], 2)],
        FLOATS,
        np.array([np.nan, 1, 2, np.nan]),
        np.array(LABELS),
        np.array(["x y", "a;b", "x y", "c|d"]),
        np.array([[0.0], [1.0], [2.0]]),
        [np.array([[0, np.nan], [1, 2]]), np.array([[np.nan, np.nan]])],
    ],
    ids=lambda data: type(data).__name__,
)
def test_what_is_written_is_read_back(tmp_path, data):
    write(data, tmp_path / "data.csv.gz")
    (before, several_before), (after, several_after) = as_records(data), as_records(read(tmp_path / "data.csv.gz"))
    assert several_after == several_before
    assert_equal([vars(record) for record in after], [vars(record) for record in before])


def test_text_stays_text_in_a_spreadsheet(capsys):
    write_columns({"=x": ["=1+1", "007", "open"], "n": [-1, 2, 3], "p": [0.1, np.nan, -np.inf]}, "-")
    rows = list(csv.reader(capsys.readouterr().out.splitlines()))
    assert rows == [["'=x", "n", "p"], ["'=1+1", "-1", "0.1"], ["'007", "2", "NaN"], ["open", "3", "-inf"]]


def test_a_failure_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "old"
    path.write_text("old")

    def fill_the_disk():
        with replacing(path) as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        fill_the_disk()
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_links_and_permissions_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o640)
    link.symlink_to(target)
    with replacing(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o640)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_text)
        write(Arrivals([1.5]), pipe)
    assert (received.result(), pipe.is_fifo()) == ("gap\n1.5\n", True)


def test_standard_output_by_its_device_name(capfd):
    write(Arrivals([1.5]), "/dev/stdout")
    assert capfd.readouterr().out == "gap\n1.5\n"


@pytest.mark.parametrize(("name", "message"), [("absent/a.csv", "no folder"), (".", "is a folder")])
def test_unusable_targets(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write(Arrivals([1]), tmp_path / name)
