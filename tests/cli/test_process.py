"""What only a real process shows."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bimarkov.io import load

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "bimarkov"]


@pytest.fixture(autouse=True)
def _this_checkout(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "src"), prepend=os.pathsep)


@pytest.mark.parametrize("arguments", [["show"], ["simulate", "-n", "100000"]])
def test_a_closed_pipe_ends_quietly(samples, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *arguments, samples / "mmpp.json"], stdout=writer, stderr=-1, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_only_the_first_run_compiles_and_says_so(samples, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    command = [*COMMAND, "simulate", samples / "mmpp.json", "--seed", "1"]
    first, second = (subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(2))
    assert re.fullmatch("Compiling for this machine.*\n", first.stderr)
    assert (second.stderr, second.stdout) == ("", first.stdout)


def test_a_fit_imports_nothing_heavy(samples):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "fit", samples / "gaps.csv"]
    imported = set(
        re.findall(r"\| +(\S+)\n", subprocess.run(command, capture_output=True, text=True, check=True).stderr)
    )
    assert "numba" in imported
    assert not imported & {"matplotlib", "pandas", "rich", "scipy.optimize", "scipy.stats"}


def test_the_demo_recovers_its_truth(tmp_path, capfd):
    demo = runpy.run_path(str(ROOT / "examples/demo.py"))
    demo["main"](tmp_path)
    np.testing.assert_allclose(load(tmp_path / "fitted.json").rates, demo["TRUTH"].rates, rtol=0.05)
    assert "fitted rate" in capfd.readouterr().out
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
