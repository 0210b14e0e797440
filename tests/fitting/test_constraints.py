"""Constrained optima against closed forms, and against SciPy on the same likelihood written another way."""

import re
from unittest import mock

import numpy as np
import pytest
from scipy.optimize import minimize

import bimarkov as bm
from bimarkov.models.encoding import Encoding
from families import CASES, generator, in_unit

MMPP = CASES["mmpp"].truth
EVENTS = MMPP.simulate(1500, rng=0)
CYCLE = bm.ContinuousChain(generator([[0, 2, 1], [1, 0, 3], [4, 2, 0]]))
DWELLS = CYCLE.simulate(1500, rng=0)


def mmpp(up, down, slow, quick):
    return bm.MMPP(generator([[0, up], [down, 0]]), [slow, quick])


def reversible(a, b, c, d, e):
    return bm.ContinuousChain(generator([[0, a, b], [c, 0, d], [e, a * d * e / (b * c), 0]]))


def binding(on, off, opening, closing, concentration):
    return bm.ContinuousChain(generator([[0, on * concentration, 0], [off, 0, opening], [0, closing, 0]]), [2, 1])


def optimum(build, start, data):
    found = minimize(lambda x: -build(*np.exp(x)).log_likelihood(data), np.log(start), method="L-BFGS-B", tol=1e-12)
    return build(*np.exp(found.x))


@pytest.mark.parametrize(
    ("constraints", "build", "start"),
    [
        ("rates[0] = 1.5", lambda a, b, c: mmpp(a, b, 1.5, c), [1, 1, 9]),
        ("rates[0] = 0", lambda a, b, c: mmpp(a, b, 0, c), [1, 1, 9]),
        ("Q[0,1] == Q[1, 0]", lambda a, b, c: mmpp(a, a, b, c), [1, 1, 9]),
        (["rates[1] = 8 * rates[0]", "Q[1,0] / 3 = Q[0,1]"], lambda a, b: mmpp(a, 3 * a, b, 8 * b), [1, 1]),
        ("rates[1] <= 10", lambda a, b, c: mmpp(a, b, c, 10), [1, 1, 1]),
        ("2 < rates[0] < 3", lambda a, b, c: mmpp(a, b, 2, c), [1, 1, 9]),
        (["0.1 <= rates[0] <= 3", "rates[1] >= 8", "Q[0,1] < 0.5"], mmpp, [1, 1, 1, 9]),
        (["Q[0,1] = Q[1,0]", "Q[0,1] = Q[1,0]", "Q[1,0] >= 1", "Q[0,1] <= 2"], lambda a, b: mmpp(1, 1, a, b), [1, 9]),
        ("Q[0,1] * Q[1,0] = 0.5", lambda a, b, c: mmpp(a, 0.5 / a, b, c), [1, 1, 9]),
        ("Q[0,1] + Q[1,0] = 2", lambda a, b, c: mmpp(2 * a / (1 + a), 2 / (1 + a), b, c), [1, 1, 9]),
    ],
)
def test_the_optimum_is_that_of_the_model_written_without_the_constraint(constraints, build, start):
    wanted = optimum(build, start, EVENTS)
    fit = bm.fit(EVENTS, CASES["mmpp"].guess, constraints=constraints)
    assert fit.converged
    assert np.diff(fit.history).min() >= 0
    assert (
        fit.log_likelihood == fit.model.log_likelihood(EVENTS) == pytest.approx(wanted.log_likelihood(EVENTS), abs=1e-3)
    )
    assert np.append(fit.model.Q, fit.model.rates) == pytest.approx(np.append(wanted.Q, wanted.rates), rel=5e-3)


def test_a_family_takes_constraints_on_its_states_in_ascending_order():
    fit = bm.fit(EVENTS, "mmpp", phases=2, constraints=["rates[0] = 1", "rates[1] <= 10"])
    assert [each.status for each in fit.estimates()] == ["estimated", "estimated", "fixed", "boundary"]
    assert fit.model.rates == pytest.approx([1, 10])
    assert fit.parameter_count == 3


