"""Samples at irregular times, from the file to the report."""

from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import norm

import bimarkov as bm
from bimarkov.io import write, write_columns

TRUTH = bm.HiddenChain(bm.ContinuousChain([[-1, 1], [3, -3]]), bm.Gaussian([0, 4], 1))
TIMES = np.cumsum(np.random.default_rng(0).exponential(0.2, 3000))


@pytest.fixture
def probed(run):  # noqa: ARG001
    series = TRUTH.simulate(len(TIMES), rng=1, times=TIMES)
    write_columns({"t": TIMES, "value": series.values}, "probes.csv")
    TRUTH.save("truth.json")
    return series


@pytest.mark.usefixtures("probed")
def test_uneven_times_are_never_taken_for_equal_steps(run):
    refused = run("fit probes.csv --levels 2 --phases 1")
    assert refused.status == 2
    assert "uneven" in refused.err
    assert "--time t" in refused.err
    assert bm.read("probes.csv", holes="skip").shape == (3000,)


@pytest.mark.usefixtures("probed")
def test_fit_recovers_the_rates_and_reports(run):
    assert run("fit probes.csv --time t --levels 2 --phases 1 -o m.json --report r.html").status == 0
    assert pytest.approx(TRUTH.chain.G, rel=0.15) == bm.load("m.json").chain.G
    page = Path("r.html").read_text(encoding="utf-8")
    assert "Residuals of the samples" in page
    assert "Autocorrelation" in page


def test_a_model_without_dt_finds_the_times(run, probed):
    assert run("score truth.json probes.csv --json").json["log_likelihood"] == pytest.approx(
        TRUTH.log_likelihood(probed)
    )
    decoded = run("decode truth.json probes.csv --time t").columns
    assert decoded["time"] == pytest.approx(TIMES - TIMES[0])
    assert (decoded["level"] == TRUTH.decode(probed)).all()
    ahead = run("predict truth.json probes.csv --horizon 0.25 --json").json
    assert ahead["mean"] == pytest.approx([4 * TRUTH.predict(probed, 0.25)[1]])
    write(probed.values, "bare.csv")
    assert "--time" in run("score truth.json bare.csv").err


def test_simulate_takes_times_and_read_gives_them_back(run, probed):
    assert run("simulate truth.json --times probes.csv --time t --seed 1 -o again.csv").status == 0
    again = bm.read("again.csv")
    assert again.gaps == pytest.approx(probed.gaps)
    assert again.values == pytest.approx(probed.values)
    assert "--times" in run("simulate truth.json").err
    assert run("simulate mmpp.json --times probes.csv").status == 2


@pytest.mark.parametrize("flags", ["--time t --column t", "--time t --holes skip", "--time t --model mmpp"])
@pytest.mark.usefixtures("probed")
def test_clashing_options(run, flags):
    assert run(f"fit probes.csv {flags}").status == 2


def test_residuals_use_each_wait(probed):
    laws, means = TRUTH.filter(probed), TRUTH.channel.means
    priors = [TRUTH.stationary, *(laws[k - 1] @ expm(TRUTH.chain.G * probed.gaps[k]) for k in range(1, 50))]
    expected = np.vecdot(priors, norm.cdf(probed.values[:50, None] - means))
    assert bm.residuals(TRUTH, probed).uniform[:50] == pytest.approx(expected)
