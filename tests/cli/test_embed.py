"""bimarkov embed."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import logm

from bimarkov.cli import main

Q = logm([[0.9, 0.1], [0.25, 0.75]])


def run(tmp_path, capsys, text, *flags):
    (tmp_path / "p.csv").write_text(text)
    status = main(["embed", str(tmp_path / "p.csv"), *flags])
    return status, *capsys.readouterr()


@pytest.mark.parametrize(
    "text",
    [
        "0.9,0.1\n0.25,0.75\n",
        "up,down\n0.9,0.1\n0.25,0.75\n\n",
        ",up,down\nup,0.9,0.1\ndown,0.25,0.75\n",
        "from;down;up\nup;0,1;0,9\ndown;0,75;0,25\n",
        ",1,2\n1,0.9,0.1\n2,0.25,0.75\n",
        "up 0.9000 0.1000\ndown 0.2500 0.7500\n",
        "from,up,down,\nup,0.9,0.1,\ndown,0.25,0.75,\n",
        "90%,10%\n25%,75%\n",
        "from;0-10%;>10%\n0-10%;90,00 %;10,00 %\n>10%;25,00 %;75,00 %\n",
        'from,a,b\na,"90%","10%"\nb,"25%","75%"\n',
        ",5%,10%\n5%,0.9,0.1\n10%,0.25,0.75\n",
        "a,b\n180,20\n10,30\n",
    ],
)
def test_the_ways_to_write_a_matrix(tmp_path, capsys, text):
    found = json.loads(run(tmp_path, capsys, text, "--json", "--dt", "2")[1])
    assert_allclose(found.get("nearest", found.get("generator")), Q / 2, rtol=1e-5)


def test_percentages_and_their_digits(tmp_path, capsys):
    found = json.loads(run(tmp_path, capsys, "90.50,9.50\n25.00,75.00\n", "--json")[1])
    assert found["rounding"] == pytest.approx(5e-5)
    assert_allclose(found["generators"], [logm(np.array([[0.905, 0.095], [0.25, 0.75]]))])


def test_the_verdict_comes_first(tmp_path, capsys):
    status, out, _ = run(tmp_path, capsys, "0.9,0.1,0\n0.1,0.8,0.1\n0,0.1,0.9\n")
    assert (status, out[:22]) == (0, "There is no generator:")
    assert "The nearest generator" in out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n90,10\n25,75\n", "--kind counts"),
        ("0.9,0.1\n0.25,-0.75\n", "line 2"),
        ("0.9,0.1,0,0\n0.25,0.75,0,0\n", "2 rows of 4 cells"),
        ("up,down\nhigh,low\nsome,few\n", "are not numbers"),
        ("90%,5%\n25%,75%\n", "sums to 0.95"),
    ],
)
def test_bad_files(tmp_path, capsys, text, message):
    status, _, err = run(tmp_path, capsys, text)
    assert status == 2
    assert message in err