def test_the_unit_of_time_changes_nothing():
    fits = [bm.fit(in_unit(EVENTS, unit), in_unit(MMPP, unit), constraints="equal Q") for unit in (1, 1e-9)]
    assert fits[1].model.rates * 1e-9 == pytest.approx(fits[0].model.rates, rel=1e-4)
    assert fits[1].standard_errors()["Q"] * 1e-9 == pytest.approx(fits[0].standard_errors()["Q"], rel=1e-3)


def test_detailed_balance_holds_and_costs_a_parameter_a_cycle():
    fit = bm.fit(DWELLS, CYCLE, constraints="detailed balance")
    flows = fit.model.stationary[:, None] * fit.model.G
    assert flows == pytest.approx(flows.T, rel=1e-9)
    named = bm.fit(DWELLS, bm.Parametric(reversible, dict.fromkeys("abcde", 1)))
    assert pytest.approx(optimum(reversible, np.ones(5), DWELLS).G, rel=2e-3) == fit.model.G
    assert fit.parameter_count == named.parameter_count == 5
    implied = named.estimate(lambda p: p["a"] * p["d"] * p["e"] / (p["b"] * p["c"]))
    assert fit.standard_errors()["G"][2, 1] == pytest.approx(implied.standard_error, rel=2e-3)


def test_detailed_balance_finds_the_cycles_of_named_rates():
    def ring(a, b, c, d, e, f, concentration):
        return bm.ContinuousChain(generator([[0, a * concentration, b * concentration], [c, 0, d], [e, 2 * f, 0]]))

    start = bm.Parametric(ring, dict.fromkeys("abcdef", 1))
    found = bm.fit(
        [DWELLS] * 2, start, conditions=[{"concentration": 1}, {"concentration": 2}], constraints="detailed balance"
    )
    p = found.parameters
    assert p["a"] * p["d"] * p["e"] == pytest.approx(p["b"] * 2 * p["f"] * p["c"], rel=1e-9)
    assert found.parameter_count == 5


def test_a_symmetric_plain_chain_pools_its_counts():
    chain = bm.DiscreteChain([[0.8, 0.2], [0.3, 0.7]], initial=[0.5, 0.5])
    steps = chain.simulate(1000, rng=0)
    fit, share = bm.fit(steps, chain, constraints="H[0, 1] = H[1, 0]"), np.mean(np.diff(steps) != 0)
    assert pytest.approx(np.array([[1 - share, share], [share, 1 - share]]), rel=1e-4) == fit.model.H
    assert fit.standard_errors()["H"] == pytest.approx(np.full((2, 2), (share * (1 - share) / 999) ** 0.5), rel=1e-3)


def test_equal_variances_and_fixed_means():
    truth = bm.HiddenChain(bm.DiscreteChain([[0.9, 0.1], [0.2, 0.8]]), bm.Gaussian([-20, 20], [1, 2]))
    y = truth.simulate(1000, rng=0)
    fit = bm.fit(y, truth, constraints=["equal variances", "fixed means"])
    assert fit.model.channel.means.tolist() == [-20, 20]
    assert fit.model.channel.variances == pytest.approx([np.mean((abs(y) - 20) ** 2)] * 2, rel=1e-4)
    mirrored = bm.fit(y, "hidden", levels=2, phases=1, constraints="means[0] = -means[1]")
    assert mirrored.model.channel.means[1] == -mirrored.model.channel.means[0] == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize("name", CASES)
def test_an_encoding_without_em_reaches_the_same_optimum(name):
    truth = CASES[name].truth
    data = truth.simulate(1000, rng=3)
    wanted = bm.fit(data, truth).log_likelihood
    with mock.patch.object(Encoding, "has_em", False), mock.patch("bimarkov.fitting.problem.em_step") as em:
        fit = bm.fit(data, truth)
    assert not em.called
    assert fit.log_likelihood == pytest.approx(wanted, abs=0.01)


