"""Models and records on which a plain implementation underflows, loses digits or needs an eigenbasis that is absent."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

import bimarkov as bm
from families import CASES, arrivals_twin, assert_agrees, batches, dwells_twin, generator, matrices
from reference import continuous

pytestmark = pytest.mark.usefixtures("short_stripes")

MMPP = CASES["mmpp"].truth
STIFF = bm.MMPP(generator([[0, 1e-4, 0], [1e-4, 0, 1], [0, 1e2, 0]]), [1e-4, 1, 1e4])


def in_series(rates):
    """The renewal process whose gaps pass through phases with these rates."""
    last_to_first = np.zeros((len(rates), len(rates)))
    last_to_first[-1, 0] = rates[-1]
    return bm.MAP(*batches(np.diag(rates[:-1], 1), last_to_first))


AWKWARD = {
    "erlang": in_series([4.0] * 4),
    "defective-to-1e-4": in_series(4 + 1e-4 * np.arange(4)),
    "defective-to-1e-10": in_series(4 + 1e-10 * np.arange(4)),
    "complex-eigenvalues": bm.MMPP(generator(9 * np.roll(np.eye(4), 1, axis=1)), [0, 0.1, 0, 3]),
    "periodic": bm.MAP(*batches(np.zeros((3, 3)), np.roll(np.diag([1.0, 1.1, 1.2]), 1, axis=1)), [0.2, 0.3, 0.5]),
    "two-closed-classes": bm.MMPP(np.zeros((2, 2)), [1, 1.05], [0.4, 0.6]),
    "left-to-right": bm.MMPP(generator([[0, 0.01, 0], [0, 0, 0.01], [0, 0, 0]]), [1, 5, 2], [1, 0, 0]),
}


@pytest.mark.parametrize("model", AWKWARD.values(), ids=AWKWARD)
def test_awkward_structures_agree_with_the_twin_and_climb(model):
    record = model.simulate(400, rng=0)
    assert_agrees(model, record, arrivals_twin(model, record))
    assert np.diff(bm.fit(record, model, max_iter=15, tol=0).history).min() > -1e-9


def test_erlang_gaps_have_the_gamma_density_far_into_both_tails():
    gaps = np.array([1e-200, 1e-30, 1e-5, 1, 1e3, 1e6])
    for gap in gaps:
        expected = stats.gamma.logpdf(gap, 4, scale=0.25)
        assert AWKWARD["erlang"].log_likelihood(bm.Arrivals([gap])) == pytest.approx(expected, rel=1e-12)
    assert_allclose(AWKWARD["erlang"].statistics(bm.Arrivals(gaps)).occupation, gaps.sum() / 4, rtol=1e-9)


def with_a_huge_gap(length):
    gaps = MMPP.simulate(length, rng=0).gaps.copy()
    gaps[length // 2] = 1e6 * gaps.mean()
    return bm.Arrivals(gaps)


def test_a_gap_a_million_times_the_mean():
    record = with_a_huge_gap(40)
    precise = continuous.precise_arrivals_log_likelihood(matrices(MMPP), record.gaps)
    assert MMPP.log_likelihood(record) == pytest.approx(precise, rel=1e-13)
    assert_agrees(MMPP, record, arrivals_twin(MMPP, record))


def test_a_default_fit_gives_a_huge_gap_a_phase_of_its_own():
    record = with_a_huge_gap(5000)
    fit = bm.fit(record, "mmpp", phases=3)
    assert fit.converged
    assert fit.model.rates[0] < 1e-5
    assert_allclose(fit.model.rates[1:], MMPP.rates, rtol=0.15)


def test_rates_eight_orders_of_magnitude_apart():
    gaps = np.array([3e3, 1e4, 0.5, 1e-4, 2e-5, 3e-4, 2, 0.7, 2e4, 1e-4, 1e-4, 5e3])
    record = bm.Arrivals(gaps)

    def precise(model):
        return continuous.precise_arrivals_log_likelihood(matrices(model), gaps)

    assert STIFF.log_likelihood(record) == pytest.approx(precise(STIFF), rel=1e-12)
    assert STIFF.statistics(record).occupation.sum() == pytest.approx(gaps.sum(), rel=1e-9)
    for phase, slope in enumerate(STIFF.gradient(record)["rates"] * STIFF.rates):
        up, down = (precise(bm.MMPP(STIFF.Q, STIFF.rates * (1 + h * np.eye(3)[phase]))) for h in (1e-5, -1e-5))
        assert slope == pytest.approx((up - down) / 2e-5, rel=1e-7, abs=1e-8)


def test_a_default_fit_finds_rates_eight_orders_of_magnitude_apart():
    truth = bm.MMPP(generator([[0, 1e-5], [1e3, 0]]), [1e-4, 1e4])
    fit = bm.fit(truth.simulate(20_000, rng=0), "mmpp", phases=2)
    assert fit.converged
    assert_allclose(fit.model.rates, truth.rates, rtol=0.1)
    assert_allclose(fit.model.Q, truth.Q, rtol=0.1)


def test_flicker_within_a_level_does_not_hide_its_slow_exit():
    chain = bm.ContinuousChain(generator([[0, 1e9, 0], [1e9, 0, 2e-9], [1, 0, 0]]), [2, 1])
    levels, durations = [0, 1, 0, 1], [7e8, 0.5, 2e9, 3]
    precise = continuous.precise_dwells_log_likelihood(chain.G, chain.phases, levels, durations)
    assert chain.log_likelihood(bm.Dwells(levels, durations)) == pytest.approx(precise, rel=1e-11)
    assert chain.moment(1, 0) == pytest.approx(1e9, rel=1e-12)
    assert_allclose(chain.sampled.sum(axis=1), 1, rtol=1e-12)
    assert chain.correlation(1, 0) == pytest.approx(0, abs=1e-12)


def test_a_long_record_of_a_chain_that_never_forgets():
    model = bm.MMPP(np.zeros((2, 2)), [1, 1.003], [0.4, 0.6])
    record = model.simulate(200_000, rng=0)
    logs = np.log(model.initial) + len(record) * np.log(model.rates) - record.duration * model.rates
    posterior = np.exp(logs - logsumexp(logs))
    assert model.log_likelihood(record) == pytest.approx(logsumexp(logs), rel=1e-12)
    assert_allclose(model.smooth(record)[::1000], [posterior] * 200, rtol=1e-9)
    assert_allclose(model.statistics(record).occupation, posterior * record.duration, rtol=1e-9)


@pytest.mark.parametrize("family", ["mmpp", "map", "bmap", "phase-type"])
@pytest.mark.parametrize("phases", [1, 2])
def test_one_event(family, phases):
    fit = bm.fit(bm.Arrivals([0.25]), family, phases=phases)
    assert fit.converged
    assert fit.log_likelihood > np.log(4) - 1 - 1e-6  # the best exponential law
    assert fit.model.moment(1) == pytest.approx(0.25, rel=1e-2)


def test_ten_thousand_short_records():
    distinct = [MMPP.simulate(1 + seed % 7, rng=seed) for seed in range(50)]
    twins = [arrivals_twin(MMPP, record) for record in distinct]
    found = MMPP.statistics(distinct * 200)
    for name in ("log_likelihood", "initial", "jumps", "occupation", "events"):
        assert_allclose(getattr(found, name), 200 * sum(getattr(twin, name) for twin in twins), rtol=1e-9)
    for rows, twin in zip(MMPP.smooth(distinct * 200)[-50:], twins, strict=True):
        assert_allclose(rows, twin.smoothed, rtol=1e-9)


def test_a_default_fit_to_ten_thousand_short_records():
    records = [bm.Arrivals(gaps[:5]) for gaps in MMPP.simulate(400_000, rng=0).gaps.reshape(10_000, -1)]
    fit = bm.fit(records, "mmpp", phases=2)
    assert fit.converged
    assert_allclose(fit.model.rates, MMPP.rates, rtol=0.1)
    assert_allclose(fit.model.Q, MMPP.Q, rtol=0.15)


@pytest.mark.parametrize("name", ["mmpp-cycle-with-a-zero-rate", "bmap"])
@pytest.mark.parametrize("length", [0, 30])
def test_a_tail(name, length):
    model, drawn = CASES[name].guess, CASES[name].truth.simulate(30, rng=0)
    record = bm.Arrivals(drawn.gaps[:length], None if drawn.sizes is None else drawn.sizes[:length], tail=3.0)
    twin = arrivals_twin(model, record)
    assert_agrees(model, record, twin)
    assert_allclose(model.smooth(record, at=[record.duration - 1]), twin.smooth_at([record.duration - 1]), rtol=1e-9)


@pytest.mark.parametrize("name", ["continuous-unequal-levels", "mmmp"])
@pytest.mark.parametrize("length", [1, 30])
def test_a_censored_last_dwell(name, length):
    model, drawn = CASES[name].guess, CASES[name].truth.simulate(length, rng=0)
    record = bm.Dwells(drawn.levels, drawn.durations, censored=True)
    assert_agrees(model, record, dwells_twin(model, record))


def test_a_product_of_rate_and_time_near_the_largest_float():
    assert_allclose(MMPP.transition(1e308), [MMPP.stationary] * 2, rtol=1e-12)
    assert bm.MMPP([[0]], [2]).log_likelihood(bm.Arrivals([1e290])) == pytest.approx(-2e290, rel=1e-12)
