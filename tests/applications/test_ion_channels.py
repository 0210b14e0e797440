import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import bimarkov as bm
from benchmarks.ion_channels import PeerMechanism, cases, peer_fitter
from bimarkov.applications.ion_channels import Kinetics, Mechanism, Patch, fit_mechanism, idealise
from bimarkov.cli import main
from bimarkov.io import write
from bimarkov.models.matrices import with_diagonal

EXAMPLES = Path(__file__).parents[2] / "examples/ion_channels"
BINDING = """
open = ["O"]
shut = ["R", "AR"]
rates = { kon = 1e8, koff = 1000, beta = 8000, alpha = 2000 }
[transitions]
"R <-> AR" = ["kon * c", "koff"]
"AR <-> O" = ["beta", "alpha"]
"""
GATE = (
    'open = ["O"]\nshut = ["C"]\nrates = { beta = 200, alpha = 500 }\ntransitions = { "C <-> O" = ["beta", "alpha"] }'
)
SERIES = """
open = ["O1", "O2"]
shut = ["C1", "C2"]
rates = { a = 9000, b = 6000 }
transitions = { "C1 -> C2" = "a", "C2 -> O1" = "a", "O1 -> O2" = "b", "O2 -> C1" = "b" }
"""
TRIANGLE = """
open = ["O"]
shut = ["A", "B"]
rates = { ab = 300, ba = 2000, bo = 9000, ob = 500, oa = 3000, ao = 100 }
transitions = { "A <-> B" = ["ab", "ba"], "B <-> O" = ["bo", "ob"], "O <-> A" = ["oa", "ao"] }
"""


def guess(mechanism):
    return mechanism.with_rates(
        {name: rate * 2.0 ** (-1) ** k for k, (name, rate) in enumerate(mechanism.rates.items())}
    )


def errors_from(truth, result):
    """How many standard errors each estimate lies from the truth."""
    return np.array(
        [
            abs(result.estimates[name].value - rate) / result.estimates[name].standard_error
            for name, rate in truth.items()
        ]
    )


def test_the_figures_of_ch82_are_reproduced(shared_data):
    listed = json.loads((shared_data / "matrices/ch82.json").read_text())
    kinetics, missed = Kinetics(Mechanism.load(EXAMPLES / "ch82.toml"), 1e-7), listed["missed_events"]
    assert [kinetics.occupancies[name] for name in listed["states"]] == pytest.approx(listed["occupancy"], rel=1e-7)
    assert kinetics.open_probability == pytest.approx(listed["p_open"], abs=5e-7)
    for level, name, times in ((0, "shut", kinetics.shut_times), (1, "open", kinetics.open_times)):
        (rates, areas), ideal = times(), listed[f"ideal_{name}_pdf"]
        np.testing.assert_allclose([rates[::-1], (rates * areas)[::-1]], list(ideal.values()), rtol=1e-6)
        np.testing.assert_allclose(times(1e-4), list(missed[name].values()), rtol=1e-6)
        np.testing.assert_allclose(kinetics.chain.apparent_dwell(level, 1e-4).start, missed[f"phi_{name}"], rtol=1e-6)
    bursts = kinetics.bursts()
    found = *bursts.start, bursts.openings, 1e3 * bursts.length.mean(), 1e3 * bursts.open_time, 1e3 * bursts.gap
    np.testing.assert_allclose(found, np.hstack(list(listed["bursts"].values())), rtol=1e-5)


def test_bursts_have_their_closed_form():
    bursts = Kinetics(Mechanism.parse(BINDING), 1e-6).bursts()
    assert (bursts.between, bursts.openings) == (("R",), pytest.approx(9))
    assert bursts.length.mean() == pytest.approx(9 / 2000 + 8 / 9000)
    assert Kinetics(Mechanism.parse(GATE)).bursts()[3:] == pytest.approx((1, 1 / 500, 1 / 200))


def test_rates_are_recovered_where_a_third_of_the_events_is_lost():
    truth = Mechanism.parse(BINDING)
    ideal = {c: truth.chain(c).simulate(15_000, rng=k) for k, c in enumerate([2e-6, 2e-5])}
    patches = [Patch(record, c, dead_time=4e-5) for c, record in ideal.items()]
    assert sum(len(patch.periods[0]) for patch in patches) / 30_000 == pytest.approx(2 / 3, abs=0.03)
    assert errors_from(truth.rates, fit_mechanism(guess(truth), patches)).max() < 3

    stripped = [
        (bm.Dwells(patch.periods[0].levels, patch.periods[0].durations), patch.concentration) for patch in patches
    ]
    with pytest.raises(bm.InputError, match="seems to have a dead time"):
        fit_mechanism(truth, [Patch(*each) for each in stripped])
    assert errors_from(truth.rates, fit_mechanism(truth, [Patch(*each, dead_time=0) for each in stripped])).max() > 20


