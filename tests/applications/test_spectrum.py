"""Spectrum sensing, against paths that are enumerated or simulated."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

import bimarkov as bm
from bimarkov.applications.spectrum import Curve, Sensor, compare_detectors, fit_bins, fit_sensor
from bimarkov.cli import main

# Idle and busy times are each two stages in series, so they are far from geometric.
H = 0.6 * np.eye(4) + 0.4 * np.roll(np.eye(4), 1, axis=1)
TRUTH = bm.HiddenChain(bm.DiscreteChain(H, [2, 2]), bm.Gaussian([-98, -92], 4))
POWER, STATES = TRUTH.simulate(20_000, rng=5, states=True)
BUSY = STATES >= 2


def test_chances_and_the_remaining_time_match_every_path():
    readings, paths = POWER[:3], np.array(list(itertools.product(range(4), repeat=6)))
    idle = paths < 2
    weights = H[paths[:, :-1], paths[:, 1:]].prod(axis=1) * norm.pdf(readings, np.where(idle[:, :3], -98, -92), 2).prod(
        1
    )
    weights /= weights.sum()
    found = [each[-1] for each in Sensor(TRUTH).chances(readings, horizon=3)]
    assert found == pytest.approx([weights @ idle[:, 2], weights @ idle[:, 5], weights @ idle[:, 3:].all(axis=1)])
    lasting = [weights @ idle[:, 2 : 3 + k].all(axis=1) / (weights @ idle[:, 2]) for k in (1, 2, 3)]
    assert Sensor(TRUTH).remaining_idle(readings).sf([1, 2, 3]) == pytest.approx(lasting)
    slots = Sensor(TRUTH).prospects(TRUTH.filter(readings), 1, 0.5)["idle_slots"][-1]
    assert slots == pytest.approx(sum(Sensor(TRUTH).chances(readings, k).throughout[-1] for k in range(1, 80)))


@pytest.mark.parametrize("rate", [0.02, 0.2])
@pytest.mark.parametrize("event", ["now", "ahead", "throughout"])
def test_the_threshold_keeps_to_the_rate(rate, event):
    sensor = Sensor(TRUTH)
    called = getattr(sensor.chances(POWER, 2), event)[:-2] < sensor.threshold(rate, 2, event)
    busy = {"now": BUSY[:-2], "ahead": BUSY[2:], "throughout": BUSY[1:-1] | BUSY[2:]}[event]
    assert called[~busy].mean() == pytest.approx(rate, rel=0.2)


def test_a_curve_counts_tied_scores_together():
    curve = Curve.of(np.array([3.0, 2, 2, 1]), np.array([True, True, False, False]))
    assert np.array(curve).tolist() == [[0, 0, 0.5, 1], [1, 0.5, 0, 0], [0.5, 0.25, 0.25, 0.5]]


def test_the_bivariate_chain_predicts_best_at_equal_false_alarms():
    curves = compare_detectors(POWER, 2, BUSY, phases=2)
    energy, plain, bivariate = (curve.error_at([0.05, 0.1, 0.2]) for curve in curves.values())
    assert (bivariate < np.minimum(plain, energy) - 0.005).all()


def test_each_bin_of_a_scan_is_told_apart():
    noise = np.random.default_rng(0).normal(size=600)
    scan = np.column_stack([POWER[:600], noise - 98, noise - 60, POWER[:600] + 30, noise * np.nan, 0 * noise - 98])
    sensors = fit_bins(scan, phases=1)
    assert [each and each.occupancy for each in sensors] == pytest.approx([0.5, 0, 1, 1, None, 0], abs=0.06)
    with pytest.raises(bm.InputError, match="steady"):
        fit_sensor(noise, phases=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_sensor([-98, -70, -97]), "at least 100 readings, but the power has 3"),
        (lambda: fit_sensor([-98] + [np.nan] * 500, busy_above=-90), "the power has 1"),
        (lambda: fit_bins(POWER[:198].reshape(99, 2)), "at least 100 readings"),
        (lambda: compare_detectors(POWER[:199]), "needs 200 slots"),
        (lambda: fit_sensor(10 ** (POWER / 10)), "not in dB"),
        (lambda: Sensor(TRUTH).chances_from([0.5, 0.5]), "Give 4 probabilities"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(bm.InputError, match=message):
        call()


def test_the_shape_of_noise_makes_no_second_level():
    rng = np.random.default_rng(0)
    for noise in (10 * np.log10(rng.exponential(size=1500)), rng.normal(0, 0.3, 1500).round()):
        assert len(fit_sensor(noise - 98, busy_above=-90).model.phases) == 1
    busy = rng.random(1500) < 0.3  # but levels that stand apart need not persist, nor the reverse
    assert fit_sensor(rng.normal(-98 + 6 * busy), phases=1).occupancy == pytest.approx(0.3, abs=0.03)
    assert fit_sensor(rng.normal(-98 + np.arange(1500) // 50 % 2), phases=1).occupancy == pytest.approx(0.5, abs=0.05)


def test_rare_bursts_are_transmissions_and_not_glitches():
    power = np.random.default_rng(0).normal(-98, 1, 3000)
    power[[100, 900, 2000]], power[1500] = [-50, -53, -48], -999
    with pytest.warns(bm.SetAsideWarning, match="Reading 1500 is -999") as caught:
        assert fit_sensor(power).occupancy == pytest.approx(0.001, rel=0.01)
    assert len(caught) == 1
    skewed = 10 * np.log10(np.random.default_rng(0).exponential(size=3000) + 300 * (np.arange(3000) % 300 == 50))
    assert fit_sensor(skewed - 98).occupancy == pytest.approx(1 / 300, rel=0.01)


def lines_of(capsys, command):
    assert main(command.split()) == 0
    out = capsys.readouterr().out
    return [json.loads(line) for line in ([out] if "--json" in command else out.splitlines())]


@pytest.fixture
def scan_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRUTH.save("truth.json")
    hop = "2024-05-01, 09:00:00, {0}, {1}, 100.00, 8, {2}, {3}, {3}\n".format
    Path("scan.csv").write_text("".join(hop(0, 200, -98, -98) + hop(200, 400, -98, y) for y in POWER[:6000]))


@pytest.mark.usefixtures("scan_file")
def test_a_fixed_stream_says_what_the_sensor_says(capsys):
    lines = lines_of(capsys, "stream truth.json scan.csv --fixed --frequency 300 --false-alarm 0.1 --horizon 2")
    chances = Sensor(TRUTH).chances(POWER[:6000], 2)
    for name, expected in chances._asdict().items():
        assert [line[f"idle_{name}"] for line in lines] == pytest.approx(expected, abs=1e-9)
    assert [line["busy"] for line in lines] == (chances.ahead < Sensor(TRUTH).threshold(0.1, 2)).tolist()
    assert main(["stream", "truth.json", "scan.csv", "--fixed", "--frequency", "5000"]) == 2


@pytest.mark.usefixtures("scan_file")
def test_a_stream_that_learns_keeps_near_the_rate(capsys):
    lines = lines_of(capsys, "stream hidden scan.csv --frequency 300 --false-alarm 0.1")
    called = np.array([line["busy"] for line in lines])[:-1]
    assert called[~BUSY[1:6000]].mean() == pytest.approx(0.1, abs=0.03)
    assert called[BUSY[1:6000]].mean() > 0.4


@pytest.mark.usefixtures("scan_file")
def test_the_command(capsys):
    [whole] = lines_of(capsys, "sense scan.csv --phases 1 --json --plot bins.svg")
    assert [each["occupancy"] for each in whole["bins"]] == pytest.approx([0, 0, 0, BUSY.mean()], abs=0.03)
    [one] = lines_of(capsys, "sense scan.csv --frequency 300 --phases 2 --horizon 2 --json -o m.json")
    assert one["idle_ahead"] == pytest.approx(Sensor(TRUTH).chances(POWER[:6000], 2).ahead[-1], abs=0.05)
    assert bm.load("m.json").channel.means == pytest.approx([-98, -92], abs=0.2)
    for flags in ("--false-alarm 5", "--horizon 0", "-o m.json", "--frequency 9e9", "--plot x.doc", "--column 3"):
        assert main(["sense", "scan.csv", *flags.split()]) == 2
