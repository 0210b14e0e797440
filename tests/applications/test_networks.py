"""Loss, delay and traffic, against closed forms and simulations."""

import json
from pathlib import Path

import numpy as np
import pytest

import bimarkov as bm
from bimarkov.applications.networks import (
    LossModel,
    Probes,
    compare_traffic,
    fit_delay,
    fit_loss,
    fit_traffic,
    queue_delays,
    read_packets,
    read_probes,
)
from bimarkov.cli import main

ELLIOTT = bm.HiddenChain(bm.DiscreteChain([[0.98, 0.02], [0.1, 0.9]]), bm.Categorical([[0.99, 0.01], [0.4, 0.6]]))
PATH = bm.ContinuousChain([[-0.1, 0.1], [0.5, -0.5]])


def probed(n, chain=PATH):
    """Poisson probes of a path that takes about 20 ms, or when it is congested 60 ms with 30% loss."""
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.exponential(0.5, n))
    series, states = bm.HiddenChain(chain, bm.Gaussian([20, 60], [4, 25])).simulate(n, rng, True, times)
    return Probes(np.where(rng.random(n) < 0.3 * states, np.nan, series.values), times)


def test_burst_laws_match_a_simulation():
    runs = bm.Dwells.merged(ELLIOTT.simulate(400_000, rng=0), np.ones(400_000))
    for level, law in enumerate((LossModel(ELLIOTT).runs, LossModel(ELLIOTT).bursts)):
        lengths = runs.durations[runs.levels == level]
        assert law.pmf([1, 2, 3]) == pytest.approx([np.mean(lengths == k) for k in (1, 2, 3)], abs=0.01)
        assert law.mean() == pytest.approx(lengths.mean(), rel=0.03)


def test_netem_gets_the_parameters_that_made_the_losses():
    loss = fit_loss(lost := ELLIOTT.simulate(30_000, rng=1), states=2)
    name, model, *shares = loss.netem().replace("%", "").split()
    assert (name, model) == ("loss", "gemodel")
    assert list(map(float, shares)) == pytest.approx([2, 10, 60, 1], rel=0.2)
    assert loss.loss_ahead(lost, 1000) == pytest.approx(lost.mean(), rel=0.02)
    assert fit_loss([0, 0, 0, 1] * 5, states=1).netem() == "loss random 25%"


def test_an_irregularly_probed_chain_is_recovered():
    delay = fit_delay(probes := probed(20_000), states=2, edges=[20, 60], above=40)
    order = np.argsort(delay.congestion)
    assert delay.model.chain.G[np.ix_(order, order)] == pytest.approx(PATH.G, rel=0.1)
    assert delay.bands[order] == pytest.approx(np.array([[0.5, 0.5, 0, 0, 0], [0, 0, 0.35, 0.35, 0.3]]), abs=0.02)
    was_congested = not probes.delays[-1] < 40
    expected = 1 / 6 + (was_congested - 1 / 6) * np.exp(-0.6 * np.array([1, 100]))
    assert delay.congestion_ahead(probes, [1, 100]) == pytest.approx(expected, abs=0.02)


def test_a_chain_of_the_bands_themselves():
    probes = probed(10_000)
    delay = fit_delay(Probes(np.nan_to_num(probes.delays, nan=60), probes.times), edges=[40], above=40, phases=1)
    assert pytest.approx(PATH.G, rel=0.15) == delay.model.chain.G
    assert delay.bands.tolist() == [[1, 0, 0], [0, 1, 0]]


def test_traffic_keeps_its_sizes_and_their_link_with_the_rate():
    rng = np.random.default_rng(0)
    arrivals, phases = bm.MMPP([[-1, 1], [4, -4]], [20, 400]).simulate(8000, rng, states=True)
    packets = bm.Arrivals(arrivals.gaps, np.where(phases, rng.choice([1400, 1500], 8000), rng.integers(60, 70, 8000)))
    model = fit_traffic(packets, phases=2, classes=2)
    # Whether a burst's first packet comes with the switch is barely identified, so only those within a phase count.
    assert np.arange(1501) @ model.D.diagonal(axis1=1, axis2=2) == pytest.approx([20 * 64.5, 400 * 1450], rel=0.1)
    assert set(model.simulate(5000, rng).sizes) == set(packets.sizes)
    assert np.isfinite(model.log_likelihood(packets))
    trace, fitted, poisson = (each.mean_delays[0] for each in compare_traffic(packets, model, 0.4).values())
    assert fitted == pytest.approx(trace, rel=0.5)
    assert poisson < trace / 20