@pytest.mark.parametrize("text", [SERIES, "reversible = false" + TRIANGLE], ids=["erlang", "irreversible"])
def test_mechanisms_out_of_balance_are_recovered(text):
    truth = Mechanism.parse(text)
    if "ab" in truth.rates:  # one open state shows only four numbers
        truth = Mechanism.parse(text + 'constraints = ["ob = 500", "ao = 100"]')
    result = fit_mechanism(guess(truth), Patch(truth.chain().simulate(30_000, rng=1), dead_time=1e-4))
    assert errors_from({name: truth.rates[name] for name in truth.rates.keys() - {"ob", "ao"}}, result).max() < 3


def test_a_start_far_off_converges_or_is_refused():
    truth = Mechanism.parse(BINDING)
    patch = Patch(truth.chain(2e-6).simulate(3000, rng=0), 2e-6, 4e-5)
    slow, fast = (truth.with_rates({name: rate * k for name, rate in truth.rates.items()}) for k in (1e-3, 1e3))
    best = fit_mechanism(truth, patch).fit.log_likelihood
    assert fit_mechanism(slow, patch).fit.log_likelihood == pytest.approx(best, abs=1e-4)
    with pytest.raises(bm.InputError, match="Start from slower rates"):
        fit_mechanism(fast, patch)


def test_cycles_are_reversible_unless_the_file_says_otherwise():
    mechanism = Mechanism.parse(TRIANGLE + 'constraints = ["ao = 100"]')
    r = fit_mechanism(mechanism, Patch(mechanism.chain().simulate(2000, rng=2), dead_time=2e-5)).mechanism.rates
    assert (r["ab"] * r["bo"] * r["oa"], r["ao"]) == pytest.approx((r["ba"] * r["ob"] * r["ao"], 100))


@pytest.mark.parametrize("critical_time", [None, 1e-3])
def test_the_bootstrap_keeps_the_dead_time(critical_time):
    truth = Mechanism.parse(GATE)
    result = fit_mechanism(truth, Patch(truth.chain().simulate(600, rng=3), None, 3e-4, critical_time))
    spread = result.fit.bootstrap(6).estimate("alpha")
    assert spread.low < result.mechanism.rates["alpha"] < spread.high
    assert "alpha" in result.fit.summary()


@pytest.mark.parametrize("shared", [False, True])
def test_superposition_is_the_lumped_product_chain(shared):
    rng = np.random.default_rng(4)
    one = bm.MMMP(with_diagonal(rng.random((2, 2))), [with_diagonal(each) for each in rng.random((2, 2, 2))])
    states = [each for each in product(range(2), repeat=4) if not shared or each[1] == each[3]]
    G = np.zeros((len(states), len(states)))
    for (j, (a, i, b, k)), (m, (c, p, d, q)) in product(enumerate(states), repeat=2):
        first, second = one.G[2 * a + i, 2 * c + p], one.G[2 * b + k, 2 * d + q]
        G[j, m] = first * ((b, k) == (d, q)) + second * ((a, i) == (c, p)) + shared * (a == c and b == d) * one.Q[i, p]
    whole = bm.ContinuousChain.aggregate(with_diagonal(G), [a + b for a, _, b, _ in states])
    assert bm.equivalent(whole, bm.superpose(one, 2, shared))
    assert not bm.equivalent(whole, bm.superpose(one, 2, not shared))


def test_two_channels_in_inward_current_are_idealised_and_fitted():
    truth = Mechanism.parse(GATE)
    noisy = bm.HiddenChain(bm.superpose(truth.chain(), 2), bm.Gaussian([0.1, -1.9, -3.9], [0.16, 0.25, 0.34]), 1e-4)
    current, path = noisy.simulate(20_000, rng=5, states=True)
    patch = Patch(current, channels=2, dt=1e-4)
    assert np.mean(patch.idealisation.levels[0] == path) > 0.98
    wanted = truth.rates | {"baseline": 0.1, "amplitude": -2, "shut_noise": 0.4, "open_noise": 0.34**0.5}
    assert errors_from(wanted, fit_mechanism(guess(truth), patch)).max() < 3


def test_filtered_current_is_cut_at_half_its_amplitude():
    noisy = bm.HiddenChain(Mechanism.parse(GATE).chain(), bm.Gaussian([0, 5], [0.02, 0.4]), 1e-4)
    current, path = noisy.simulate(10_000, rng=7, states=True)
    filtered = np.convolve(current, [0.1, 0.2, 0.4, 0.2, 0.1], "same")
    found = idealise(filtered, 1e-4)
    assert found.open_probability == pytest.approx(path.mean(), abs=0.004)
    assert found.currents == pytest.approx([0, 5], abs=0.15)


