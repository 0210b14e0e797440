import itertools
import math

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import norm

import bimarkov as bm
from families import batches, generator, started
from situations import SITUATIONS

MMPP = SITUATIONS["mmpp"].truth


def of_gaps(gaps):
    centred = gaps - gaps.mean()
    return [*(np.mean(gaps**k) for k in (1, 2, 3)), np.mean(centred[1:] * centred[:-1]) / gaps.var()]


def of_model(model):
    return [*(model.moment(k) for k in (1, 2, 3)), model.correlation()]


@pytest.mark.parametrize(
    ("truth", "family"),
    [
        (MMPP, "mmpp"),
        (bm.MMPP(generator([[0, 2e6], [1e5, 0]]), [4e7, 1e6]), "mmpp"),
        (MMPP, "map"),
        (bm.MAP(*batches([[0, 0], [0, 0]], [[0.2, 0.8], [7, 2]])), "map"),  # neighbours are negatively correlated
        (bm.MAP(*batches([[0, 1.5], [0, 0]], [[0.5, 0], [2, 1]])), "map"),  # gaps vary less than exponential ones
    ],
)
def test_moments_are_matched(truth, family):
    data = truth.simulate(200_000, rng=0)
    model = bm.match_moments(data, family)
    assert model.family == family
    assert of_model(model) == pytest.approx(of_gaps(data.gaps), rel=1e-6)
    if family == "mmpp":
        assert model.rates == pytest.approx(truth.ordered().rates, rel=0.1)
        assert pytest.approx(truth.ordered().Q, rel=0.2) == model.Q


@pytest.mark.parametrize("family", ["mmpp", "map"])
def test_moments_out_of_reach_keep_the_mean_and_then_the_variance(family):
    regular = bm.match_moments(bm.Arrivals(np.full(50, 2.0)), family)
    assert regular.rate == pytest.approx(0.5)
    assert regular.dwell().var() == pytest.approx(4 if family == "mmpp" else 2, rel=1e-3)
    gaps = np.tile([0.01] * 30 + [5.0] * 10, 10)  # too light a tail, and too much memory
    assert of_model(bm.match_moments(bm.Arrivals(gaps), family))[0] == pytest.approx(gaps.mean())
    assert of_model(bm.match_moments(bm.Arrivals(gaps), family))[1] == pytest.approx(np.mean(gaps**2), rel=0.01)


def test_the_moments_lead_a_fit_to_brief_rare_bursts():
    truth = bm.MMPP(generator([[0, 0.193], [0.01, 0]]), [1, 21.7])
    for seed in (29, 97):  # records on which the random starts all miss
        data = truth.simulate(5000, rng=seed)
        assert bm.fit(data, "mmpp", phases=2).log_likelihood > bm.fit(data, truth).log_likelihood - 0.01


def test_the_objective_is_that_of_the_best_path_of_phases():
    model, gaps = started(MMPP.to_map()), [0.9, 0.02, 0.05, 0.01, 2.0]
    steps = [expm(model.D0 * gap) @ model.D1 for gap in gaps]
    best = max(
        model.initial[path[0]]
        * math.prod(step[i, j] for step, (i, j) in zip(steps, itertools.pairwise(path), strict=True))
        for path in itertools.product(range(2), repeat=6)
    )
    with pytest.warns(bm.ConvergenceWarning):
        assert bm.fit_alternating([bm.Arrivals(gaps)] * 2, model, max_iter=0).objective == pytest.approx(
            2 * np.log(best)
        )


def test_alternation_ends_at_the_estimates_for_its_own_path():
    truth = bm.HiddenChain(bm.DiscreteChain([[0.9, 0.1], [0.2, 0.8]], initial=[1, 0]), bm.Gaussian([0, 2], 1))
    y = truth.simulate(2000, rng=0)
    found = bm.fit_alternating(y, truth)
    path, channel, H = found.model.viterbi(y), found.model.channel, found.model.P
    assert channel.means == pytest.approx([y[path == level].mean() for level in (0, 1)])
    assert H[0, 1] == pytest.approx(path[1:][path[:-1] == 0].mean())
    emitted = norm.logpdf(y, channel.means[path], channel.variances[path] ** 0.5).sum()
    assert found.objective == pytest.approx(emitted + np.log(H[path[:-1], path[1:]]).sum())