def test_one_set_of_rates_serves_several_concentrations():
    truth = {"on": 2e7, "off": 300, "opening": 900, "closing": 200}
    conditions = [{"concentration": each} for each in (1e-6, 1e-4, 1e-6)]
    records = [binding(**truth, **each).simulate(1500, rng=seed) for seed, each in enumerate(conditions)]
    fit = bm.fit(
        records, bm.Parametric(binding, {"on": 1e6, "off": 50, "opening": 50, "closing": 5000}), conditions=conditions
    )
    assert fit.log_likelihood == pytest.approx(sum(map(bm.Model.log_likelihood, fit.models, records)))
    assert all(
        abs(each.value - truth[each.name]) < 3 * each.standard_error < 0.3 * each.value for each in fit.estimates()
    )
    assert fit.standard_errors()["closing"] == pytest.approx(fit.parameters["closing"] / 2250**0.5, rel=1e-3)
    assert fit.estimate("mean dwell in level 1 at concentration=0.0001").value == pytest.approx(
        1 / fit.parameters["closing"]
    )


def test_parameters_that_only_appear_as_a_product_are_unidentified():
    start = bm.Parametric(
        lambda a, b, shift: mmpp(0.3, 0.6, np.exp(shift), a * b), {"a": 2, "b": 3, "shift": 0}, "shift"
    )
    fit = bm.fit(EVENTS, start, starts=3)
    assert [each.status for each in fit.estimates()] == ["unidentified", "unidentified", "estimated"]
    assert 0 < fit.estimate(lambda p: p["a"] * p["b"]).standard_error < 1
    assert fit.parameter_count == 2


@pytest.mark.parametrize(
    "pair",
    [
        ["rates[0] = 1", "rates[0] = 2"],
        ["rates[0] = 1", "rates[0] >= 2"],
        ["rates[0] <= 1", "rates[0] >= 2"],
        ["rates[0] = 2 * rates[1]", "rates[1] = 3 * rates[0]"],
        ["rates[0] * rates[1] = 2", "rates[0] = 0"],
        ["rates[0] + rates[1] = 2", "rates[1] >= 3"],
    ],
)
def test_a_contradiction_names_the_pair(pair):
    with pytest.raises(bm.ConstraintError, match=re.escape(f"constraints {pair[0]!r} and {pair[1]!r} contradict")):
        bm.fit(EVENTS, "mmpp", phases=2, constraints=["Q[0,1] = 1", pair[0], "Q[1,0] <= 5", pair[1]])


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (
            ["rates[0] = 1", "rates[1] = 2", "equal rates"],
            "'rates[0] = 1', 'rates[1] = 2' and 'equal rates' contradict",
        ),
        ("rates[0] = -1", "cannot hold"),
        ("rate[0] = 1", "no parameter rate[0]. The nearest names are rates[0]"),
        ("Q[0, 0] = -1", "diagonal are not parameters"),
        ("rates[0] < rates[1]", "one parameter with a number"),
        ("rates[0] = 1e999", "finite"),
        ("1 = 1", "must limit a parameter"),
        *(
            (text, "cannot be read")
            for text in ("", "rates[0]", "rates[0] != 1", "rates[0] = 1 / 0", "rates[0] = 9**9**9")
        ),
        ({"rates[0]": 1}, "Give text"),
    ],
)
def test_a_bad_constraint_gets_one_message(constraints, message):
    with pytest.raises(bm.ConstraintError, match=re.escape(message)):
        bm.fit(EVENTS, MMPP, constraints=constraints)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (CASES["mmpp-cycle-with-a-zero-rate"].truth, {"constraints": "detailed balance"}, "no such move leads back"),
        (MMPP, {"constraints": "equal Q", "method": "em"}, "plain EM cannot"),
        (MMPP, {"conditions": [{}]}, "only to a Parametric"),
        ("mmpp", {"constraints": "equal Q"}, "Give phases as a number"),
        ("mmpp", {"constraints": "fixed Q", "phases": 2}, "holds a start's values"),
        (bm.Parametric(binding, {"on": 1}), {}, "missing a required argument: 'off'"),
        (bm.Parametric(lambda a: a, {"a": 1}), {}, "gave a float"),
        (bm.Parametric(lambda a: mmpp(a, a, a, a), {"a": 1}), {"conditions": [{}, {}]}, "list of 1 dict,"),
    ],
)
def test_options_that_do_not_go_together(model, options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.fit(EVENTS, model, **options)
