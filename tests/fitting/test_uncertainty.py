"""Standard errors against published values, closed forms and differences of the likelihood itself."""

import pickle
from unittest import mock

import numpy as np
import pytest

import bimarkov as bm
from bimarkov.fitting.uncertainty import identifiability
from bimarkov.models.encoding import Encoding
from families import CASES, generator, in_unit

MMPP = CASES["mmpp"].truth
STICKY = bm.DiscreteChain([[0.9, 0.1], [0.2, 0.8]])
PHASED = bm.DiscreteChain([[0.5, 0.45, 0.05], [0.02, 0.68, 0.3], [0.25, 0.05, 0.7]], [2, 1])


def fitted(truth, n=3000, rng=1, **options):
    return bm.fit(truth.simulate(n, rng=rng), truth, **options)


def counts_in(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)[:, -1]


def test_fetal_lamb_has_the_published_errors(shared_data):
    fit = bm.fit(counts_in(shared_data / "series/fetal_lamb.csv"), "hidden", levels=2, phases=1, channel="poisson")
    assert fit.standard_errors()["rates"] == pytest.approx([0.0402, 1.0213], abs=2e-4)


def test_earthquakes_count_a_parameter_on_the_boundary(shared_data):
    fit = bm.fit(counts_in(shared_data / "series/earthquakes.csv"), "hidden", levels=3, phases=1, channel="poisson")
    assert (fit.parameter_count, round(fit.aic, 2), round(fit.bic, 2)) == (9, 676.92, 700.98)
    assert [each.name for each in fit.estimates() if each.status != "estimated"] == ["H[2, 0]"]
    assert np.isnan(fit.standard_errors()["H"][2, 0])


def test_a_poisson_process_has_the_closed_form():
    fit = fitted(bm.MMPP([[0]], [3]), 400)
    rate, mean = fit.model.rates[0], fit.estimate("mean of gaps")
    assert fit.standard_errors()["rates"] == pytest.approx([rate / 20], rel=1e-5)
    assert fit.intervals()["rates"][:, 0] == pytest.approx(rate * np.exp([-1.959964 / 20, 1.959964 / 20]), rel=1e-5)
    assert (mean.value, mean.standard_error) == pytest.approx((1 / rate, 1 / rate / 20), rel=1e-5)


def test_a_plain_chain_has_binomial_errors():
    steps = STICKY.simulate(2000, rng=0)
    fit = bm.fit(steps, STICKY, initial="fixed")
    H, visits = fit.model.H, np.bincount(steps[:-1])
    assert fit.standard_errors()["H"] == pytest.approx(np.sqrt(H * (1 - H) / visits[:, None]), rel=1e-4)
    assert not fit.standard_errors()["initial"].any()
    assert fit.parameter_count == 2


def test_a_normal_vector_has_the_errors_of_wishart():
    truth = bm.HiddenChain(bm.DiscreteChain([[1.0]]), bm.Gaussian([[1e4, -2]], [[[4, 1.5], [1.5, 1]]]))
    fit = fitted(truth, 500)
    S, errors = fit.model.channel.variances[0], fit.standard_errors()
    assert errors["means"][0] == pytest.approx(np.sqrt(S.diagonal() / 500), rel=1e-4)
    assert errors["variances"][0] == pytest.approx(
        np.sqrt((S**2 + np.outer(S.diagonal(), S.diagonal())) / 500), rel=1e-3
    )
    assert fit.parameter_count == 5


def test_an_autoregression_has_the_errors_of_least_squares():
    truth = bm.HiddenChain(bm.DiscreteChain([[1.0]]), bm.Autoregression([5], [[0.6]], 1))
    y = truth.simulate(500, rng=0)
    fit, X = bm.fit(y, truth), np.column_stack([np.ones(499), y[:-1]])
    wanted = np.sqrt(fit.model.channel.variances * np.linalg.inv(X.T @ X).diagonal())
    assert [fit.estimate(name).standard_error for name in ("intercepts[0]", "coefficients[0,0]")] == pytest.approx(
        wanted, rel=1e-3
    )


def test_errors_match_second_differences_of_the_likelihood():
    data = MMPP.simulate(2000, rng=0)
    fit = bm.fit(data, "mmpp", phases=2)
    x = fit.setting[2]

    def height(x):
        return bm.MMPP(generator([[0, x[0]], [x[1], 0]]), x[2:]).log_likelihood(data)

    steps = np.diag(1e-3 * x)
    bends = [
        [height(x + a - b) + height(x - a + b) - height(x + a + b) - height(x - a - b) for a in steps] for b in steps
    ]
    wanted = 2e-3 * x * np.sqrt(np.linalg.inv(bends).diagonal())
    with mock.patch.object(Encoding, "expect", autospec=True, side_effect=Encoding.expect) as sweeps:
        assert [each.standard_error for each in fit.estimates()] == pytest.approx(wanted, rel=1e-3)
        assert fit.standard_errors()["Q"][0, 0] == pytest.approx(wanted[0], rel=1e-3)
    assert sweeps.call_count == 5


