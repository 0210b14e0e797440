"""However a table is saved, it gives the same data or is refused. It never gives other data."""

import datetime
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bimarkov as bm
from bimarkov.errors import InputError
from bimarkov.io import read_table

DATES = ("%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d %b %Y %H:%M:%S")
TITLES = ([], [], ["Export of run 12"], ["Probe A", ""], ["# made by a logger"], ["Site: Köln", "Rate: 10 kHz", ""])


def drawn_file(rng):
    """Some gaps, and a file that holds them as gaps, stamps or dates, in one of the ways in which people save those."""
    digits, scale = rng.choice([0, 1, 3, 6]), rng.choice([3, 3000, 100_000])
    gaps = [round(1 + rng.expovariate(1 / scale), digits) for _ in range(rng.choice([12, 40, 400]))]
    times, mark = np.cumsum([0, *gaps]) + rng.choice([0, 1.7e9]), rng.choice("..,")
    name = rng.choice(["Gap (s)", "time", "Date"])
    if name == "Date":
        start, form = datetime.datetime(2024, rng.randint(1, 12), rng.randint(1, 28)), rng.choice(DATES)
        gaps = np.ceil(gaps)
        cells = [(start + datetime.timedelta(seconds=time)).strftime(form) for time in np.cumsum([0, *gaps])]
    else:
        form = f"{rng.choice(['', '', ',' * (digits > 0 or mark == '.')])}.{digits}f"  # 1.250 alone is always 1.25
        marks = str.maketrans(".,", ",." if mark == "," else ".,")
        cells = [format(value, form).translate(marks) for value in (times if name == "time" else gaps)]
    if name != "Gap (s)" and rng.random() < 0.3:
        cells.reverse()
    delimiter, others, place = rng.choice([",", ";", "\t", "  "]), rng.choice([0, 1]), rng.choice([0, 1])
    rows = [[name, "host"]] * (rng.random() < 0.7) + [[cell, rng.choice(["db", "web a", "Zoë"])] for cell in cells]
    rows = [row[:: 1 - 2 * place] if others else row[:1] for row in rows]
    quoted = (delimiter[0] * (others or rng.random() < 0.5)) or "\0"
    lines = [delimiter.join(f'"{cell}"' if quoted in cell else cell for cell in row) for row in rows]
    lines.insert(rng.randint(2, len(lines)), rng.choice(["", "# restart"]))
    text = rng.choice(["\n", "\r\n"]).join(rng.choice(TITLES) + lines)
    return gaps, text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def test_no_form_is_misread(tmp_path):
    refused = 0
    for seed in range(60):
        gaps, content = drawn_file(random.Random(seed))
        (tmp_path / "a.csv").write_bytes(content)
        try:
            found = read_table(tmp_path / "a.csv", among=("times", "gaps")).data.gaps
        except InputError:
            refused += 1
        else:
            assert_allclose(found, gaps, rtol=0, atol=2e-5, err_msg=f"seed {seed}")
    assert refused < 12


def test_a_comma_after_the_seconds_is_never_dropped(tmp_path):
    def read(*tails, header="", **options):
        (tmp_path / "app.log").write_text(header + "".join(f"2024-05-01 09:00:0{tail}\n" for tail in tails))
        return bm.read(tmp_path / "app.log", **options).gaps

    assert_allclose(read("0,680 INFO served", "1,080 WARN slow", "3,500 INFO served"), [0.4, 2.42])
    doubtful = "0,200 OK", "1,404 Missing", "3,200 OK"
    with pytest.raises(InputError, match=r"line 1.*decimal comma"):
        read(*doubtful)
    assert_allclose(read(*doubtful, decimal=","), [1.204, 1.796])
    assert_allclose(read(*doubtful, decimal="."), [1, 2])
    assert_allclose(read(*doubtful, header="time,status\n", kind="times"), [1, 2])
