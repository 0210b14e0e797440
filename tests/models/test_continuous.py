"""What the continuous-time families say of themselves, their conversions, and what they refuse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import expm

import bimarkov as bm
from bimarkov.errors import ImpossibleDataError, InputError
from families import CASES, batches, generator, joint_generator, matrices, started
from reference import laws

pytestmark = pytest.mark.usefixtures("short_stripes")

MMPP, MAP, BMAP, MMMP = (CASES[name].truth for name in ("mmpp", "map", "bmap", "mmmp"))
CHAIN, UNEQUAL = CASES["continuous"].truth, CASES["continuous-unequal-levels"].truth
ERLANG = bm.PhaseType([1, 0, 0], [[-2, 2, 0], [0, -2, 2], [0, 0, -2]])
Q = [[-1, 1], [2, -2]]


@pytest.mark.parametrize("model", [MMPP, MAP, BMAP, CASES["mmpp-cycle-with-a-zero-rate"].truth])
def test_laws_of_arrival_models(model):
    D = np.array(matrices(model))
    entry, times = laws.event_stationary(D), np.linalg.inv(-D[0])
    sampled, ones = times @ sum(D[1:]), np.ones(len(entry))
    mean, second = entry @ times @ ones, 2 * entry @ times @ times @ ones
    joint = entry @ times @ np.linalg.matrix_power(sampled, 3) @ times @ ones
    assert_allclose(model.stationary, laws.stationary(sum(D)), rtol=1e-12)
    assert_allclose(model.entry, entry, rtol=1e-12)
    assert_allclose(model.sampled, sampled, rtol=1e-12)
    assert_allclose(model.transition(0.7), expm(0.7 * sum(D)), rtol=1e-12)
    assert_allclose([1 / model.rate, model.moment(1), model.moment(2)], [mean, mean, second], rtol=1e-12)
    assert model.correlation(3) == pytest.approx((joint - mean**2) / (second - mean**2), rel=1e-10)
    assert model.dwell().pdf(0.4) == pytest.approx(entry @ expm(0.4 * D[0]) @ sum(D[1:]) @ ones, rel=1e-12)


@pytest.mark.parametrize("model", [CHAIN, UNEQUAL, MMMP])
def test_laws_of_chains_with_levels(model):
    G, level = joint_generator(model), laws.level_of_states(model.phases)
    within, entry = G * (level[:, None] == level), laws.entry_law(G, model.phases)
    assert_allclose(model.entry, entry, rtol=1e-12)
    assert_allclose(model.sampled, np.linalg.solve(-within, G - within), atol=1e-14)
    for index, label in enumerate(model.labels):
        survival = (laws.given_level(entry, model.phases, index) @ expm(within * 0.8)).sum()
        assert model.dwell(label).sf(0.8) == pytest.approx(survival, rel=1e-12)


def test_correlations_between_dwells_are_those_of_a_simulation():
    record = CHAIN.simulate(400_001, rng=0)
    first, second = record.durations[record.levels[0] :][:400_000].reshape(-1, 2).T
    found = [CHAIN.correlation(1, 0), CHAIN.correlation(1, 0, 1), CHAIN.correlation(2, 1, 0)]
    pairs = (first[:-1], first[1:]), (first, second), (second[:-2], first[2:])
    assert_allclose(found, [np.corrcoef(*pair)[0, 1] for pair in pairs], atol=0.01)
    assert min(found) > 0.1


@pytest.mark.parametrize("model", [MMPP, started(MMPP)])
def test_conversions_keep_the_likelihood(model):
    record = MMPP.simulate(50, rng=0)
    dwells, expected = bm.Dwells(np.arange(50) % 2, record.gaps), pytest.approx(model.log_likelihood(record), rel=1e-12)
    assert model.to_map().log_likelihood(record) == expected
    assert model.to_bmap().log_likelihood(record) == expected
    for chain in (model.to_chain(), model.to_map().to_chain(), model.to_mmmp(), model.to_mmmp().to_chain()):
        assert chain.log_likelihood(dwells) == expected


def test_a_bmap_is_a_chain_that_counts_modulo_its_largest_batch():
    record = BMAP.simulate(50, rng=0)
    dwells = bm.Dwells(np.cumsum([0, *record.sizes]) % 4, [*record.gaps, 0], censored=True)
    assert BMAP.to_chain().log_likelihood(dwells) == pytest.approx(BMAP.log_likelihood(record), rel=1e-12)


def test_aggregation_sorts_the_states_by_label():
    rates = generator([[0, 1, 2], [3, 0, 4], [5, 6, 0]])
    chain = bm.ContinuousChain.aggregate(rates, ["shut", "open", "shut"], [0.2, 0.3, 0.5])
    assert (chain.labels, chain.phases) == (("open", "shut"), (1, 2))
    assert_allclose(chain.G, rates[np.ix_([1, 0, 2], [1, 0, 2])])
    assert_allclose(chain.initial, [0.3, 0.2, 0.5])


@pytest.mark.parametrize(
    ("model", "level", "phase"),
    [
        (MMPP, False, True),
        (bm.MMPP(Q, [3, 3]), True, True),
        (MMMP, False, True),
        (bm.MMMP(Q, [Q, Q]), True, True),
        (CHAIN, False, False),
        (bm.ContinuousChain(generator([[0, 1, 2, 0], [3, 0, 1, 1], [4, 1, 0, 7], [0, 5, 2, 0]]), 2), True, False),
    ],
)
def test_whether_each_component_is_markov_alone(model, level, phase):
    assert (model.level_is_markov(), model.phase_is_markov()) == (level, phase)


@pytest.mark.parametrize("method", ["pdf", "logpdf", "cdf", "sf", "logsf"])
def test_an_erlang_law_is_scipys_gamma(method):
    x = np.array([[-1, 0, 1e-40, 1e-3], [0.5, 4, 30, 300]])
    assert_allclose(getattr(ERLANG, method)(x), getattr(stats.gamma(3, scale=0.5), method)(x), rtol=1e-10, atol=1e-15)


def test_quantiles_moments_and_samples_of_an_erlang_law():
    gamma, q = stats.gamma(3, scale=0.5), [-0.1, 0, 1e-30, 0.5, 1 - 1e-12, 1]
    assert_allclose(ERLANG.ppf(q), gamma.ppf(q), rtol=1e-10)
    assert_allclose([ERLANG.mean(), ERLANG.std(), ERLANG.moment(4)], [gamma.mean(), gamma.std(), gamma.moment(4)])
    samples = ERLANG.rvs(5000, random_state=0)
    assert stats.kstest(samples, gamma.cdf).pvalue > 0.01
    assert ERLANG.to_map().log_likelihood(bm.Arrivals(samples)) == pytest.approx(gamma.logpdf(samples).sum(), rel=1e-12)
    censored = gamma.logpdf(1) + gamma.logsf(2)
    assert ERLANG.log_likelihood(bm.Arrivals([1], tail=2)) == pytest.approx(censored, rel=1e-12)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: bm.Arrivals([1, -2]), r"gaps\[1\] is -2"),
        (lambda: bm.Arrivals([1, 2, np.nan]), r"gaps\[2\] is nan"),
        (lambda: bm.Arrivals([np.inf]), r"gaps\[0\] is inf"),
        (lambda: bm.Arrivals([1, "two"]), r"gaps\[1\]"),
        (lambda: bm.MMPP([[-1, 1], [2, -1.7]], [1, 2]), r"Row 1 of Q sums to 0.3, not 0. Set Q\[1, 1\] to -2\."),
        (lambda: bm.MMPP([[1, -1], [2, -2]], [1, 2]), r"Q\[0, 1\] is -1. A rate off the diagonal cannot be negative"),
        (lambda: bm.MMPP(Q, [1, np.nan]), r"rates\[1\] is nan. Give a finite"),
        (lambda: bm.MMPP(Q, [1, -1]), r"rates\[1\] is -1"),
        (lambda: bm.MMPP(Q, [1, 1e308]), r"rates\[1\] is 1e\+308. Use a smaller unit"),
        (lambda: bm.MMPP(Q, [1, 2, 3]), r"rates has shape \(3,\). Give it the shape \(2,\)"),
        (lambda: bm.MMPP(Q, [1, 2j]), "rates holds values of type complex"),
        (lambda: bm.MMPP(Q, [1, 2], [0.5, 0.6]), "initial sums to 1.1, not 1"),
        (lambda: bm.MMPP([[-1, 1], [2]], [1, 2]), "Q is not an array of numbers"),
        (lambda: bm.MMPP([[-1, 1], [0, 0]], [1, 2]), "cannot get from state 1 to state 0.*initial"),
        (lambda: bm.MMPP(np.zeros((257, 257)), np.ones(257)), "257 states, but the limit is 256"),
        (lambda: bm.MMPP(np.multiply(Q, 1e301), [1, 2]), r"Q\[0, 0\] is -1e\+301. Use a smaller unit"),
        (lambda: bm.MAP(Q, np.eye(2)), r"Row 0 of D0 \+ D1 sums to 1, not 0. Set D0\[0, 0\] to -2\."),
        (lambda: bm.BMAP([Q]), "only one matrix"),
        (lambda: bm.BMAP([[[-1]], [[2]], [[-1]]]), r"D\[2, 0, 0\] is -1"),
        (lambda: bm.MMMP(Q, [Q, [[-1, 1], [1, -3]]]), r"Row 1 of generators\[1\] sums to -2"),
        (lambda: bm.ContinuousChain(Q, [1, 2]), "makes 3 states. Make it add up to 2"),
        (lambda: bm.ContinuousChain(Q, [[1], 1]), r"phases\[0\] is \[1\]"),
        (lambda: bm.PhaseType([1, 0], Q), "From phase 0 the chain never leaves"),
        (lambda: MMPP.log_likelihood(np.ones(3)), r"MMPP cannot use.*Arrivals\(gaps\)"),
        (lambda: CHAIN.log_likelihood(bm.Arrivals([1])), r"Dwells\(levels, durations\)"),
        (lambda: UNEQUAL.log_likelihood(bm.Dwells(["a", "z"], [1, 1])), "well 1.*'z'"),
        (lambda: MMPP.smooth(bm.Arrivals([1, 2]), at=[0, 4]), r"at\[1\] is 4. Give times from 0 to"),
        (lambda: MMPP.predict(bm.Arrivals([1]), -1), "horizon is -1"),
        (lambda: MMPP.predict(bm.Arrivals([1]), np.timedelta64(100, "ms")), "horizon holds values of type timedelta"),
        (lambda: MMPP.simulate(2.5), "n is 2.5. Give a whole number"),
        (lambda: bm.MMPP(Q, [0, 0]).simulate(1), "no events"),
        (lambda: bm.MMPP(Q, [1e200, 2e200]).log_likelihood(bm.Arrivals([1, 1e200])), "Gap 1 lasts 1e.200.*same unit"),
    ],
)
def test_bad_input_gets_one_message_with_the_place_and_the_remedy(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


@pytest.mark.parametrize(
    ("model", "data", "place"),
    [
        (BMAP, bm.Arrivals([1, 1, 1], [1, 2, 3]), "Gap 1 has probability zero"),
        (BMAP, bm.Arrivals([1, 1], [1, 4]), "Event 1 is a batch of 4"),
        (BMAP, [bm.Arrivals([1]), bm.Arrivals([1] * 9000, [1] * 8999 + [2])], "Gap 8999 of record 1 has"),
        (ERLANG.to_map(), bm.Arrivals([1, 1, 0, 1], resolution=0), "Gap 2 has probability zero"),
        (ERLANG, np.array([1, 0, 1]), "Sample 1 has probability zero"),
        (bm.ContinuousChain(generator(np.roll(np.eye(3), 1, 1))), bm.Dwells([0, 1, 0], [1, 1, 1]), "Dwell 2 has"),
        (bm.ContinuousChain(Q, initial=[1, 0]), bm.Dwells([1, 0], [1, 1]), "Dwell 0 is in a level where"),
        (bm.MAP(*batches([[0, 0], [0, 0]], [[0, 1], [0, 0]]), [1, 0]), bm.Arrivals([1, 1]), "Gap 1 has"),
    ],
)
def test_a_forbidden_observation_is_located(model, data, place):
    for verb in (model.log_likelihood, model.smooth, model.gradient, lambda data: bm.fit(data, model)):
        with pytest.raises(ImpossibleDataError, match=place):
            verb(data)