@pytest.mark.parametrize("name", CASES)
def test_every_family_covers_its_quantities_in_any_unit(name):
    truth = CASES[name].truth
    data = truth.simulate(3000, rng=2)
    fit = bm.fit(data, truth)
    scaled = bm.fit(in_unit(data, 1e-6), in_unit(truth, 1e-6)) if CASES[name].in_time else fit
    true = bm.fitting.uncertainty.quantities.quantities(truth)
    for found, other in zip(fit.quantities(), scaled.quantities(), strict=True):
        if found.status == "boundary":
            assert found.value == pytest.approx(0.5**0.5, rel=1e-3)  # the spread of an Erlang law
            continue
        assert found.status == "estimated"
        assert abs(found.value - true[found.name].value) < 4 * found.standard_error
        assert found.standard_error / found.value == pytest.approx(other.standard_error / other.value, rel=0.02)


def test_quantities_are_those_of_the_dwell_laws():
    fit = fitted(PHASED)
    found = {each.name: each.value for each in fit.quantities()}
    law = fit.model.dwell(0)
    assert found["mean dwell in level 0"] == pytest.approx(law.mean())
    assert found["coefficient of variation of dwells in level 0"] == pytest.approx(law.std() / law.mean())


def test_a_general_law_has_no_errors_on_its_entries_but_the_same_on_its_mean():
    samples = bm.PhaseType([0.6, 0.4], [[-8, 0], [0, -1]]).simulate(3000, rng=0)
    general = bm.fit(samples, bm.PhaseType([0.5, 0.5], [[-8, 1], [0.2, -1]]))
    mixture = bm.fit(samples, bm.PhaseType([0.5, 0.5], [[-8, 0], [0, -1]]))
    assert {each.status for each in general.estimates()} == {"unidentified"}
    assert {each.status for each in mixture.estimates()} == {"estimated"}
    assert general.parameter_count == mixture.parameter_count == 3
    for target in ("mean", lambda law: law.sf(2.0), lambda law: np.trace(law.S)):
        assert general.estimate(target).standard_error == pytest.approx(
            mixture.estimate(target).standard_error, rel=5e-3
        )


def test_a_channel_keeps_its_errors_where_the_chain_has_none():
    fit = fitted(bm.HiddenChain(PHASED, bm.Gaussian([0, 3], 1)))
    errors = fit.standard_errors()
    assert np.isnan(errors["H"][:2, :2]).all()
    assert (errors["means"] < 0.05).all()
    assert errors["H"][2, 2] > 0


def test_a_phase_too_many_gets_no_errors_but_the_rate_keeps_its_own():
    data = bm.MMPP([[0]], [3]).simulate(400, rng=0)
    fit = bm.fit(data, bm.MMPP(generator([[0, 1], [1, 0]]), [3, 3]))
    assert np.isnan(fit.standard_errors()["Q"]).all()
    assert fit.estimate("event rate").standard_error == pytest.approx(fit.model.rate / 20, rel=0.05)


@pytest.mark.parametrize(
    ("truth", "family", "shape", "count"),
    [
        (MMPP, "mmpp", {"phases": 3}, 9),
        (MMPP, "map", {"phases": 3}, 9),
        (CASES["bmap"].truth, "bmap", {"phases": 2}, 8),
        (CASES["continuous"].truth, "continuous", {"phases": [2, 3]}, 12),
        (CASES["mmmp"].truth, "mmmp", {"phases": 2}, 6),
        (CASES["phase-type"].truth, "phase-type", {"phases": 4}, 7),
        (PHASED, "discrete", {"phases": [3, 1]}, 6),
        (bm.HiddenChain(PHASED, bm.Gaussian([0, 3], 1)), "hidden", {"phases": [2, 2]}, 12),
        (bm.HiddenChain(PHASED, bm.Gaussian([0, 3], 1)), "hidden", {"phases": [2, 2], "dt": 0.1}, 12),
    ],
)
def test_parameter_counts_are_the_known_ones_by_formula_and_by_algebra(truth, family, shape, count):
    fit = bm.fit(truth.simulate(200, rng=0), family, starts=1, max_iter=2, tol=0, **shape)
    assert fit.parameter_count == count
    space, region, values = fit.setting
    assert identifiability.parameter_count(space, region._replace(), values) == count


def test_zeros_of_a_start_lower_the_count_only_where_they_restrict_the_process():
    samples = np.random.default_rng(0).gamma(2, size=100)
    coxian = bm.PhaseType([1, 0, 0], [[-2, 1, 0], [0, -2, 1], [0, 0, -2]])
    triangle = bm.PhaseType([0.5, 0.25, 0.25], [[-3, 1, 1], [0, -2, 1], [0, 0, -2]])
    series = bm.PhaseType([1, 0, 0], [[-2, 2, 0], [0, -2, 2], [0, 0, -2]])
    assert [bm.fit(samples, law, max_iter=1, tol=0).parameter_count for law in (coxian, triangle, series)] == [5, 5, 3]


def test_errors_far_from_the_optimum_come_with_a_warning():
    fit = bm.fit(MMPP.simulate(2000, rng=0), CASES["mmpp"].guess, method="em", max_iter=3, tol=0)
    with pytest.warns(bm.ConvergenceWarning, match="short of its optimum"):
        fit.standard_errors()


def test_bad_requests_name_the_remedy():
    fit = fitted(MMPP, 300)
    with pytest.raises(bm.InputError, match=r"nothing called 'rate\[0\]'.*'rates\[0\]'"):
        fit.estimate("rate[0]")
    with pytest.raises(bm.InputError, match="level is 95"):
        fit.intervals(95)
    with pytest.raises(bm.InputError, match="shape"):
        fit.estimate(lambda model: model.rates)


def test_a_fit_survives_pickling():
    fit = fitted(MMPP, 300)
    assert fit.estimates() == pickle.loads(pickle.dumps(fit)).estimates()
