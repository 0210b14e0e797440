"""Oversized input and failing writes, in processes whose memory, time and file sizes are capped."""

import json
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from bimarkov.io import content, json_files, to_document
from specimens import SPECIMENS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")

# The caps count from after the imports, whose cost varies from machine to machine.
PRELUDE = """
import os, re, resource, signal, sys, time
import duckdb, numpy, bimarkov as bm
from bimarkov.cli import main
def cap(what, value): resource.setrlimit(what, (value, value))
cap(resource.RLIMIT_CPU, int(time.process_time()) + 10)
"""
CAP_MEMORY = """
status = open("/proc/self/status").read()
cap(resource.RLIMIT_DATA, 1024 * int(re.search(r"VmData:\\s*(\\d+)", status)[1]) + 2**27)
"""


@pytest.fixture
def python(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2] / "src"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    return lambda code: subprocess.run(
        [sys.executable, "-c", PRELUDE + code], capture_output=True, text=True, check=False
    )


def test_what_is_past_a_limit_is_refused_at_once(python):
    for name, limit in (("huge.csv", content.MOST_BYTES), ("huge.json", json_files.MOST_BYTES)):
        with Path(name).open("wb") as file:
            file.truncate(limit + 1)
    with Path("huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.write("huge.npy")
    Path("lists.json").write_text('{"H": [' + "[]," * json_files.MOST_LISTS + "[]]}")
    chain = to_document(SPECIMENS["discrete"])
    Path("states.json").write_text(json.dumps(chain | {"H": np.eye(300).tolist()}))
    Path("phases.json").write_text(json.dumps(chain | {"phases": [10**9, 1]}))
    messages = {
        "fit huge.csv": "2 GiB",
        "fit huge.npy": "2 GiB",
        "fit huge.npz": "2 GiB",
        "show huge.json": "128 MiB",
        "show lists.json": "4,194,304 rows",
        "show states.json": "limit is 256",
        "show phases.json": "phases",
    }
    done = python(f"{CAP_MEMORY}for line in {list(messages)}: print(main(line.split()))")
    assert done.stdout.split() == ["2"] * len(messages), done.stderr
    for message, said in zip(messages.values(), done.stderr.splitlines(), strict=True):
        assert message in said


def test_a_full_disk_or_a_kill_leaves_the_old_file_whole(python):
    Path("old").write_text("old")
    Path("gaps.csv").write_text("gap\n" + "1.5\n" * 1000)
    done = python("""
cap(resource.RLIMIT_FSIZE, 100)
model = bm.MMPP([[-1, 1], [1, -1]], [1, 2])
for job in (lambda: model.save("old"), lambda: bm.io.write(numpy.ones(1000), "old"), lambda: bm.read("gaps.csv")):
    try: job()
    except (bm.InputError, OSError) as error: print(error, flush=True)
print(*sorted(os.listdir()), flush=True)
cap(resource.RLIMIT_CORE, 0)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # now the write that fills the disk kills the process
model.save("old")
""")
    saving, writing, reading, left = done.stdout.splitlines()
    assert saving.startswith("Cannot write old: File too large")
    assert all("no room" in said and "TMPDIR" in said for said in (writing, reading))
    assert (left, done.returncode, Path("old").read_text()) == ("gaps.csv old", -signal.SIGXFSZ, "old")