@pytest.mark.filterwarnings("ignore::bimarkov.ConvergenceWarning")
@pytest.mark.parametrize("name", SITUATIONS)
def test_alternation_never_falls_and_stays_below_the_likelihood(name):
    truth, _, draw = SITUATIONS[name]
    data = draw(truth, 200, 0)
    found = bm.fit_alternating(data, truth, max_iter=8)
    assert found.history[0] <= truth.log_likelihood(data) + 1e-9
    assert found.objective > found.history[0]
    assert np.diff(found.history).min() > -1e-8


def test_alternation_recovers_a_model_whose_path_is_plain():
    truth = bm.MMPP(generator([[0, 0.02], [1, 0]]), [1, 100])
    found = bm.fit_alternating(truth.simulate(5000, rng=0), "mmpp", phases=2).model
    assert found.initial is None
    assert found.rates == pytest.approx(truth.rates, rel=0.1)


def test_each_stretch_of_events_starts_at_an_arbitrary_moment():
    D0, D1 = MMPP.to_map().D0, MMPP.to_map().D1

    def stretch(*waits):
        row = MMPP.stationary @ expm(D0 * waits[0])
        for wait in waits[1:]:
            row = row @ D1 @ expm(D0 * wait)
        return np.log(row.sum())

    wanted = stretch(0.25, 0.5, 0.25) + stretch(1) + stretch(0.5, 0.25)
    assert bm.split_time_log_likelihood(MMPP, bm.Arrivals([0.25, 0.5, 1.75], tail=0.25), 1) == pytest.approx(wanted)


def test_splitting_costs_nothing_where_there_is_no_memory():
    poisson, chain = bm.MMPP([[0]], [5]), bm.ContinuousChain(generator([[0, 1], [3, 0]]))
    mixture = bm.HiddenChain(bm.DiscreteChain([[0.3, 0.7]] * 2), bm.Gaussian([0, 2], 1))
    cases = [(poisson, SITUATIONS[name].draw(poisson, 200, 0)) for name in ("mmpp", "coarse-clock", "counts", "tails")]
    for model, data in [*cases, (chain, chain.simulate(200, 0)), (mixture, mixture.simulate(200, 0))]:
        assert bm.split_time_log_likelihood(model, data, 3) == pytest.approx(model.log_likelihood(data))


def test_the_split_time_estimate_is_near_that_of_greatest_likelihood():
    data = MMPP.simulate(10_000, rng=0)
    split, best = bm.fit_split_time(data, "mmpp", 20, phases=2), bm.fit(data, MMPP)
    assert split.objective == pytest.approx(bm.split_time_log_likelihood(split.model, data, 20))
    assert split.objective > bm.split_time_log_likelihood(best.model, data, 20)
    assert best.log_likelihood - split.model.log_likelihood(data) < 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bm.match_moments(bm.Arrivals([1, 2])), "at least three"),
        (lambda: bm.match_moments(bm.Counts([1, 2, 3], 1)), "Give Arrivals"),
        (lambda: bm.match_moments(bm.Arrivals([1, 2, 3], [1, 2, 1])), "batches"),
        (lambda: bm.fit_split_time(bm.Arrivals([1, 2]), MMPP, 1e-9), "at most 1,000,000"),
        (lambda: bm.fit_split_time(bm.Arrivals([1, 2]), MMPP, 0), "length is 0"),
        (lambda: bm.fit_split_time(bm.Arrivals([1, 2]), started(MMPP), 1), "initial law"),
        (lambda: bm.fit_alternating(bm.Arrivals([1, 2]), MMPP, phases=2), "only to a family"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(bm.InputError, match=message):
        call()
