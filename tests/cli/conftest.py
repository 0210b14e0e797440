import csv
import io
import json
import shlex
import shutil
from typing import NamedTuple

import numpy as np
import pytest

from bimarkov.cli import main
from bimarkov.io import save, write
from specimens import SAVABLE


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def columns(self):
        assert self.status == 0, self.err
        return {name: _parsed(cells) for name, *cells in zip(*csv.reader(io.StringIO(self.out)), strict=True)}


def _parsed(cells):
    try:
        return np.array(cells, dtype=float)
    except ValueError:
        return np.array(cells)


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for family, model in SAVABLE.items():
        save(model, folder / f"{family}.json")
    write(SAVABLE["mmpp"].simulate(1000, rng=1), folder / "gaps.csv")
    return folder


@pytest.fixture
def run(samples, capsys, tmp_path, monkeypatch):
    """Runs a command line in a folder with each specimen as FAMILY.json, and some of the MMPP's gaps as gaps.csv."""
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "work"))

    def run(line):
        status = main(shlex.split(line))
        out, err = capsys.readouterr()
        return Run(status, out, "".join(each for each in err.splitlines(True) if not each.startswith("Compiling")))

    return run
