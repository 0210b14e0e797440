import json
import os
import re
import shutil
import subprocess
from html import escape, unescape
from html.parser import HTMLParser

import numpy as np
import pytest

import bimarkov as bm
from bimarkov.cli import main
from bimarkov.report.diagram import diagram
from families import generator
from situations import SITUATIONS

pytestmark = pytest.mark.filterwarnings("ignore::bimarkov.ConvergenceWarning")

HOSTILE = "<script>alert(1)<x> & \"'"
MMPP = SITUATIONS["mmpp"].truth
CHROMIUM = shutil.which("chromium")
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)
MEASURE = """<script>onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")]
  .map(({contentDocument: page, width}) => ({
    width: +width,
    needed: page.documentElement.scrollWidth,
    verdictTop: page.querySelector(".verdict").getBoundingClientRect().top,
    drawings: [...page.querySelectorAll("svg")].map(svg => svg.getBoundingClientRect().width),
    cutOff: [...page.querySelectorAll("svg text")].filter(text => {
      const inner = text.getBoundingClientRect(), outer = text.ownerSVGElement.getBoundingClientRect();
      return inner.left < outer.left - 2 || inner.right > outer.right + 2;
    }).map(text => text.textContent),
    foreign: page.querySelectorAll("script, x").length,
    text: page.body.innerText,
  })))</script>"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data + "\n"


@pytest.fixture
def report(tmp_path):
    def report(fit, **options):
        fit.report(tmp_path / "fit.html", **options)
        page = Page(tmp_path / "fit.html")
        assert not [value for name, value in page.attributes if name in ("href", "src") or re.search("nan|inf", value)]
        assert (tmp_path / "fit.html").stat().st_size < 3e6
        return page

    return report


@pytest.mark.parametrize("name", SITUATIONS)
def test_every_family_gets_a_whole_page(name, report):
    truth, _, draw = SITUATIONS[name]
    page = report(bm.fit(draw(truth, 700, 0), truth, max_iter=10))
    order = ["Parameters", "States", "Residuals of", "Autocorrelation of", "ispersion", "The decoded", "How the data"]
    assert re.search(".*".join(["The model", *order]), page.text, re.DOTALL)


def test_the_verdicts():
    def headline(data, start, **options):
        return bm.fit(data, start, **options).summary().splitlines()[2]

    data, poisson = MMPP.simulate(3000, rng=0), bm.MMPP([[0]], [1])
    assert headline(data, MMPP).startswith("The model fits:")
    assert headline(data, poisson) == "The model does not fit."
    assert headline(data, MMPP, max_iter=1).startswith("The fit did not converge.")
    assert headline(bm.Arrivals(data.gaps[:3]), poisson).startswith("There are too few")
    nearly = bm.Arrivals(np.random.default_rng(0).gamma(1.04, size=200_000))
    assert headline(nearly, poisson) == "The model fits closely, but not exactly."


def test_the_summary_shows_the_estimates_and_what_has_none():
    fit = bm.fit(MMPP.simulate(3000, rng=0), MMPP)
    row = next(line.split() for line in fit.summary().splitlines() if "rates[1]" in line)
    _, *wanted, _ = fit.estimate("rates[1]")
    assert [float(row[k]) for k in (1, 2, 3, 5)] == pytest.approx(wanted, rel=0.005)
    assert f"AIC {fit.aic:,.2f}" in repr(fit.summary())
    assert f"<td>{row[1]}</td>" in fit._repr_html_()
    assert "not identified" in bm.fit(fit.records, SITUATIONS["map"].truth).summary()


def test_digits_follow_the_error():
    y = 1e9 + np.random.default_rng(0).normal(size=400)
    assert f"{y.mean():,.2f}"[:-1] in bm.fit(y, "hidden", levels=1, phases=1).summary()


def test_each_condition_is_judged_against_its_own_model(report):
    def source(rate, load):
        return bm.MMPP(MMPP.Q, [1, rate * load])

    records, family = [source(10, load).simulate(1500, rng=load) for load in (1, 8)], bm.Parametric(source, {"rate": 5})
    text = report(bm.fit(records, family, conditions=[{"load": 1}, {"load": 8}])).text
    assert "The model fits" in text
    assert "Data against model at load=8" in text
    assert "does not fit" in bm.fit(records, family, conditions=[{"load": 8}, {"load": 1}]).summary()


def test_the_sizes_that_were_tried_are_listed(report):
    fit = bm.fit(MMPP.simulate(1000, rng=0), "mmpp", phases=range(1, 4))
    assert re.search(rf"\n +2 +4 .* {fit.bic:,.2f} +chosen\n", fit.summary())
    assert f"{fit.orders[0].bic:,.2f}" in report(fit).text


def test_a_long_record_makes_a_small_page(report, tmp_path):
    page = report(bm.fit(MMPP.simulate(10**6, rng=0), MMPP))
    assert "The model fits" in page.text
    assert "of the 1,000,000 observations" in page.text
    assert (tmp_path / "fit.html").stat().st_size < 1e5


def test_a_large_model_with_long_labels_makes_a_page_within_the_limit(report):
    labels = [f"{k}{'<' * 300}" for k in range(40)]
    chain = bm.DiscreteChain(np.full((40, 40), 1 / 40), labels=labels)
    page = report(bm.fit(chain.simulate(1000, rng=0), chain, max_iter=0), title="t" * 10**7, notes=["n" * 10**5] * 1000)
    assert "10 of 40 states" in page.text


ONE_WAY = bm.HiddenChain(bm.DiscreteChain([[0.99, 0.01], [0, 1]], initial=[1, 0]), bm.Gaussian([0, 3], 1))
DYING = bm.MMPP(generator([[0, 0.01], [0, 0]]), [5, 0], initial=[1, 0])


@pytest.mark.parametrize(
    ("data", "start"),
    [
        (bm.Arrivals([1.0]), bm.MMPP([[0]], [1])),
        (bm.Arrivals(np.ones(100)), bm.MMPP([[0]], [1])),
        (bm.Arrivals(MMPP.simulate(200, rng=0).gaps * 1e-150), bm.MMPP([[0]], [1e150])),
        (bm.Arrivals(np.full(50, 0.2) + np.arange(50) / 999, tail=99), DYING),
        (bm.Counts([0, 0, 1, np.nan], 1), MMPP),
        ([bm.Counts([0, 2, 1, 4, 7], 1), bm.Counts([3, 0, 0, 9], 2)], MMPP),
        (bm.Dwells([0], [2.0], censored=True), SITUATIONS["mmmp"].truth),
        (ONE_WAY.simulate(300, rng=0), ONE_WAY),
        (ONE_WAY.simulate(300_000, rng=0), ONE_WAY),
        (np.zeros(40), SITUATIONS["poisson"].truth),
        (np.zeros(40), SITUATIONS["discrete"].truth),
    ],
)
def test_awkward_fits_still_get_a_page(data, start, report):
    assert "Log-likelihood" in report(bm.fit(data, start, max_iter=5)).text


@pytest.fixture
def hostile_page(tmp_path, capsys):
    chain = bm.ContinuousChain(generator([[0, 1], [2, 0]]), labels=[HOSTILE, "W" * 60])
    dwells, path = chain.simulate(400, rng=0), tmp_path / f"{HOSTILE}.tsv"
    rows = [f"{level}\t{time}" for level, time in zip(dwells.levels, dwells.durations, strict=True)]
    path.write_text("\n".join(["level\tduration <x>", *rows]))
    assert main(["fit", str(path), "--phases", "1", "--report", str(tmp_path / "fit.html"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["converged"]
    return tmp_path / "fit.html"


def test_names_stay_text(hostile_page):
    page = Page(hostile_page)
    assert not {"script", "x"} & set(page.tags)
    assert f"{HOSTILE}.tsv" in page.text
    assert "duration <x>" in page.text.partition("How the data were read")[2]
    assert f"Dwells in level {HOSTILE}" in page.text


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
def test_the_page_fits_a_desktop_and_a_phone(hostile_page, tmp_path):
    source = escape(hostile_page.read_text(encoding="utf-8"))
    frames = "".join(f'<iframe width="{width}" height="700" srcdoc="{source}"></iframe>' for width in (1280, 360))
    (tmp_path / "frames.html").write_text(f'<meta charset="utf-8">{frames}{MEASURE}', encoding="utf-8")
    flags = [*FLAGS.split(), f"user-data-dir={tmp_path / 'profile'}", "dump-dom"]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)  # or it will not start
    line = [CHROMIUM, *(f"--{flag}" for flag in flags), (tmp_path / "frames.html").as_uri()]
    shown = subprocess.run(line, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    desktop, phone = json.loads(unescape(re.search("<body>(.*)</body>", shown, re.DOTALL)[1]))
    for found in (desktop, phone):
        assert found["needed"] <= found["width"]
        assert found["verdictTop"] < 300
        assert len(found["drawings"]) >= 7
        assert min(found["drawings"]) > 300
        assert (found["foreign"], found["cutOff"]) == (0, [])
        assert f"{HOSTILE}.tsv" in found["text"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--report gaps.csv", "also an input"),
        ("--report no/fit.html", "no folder"),
        ("--report a -o ./a", "a file of its own"),
    ],
)
def test_a_bad_place_for_the_page_is_refused_before_the_fit(flags, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gaps.csv").write_text("not even a table")
    assert main(["fit", "gaps.csv", *flags.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_long_note_stays_inside_the_diagram():
    model = bm.HiddenChain(bm.DiscreteChain([[0.9, 0.1], [0.2, 0.8]]), bm.Gaussian([-1.234e-12, 3], 1))
    (note,) = (each for each in diagram(model).iter("text") if each.text == "mean -1.234e-12")
    assert float(note.get("x")) > -200 + 50
