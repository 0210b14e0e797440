"""Each route that a sweep can take gives the twin's answer. Spies confirm that the route was the one taken."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import bimarkov as bm
from bimarkov.engine import sweep
from bimarkov.engine.lanes import WIDTH
from bimarkov.engine.spectral import Spectral
from bimarkov.engine.wait import Wait
from bimarkov.models import arrival_encoding
from families import CASES, arrivals_twin, assert_agrees, assert_statistics, batches, generator

pytestmark = pytest.mark.usefixtures("short_stripes")

OVERLAPPED = WIDTH * (sweep.SHORTEST_OVERLAPPED + 8)  # about the fewest events whose stripes are joined by overlaps


def spy(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def sticky(switching, rates):
    return bm.MMPP(generator([[0, switching], [2 * switching, 0]]), rates)


@pytest.mark.parametrize(
    ("model", "length", "retried", "multiplied"),
    [
        pytest.param(sticky(0.3, [1, 12]), OVERLAPPED, False, False, id="overlaps"),
        pytest.param(sticky(0.03, [1, 1.1]), OVERLAPPED, True, False, id="neighbours"),
        pytest.param(sticky(1e-5, [1, 1.02]), OVERLAPPED, True, True, id="transfer-matrices-at-last"),
        pytest.param(sticky(0.3, [1, 12]), 700, False, True, id="transfer-matrices-at-once"),
    ],
)
def test_each_way_of_joining_seams(model, length, retried, multiplied):
    record = model.simulate(length, rng=0)
    with spy(sweep._Sweep, "_from_neighbours") as retry, spy(sweep._Sweep, "_join_by_transfer_matrices") as join:
        model.smooth(record)
    assert (retry.called, join.called) == (retried, multiplied)
    assert_agrees(model, record, arrivals_twin(model, record))


@pytest.mark.parametrize(("stay", "multiplied"), [(0.5, False), (1 - 1e-6, True)])
def test_many_states_on_short_stripes_ask_their_neighbours_first(stay, multiplied):
    n, rng = 20, np.random.default_rng(0)
    P = stay * np.eye(n) + (1 - stay) * rng.dirichlet(np.ones(n), n)
    model = bm.HiddenChain(bm.DiscreteChain(P), bm.Gaussian(np.linspace(0, 1, n), 1))
    y = model.simulate(400 * WIDTH, rng)  # long enough that the transfer matrices take several calls
    with spy(sweep._Sweep, "_join_by_transfer_matrices") as join:
        smoothed = model.smooth(y)
    assert join.called == multiplied
    assert_allclose(smoothed, model.to_hmmlearn().predict_proba(y[:, None]), atol=1e-9)


@pytest.mark.parametrize("name", ["map", "continuous-unequal-levels", "phase-type", "discrete", "hidden-gaussian"])
def test_wide_numbers_agree_with_the_twin_where_plain_ones_do(name):
    case = CASES[name]
    record = case.truth.simulate(200, rng=0)
    twin = case.twin(case.guess, record)
    with spy(Wait, "widened") as widened:
        assert_agrees(case.guess, record, twin)
    assert not widened.called
    with mock.patch.object(sweep, "try_plain", return_value=None) as plain:
        assert_agrees(case.guess, record, twin)
    assert plain.called


@pytest.mark.parametrize("length", [600, OVERLAPPED])
def test_a_phase_that_underflows_and_later_wins_takes_wide_numbers(length):
    rates, gaps = np.array([1.0, 100]), np.append(np.ones(20), np.full(length, 0.01))
    model, record = bm.MMPP(np.zeros((2, 2)), rates, [0.5, 0.5]), bm.Arrivals(gaps)
    logs = np.cumsum(np.log(rates) - gaps[:, None] * rates, axis=0)
    with spy(Wait, "widened") as widened:
        assert model.log_likelihood(record) == pytest.approx(logsumexp(logs[-1], b=0.5), rel=1e-12)
    assert widened.called
    assert_allclose(model.filter(record), np.exp(logs - logsumexp(logs, axis=1, keepdims=True)), atol=1e-10)
    assert_allclose(model.smooth(record)[0], [0, 1], atol=1e-12)
    assert_allclose(model.statistics(record).occupation, [0, gaps.sum()], rtol=1e-9, atol=1e-12)


def by_both_routes(model, record):
    """The statistics by the default route and by squaring, and whether the eigenbasis gave the first."""
    with spy(Wait, "gradient") as squared:
        default = model.statistics(record)
    with mock.patch.object(Spectral, "of", return_value=None):
        return default, model.statistics(record), not squared.called


@pytest.mark.parametrize("name", ["mmpp", "map", "bmap"])
def test_the_eigenbasis_serves_ordinary_models(name):
    case = CASES[name]
    drawn = case.truth.simulate(arrival_encoding.LEAST_FOR_EIGENBASIS, rng=0)
    default, squared, in_eigenbasis = by_both_routes(case.guess, bm.Arrivals(drawn.gaps, drawn.sizes, tail=2.0))
    assert in_eigenbasis
    assert_statistics(default, [squared])


def test_the_eigenbasis_is_left_before_a_block_turns_defective():
    routes = []
    for distance in [*10.0 ** -np.arange(0, 14, 0.5), 0]:
        model = bm.MAP(*batches([[0, 3], [0, 0]], [[0, 0], [2.5 + distance, 0.5]]))
        default, squared, in_eigenbasis = by_both_routes(model, model.simulate(5000, rng=0))
        assert_statistics(default, [squared])
        routes.append(in_eigenbasis)
    assert routes[0]
    assert not routes[-1]


def test_the_routes_agree_on_random_sparse_models_and_foreign_data():
    rng, routes = np.random.default_rng(0), []
    for _ in range(60):
        n, decades = rng.integers(2, 6), rng.uniform(0, 3)
        D = 10 ** rng.uniform(-decades, decades, (2, n, n)) * (rng.random((2, n, n)) < 0.6)
        D[1] += 0.1 * np.roll(np.eye(n), 1, axis=1)
        gaps = rng.lognormal(rng.uniform(-4, 1), rng.uniform(0.2, 2), 4200)
        default, squared, in_eigenbasis = by_both_routes(bm.MAP(*batches(*D)), bm.Arrivals(gaps))
        assert_statistics(default, [squared], atol=1e-9)
        routes.append(in_eigenbasis)
    assert 5 < sum(routes) < 55


@pytest.mark.parametrize("shortest", [1e-5, 1e-7])
def test_the_eigenbasis_is_left_when_one_gap_cancels_its_terms(shortest):
    model = bm.MAP(*batches(np.diag([1.0, 2], 1), [[0, 0, 0], [0, 0, 0], [4, 0, 0]]))
    record = bm.Arrivals(np.append(model.simulate(5000, rng=0).gaps, shortest))
    default, squared, in_eigenbasis = by_both_routes(model, record)
    assert_statistics(default, [squared])
    assert not in_eigenbasis