def test_the_classes_of_a_dwt_file_count_the_open_channels(tmp_path):
    truth = Mechanism.parse(GATE)
    write(bm.superpose(truth.chain(), 3).simulate(3000, rng=8), tmp_path / "three.dwt")
    result = fit_mechanism(guess(truth), Patch.read(tmp_path / "three.dwt", channels=3))
    assert errors_from(truth.rates, result).max() < 3


def test_real_current_is_idealised(shared_data):
    _, current, labels = np.loadtxt(shared_data / "series/deepchannel-labelled.csv", delimiter=",").T
    with pytest.raises(bm.InputError, match="which way the channel opens"):
        idealise(current[:20_000], 1e-4)
    assert np.mean(idealise(current, 1e-4, opens="up").levels[0] == labels) > 0.9995
    assert np.mean((current > -2.08) == labels) == pytest.approx(0.9951, abs=1e-4)
    pytest.importorskip("pyabf")
    assert Patch.read(shared_data / "series/cluster.abf").idealisation.currents == pytest.approx([-1.2, 4.9], abs=0.15)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"R <-> AR"', '"R <-> Ar"', "no state 'Ar'.*AR"),
        ('"koff"]', '"k_off"]', "no rate 'k_off'.*koff"),
        ('"kon * c"', '"kon * koff"', "one rate"),
        ('"kon * c"', '"kon + 2"', "one rate"),
        ('"AR <-> O" = ["beta", "alpha"]', '"AR -> O" = "beta"', "No transitions lead from O"),
        ('"AR <-> O"', '"AR -> O"', "is no transition"),
        ("koff = 1000", "koff = nan", "'koff' is nan"),
        ('shut = ["R"', 'shut = ["O", "R"', "listed twice"),
        ("open =", "opens =", "opens"),
        ("[transitions]", "[transitions", "line 5"),
        ("[transitions]", "x = " + "[" * 5000, "cannot be used"),
        ("[transitions]", "#" * 2**16, "limit of 65,536 bytes"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_mechanism_is_named(tmp_path, old, new, message):
    (tmp_path / "m.toml").write_text(BINDING.replace(old, new))
    with pytest.raises(bm.InputError, match=message):
        Mechanism.load(tmp_path / "m.toml")


def test_the_command_does_the_whole_job(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    truth = Mechanism.parse(BINDING)
    Path("m.toml").write_text(BINDING)
    for name, c in (("a.dwt", 2e-7), ("b.csv", 2e-5)):
        write(truth.chain(c).simulate(3000, rng=6), name)
    line = ["channel", "a.dwt", "b.csv", "--mechanism", "m.toml", "--dead-time", "40us", "--critical-time", "2ms,none"]
    assert main([*line, "--concentration", "200nM,2e-5", "--json", "--plot", "p.png", "--dwt", "out.dwt"]) == 0
    printed = json.loads(capsys.readouterr().out)
    for each in printed["estimates"]:
        assert abs(each["value"] - truth.rates[each["name"]]) < 3 * each["standard_error"]
    assert [each["concentration"] for each in printed["patches"]] == [2e-7, 2e-5]
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert len(bm.read("out.dwt")) == 2
    assert main(line) == main([*line, "--concentration", "1,2,3"]) == main([*line, "--concentration", "3ms"]) == 2
    assert capsys.readouterr().err.count("Error") == 3


@pytest.mark.usefixtures("shared_data")
def test_two_concentrations_of_glycine_are_fitted_jointly():
    pytest.importorskip("HJCFIT")
    *_, (_, mechanism, derived, patches) = cases()
    result = fit_mechanism(mechanism, patches)
    assert result.fit.log_likelihood > 136_220.26
    peer = peer_fitter(PeerMechanism(result.mechanism, derived), patches)
    assert peer.ln_likelihood() == pytest.approx(result.fit.log_likelihood, abs=1e-6)


@pytest.mark.parametrize("top", ["State,Dwell Time (ms)", "state,duration_msec", "state,duration\n,ms"])
@pytest.mark.parametrize("levels", [(1, 0), ("O", "C"), ("Open", "Shut")])
def test_a_table_of_dwells_keeps_its_unit_and_its_words(top, levels, tmp_path):
    (path := tmp_path / "dwells.csv").write_text("{0}\n{1},2\n{2},30\n{1},4\n{2},50\n".format(top, *levels))
    assert Patch.read(path).durations(1).tolist() == [0.002, 0.004]


def test_the_times_of_current_keep_their_unit(tmp_path):
    (path := tmp_path / "current.csv").write_text("Time (ms),Current (pA)\n0,0.1\n0.1,-4\n0.2,-3.9\n")
    assert Patch.read(path).dt == 1e-4