def test_a_coarse_clock_does_not_mix_up_sizes_and_counts():
    rng = np.random.default_rng(0)
    arrivals, phases = bm.MMPP([[-0.2, 0.2], [0.5, -0.5]], [20, 100]).simulate(4000, rng, states=True)
    sizes = np.where(rng.random(4000) < 0.1 + 0.8 * phases, 1500, 64)
    packets = bm.Arrivals(np.diff(np.cumsum(arrivals.gaps) // 0.125, prepend=0) * 0.125, sizes)
    model = fit_traffic(packets, phases=2)
    assert model.D[[64, 1500]].sum(axis=2) == pytest.approx(np.array([[18, 10], [2, 90]]), rel=0.15, abs=1.5)
    trace, fitted, _ = compare_traffic(packets, model, 0.1).values()
    assert fitted.dispersion[0] == pytest.approx(trace.dispersion[0], rel=0.2)  # in windows far shorter than a tick


def test_a_poisson_queue_waits_as_pollaczek_and_khinchine_say():
    packets = bm.Arrivals(np.random.default_rng(0).exponential(1, 200_000), np.full(200_000, 100))
    assert queue_delays(packets, capacity=200).mean() == pytest.approx(0.25, rel=0.03)


def test_timedeltas_become_milliseconds():
    delays = np.array([20_500, "NaT"], "timedelta64[us]")
    np.testing.assert_equal(Probes(delays, interval=1).delays, [20.5, np.nan])


def test_a_table_of_probes(tmp_path):
    (path := tmp_path / "probes.csv").write_text("time,rtt\n0,10\n0.3,\n2,900\n2.1,12\n")
    probes = read_probes(path, time="time", timeout=500)
    assert probes.times == pytest.approx([0, 0.3, 2, 2.1])
    assert probes.lost.tolist() == [False, True, True, False]
    assert probes.description.endswith("The timeout makes 1 more lost.")


@pytest.mark.parametrize("header", ["Time,Bytes", "Time,Length", "frame.time_relative,frame.len"])
def test_the_column_of_sizes_is_found(header, tmp_path):
    (path := tmp_path / "packets.csv").write_text(f"{header}\n0,60\n0.3,1500\n2,60\n")
    assert read_packets(path).sizes.tolist() == [1500, 60]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Probes([1, 2]), "interval"),
        (lambda: Probes([1, -1], interval=1), "NaN for a lost"),
        (lambda: fit_loss([0, 0, 0]), "Of 3 packets none was lost"),
        (lambda: fit_loss([0, 12.5]), "only 1 for lost"),
        (lambda: fit_delay(Probes([np.nan] * 3, interval=1)), "No reply came to 3 probes"),
        (lambda: fit_loss([0, 0, 1, 0]), "at least 20 probes"),
        (lambda: fit_delay(Probes([20, 21, 25], interval=1)), "at least 20 probes"),
        (lambda: queue_delays(bm.Arrivals([1]), "1M"), "capacity is '1M'"),
        (lambda: compare_traffic(bm.Arrivals([1] * 20), ELLIOTT), "Give an arrival model"),
        (lambda: fit_traffic([0.1, 0.2]), "Arrivals"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(bm.InputError, match=message):
        call()


def test_the_probes_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    probes = probed(2000)
    rows = enumerate(zip(probes.times, probes.delays, strict=True), 1)
    line = "[{:.6f}] 64 bytes from 192.0.2.1: icmp_seq={} ttl=9 time={:.1f} ms\n".format
    Path("ping.log").write_text("".join(line(1.7e9 + t + ms / 1000, k, ms) for k, (t, ms) in rows if ms > 0))
    assert main(["probes", "ping.log", "--states", "2", "--above", "40", "--horizon", "500", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["loss"]["rate"] == pytest.approx(probes.lost.mean(), rel=0.05)
    assert found["delay"]["congestion"] == pytest.approx([np.mean(~(probes.delays < 40))], abs=0.02)


def test_the_traffic_command(shared_data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    capture = str(shared_data / "events" / "mptcp-v0.pcap")
    assert main(["traffic", capture, "--phases", "2", "--synthetic", "made.csv", "--plot", "x.svg"]) == 0
    assert "BMAP with 2 phases" in capsys.readouterr().out
    assert set(bm.read("made.csv").sizes) <= set(bm.read(capture, size="bytes").sizes)


@pytest.mark.parametrize("length", ["0", "2.5", "70000", "long", ""])
def test_a_length_that_is_no_packets_is_passed_over(length, tmp_path):
    (path := tmp_path / "calls.csv").write_text(f"time,length\n0,60\n0.3,{length}\n2,60\n")
    assert read_packets(path).sizes is None


def test_units_in_names_are_followed(tmp_path):
    (path := tmp_path / "log.csv").write_text("time_ms,rtt (s)\n0,0.02\n200,\n400,0.03\n")
    probes = read_probes(path)
    np.testing.assert_allclose([probes.delays, probes.times], [[20, np.nan, 30], [0, 0.2, 0.4]])
    assert read_packets(path).gaps.tolist() == [0.2, 0.2]
    assert read_packets(path, unit="s").gaps.tolist() == [200, 200]


def test_time_spans_keep_their_own_unit():
    spans = np.array([(20,), (30,)], [("gap_us", "m8[ms]")])
    assert read_packets(spans).gaps.tolist() == [0.02, 0.03]
    assert read_probes(spans, interval=1).delays.tolist() == [20, 30]
