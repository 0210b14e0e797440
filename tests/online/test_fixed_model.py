"""Under a fixed model, the forward-only recursions must give what the forward-backward sweep gives."""

import numpy as np
import pytest
from scipy import stats

import bimarkov as bm
from bimarkov.data.records import as_records
from families import CASES, STICKY, assert_close, assert_statistics, generator, started
from streams import GUESSES, IN_TIME, MODELS, Laplace, fed, part, record, unfinished


def assert_causal(model, data):
    causal, expected = fed(bm.CausalStatistics(model), data), model.statistics(data)
    assert_statistics(causal.statistics, [expected], atol=1e-11)
    if not isinstance(getattr(model, "channel", None), bm.Autoregression):  # whose moments are about another origin
        for name, sums in expected.moments.items():
            assert_close(causal.statistics.moments[name], sums, atol=1e-10)
    return causal


@pytest.mark.parametrize("name", MODELS)
def test_statistics_and_score_equal_the_sweeps(name):
    for model in (GUESSES[name], *[started(MODELS[name])] * (name != "phase-type")):
        causal = assert_causal(model, record(name))
        expected = model.encode(as_records(record(name))[0]).expect(model).gradient
        held = {
            key: np.where((model.free[key] == 0) & (key not in ("means", "levels")), 0, x)
            for key, x in expected.items()
        }
        for key, gradient in model._by_constructor_name(held).items():
            assert_close(causal.gradient[key], gradient, atol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_statistics_equal_the_slow_twins(name):
    twin = CASES[name].twin(MODELS[name], record(name, 7))
    assert_statistics(fed(bm.CausalStatistics(MODELS[name]), record(name, 7)).statistics, [twin], atol=1e-11)


@pytest.mark.parametrize("name", IN_TIME)
def test_time_may_pass_without_an_event(name):
    model, data = MODELS[name], unfinished(record(name, 40))
    causal = assert_causal(model, data)
    assert_close(causal.state, model.predict(data, 0))
    whole, pieces = (
        fed(bm.CausalStatistics(model), record(name, 40)),
        fed(bm.CausalStatistics(model), part(data, 0, 39)),
    )
    if isinstance(data, bm.Dwells):
        pieces.wait(data.durations[-1] / 4, data.levels[-1])
        pieces.wait(data.durations[-1] / 4, data.levels[-1])
        pieces.update(bm.Dwells(data.levels[-1:], data.durations[-1:] / 2))
    else:
        pieces.wait(data.gaps[-1] / 4)
        pieces.wait(data.gaps[-1] / 4)
        pieces.update(data.gaps[-1] / 2 if data.sizes is None else bm.Arrivals(data.gaps[-1:] / 2, data.sizes[-1:]))
    assert_statistics(pieces.statistics, [whole.statistics])


@pytest.mark.parametrize("name", MODELS)
def test_filter_prediction_and_fixed_lag_smoother(name):
    model, data, live = MODELS[name], record(name, 40), bm.StreamFilter(MODELS[name], lag=3)
    trace = bm.StreamFilter(model).trace(data)
    assert_close(trace.states, model.filter(data))
    for end in (1, 2, 3, 4, 5, 7, 10, 30, 40):
        live.update(part(data, live.observations, end))
        assert_close(live.smoothed, model.smooth(part(data, 0, end))[max(end - 4, 0)])
        assert_close([live.log_likelihood, trace.log_likelihood[end - 1]], model.log_likelihood(part(data, 0, end)))
    assert_close(live.predict([1, 5]), model.predict(data, [1, 5]))
    if isinstance(model, bm.HiddenChain):
        for found, expected in zip(live.forecast(2), model.forecast(data, 2), strict=True):
            assert found is expected is None or np.allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("name", [name for name in MODELS if name.startswith("hidden") and "categorical" not in name])
def test_missing_samples_and_components(name):
    data = record(name).astype(float)
    data[np.random.default_rng(0).random(data.shape) < 0.2] = np.nan
    data[:2] = data[100:200] = np.nan
    assert_causal(MODELS[name], data)


def test_a_missing_level_and_a_users_channel():
    chain = bm.DiscreteChain(MODELS["discrete"].H, [2, 1])
    assert_causal(chain, np.array([np.nan, 0, 0, np.nan, np.nan, 1, 0, np.nan]))
    model = bm.HiddenChain(STICKY, Laplace(centres=[0, 3]))
    assert_causal(model, model.simulate(200, rng=0))


def test_a_state_that_underflows_comes_back():
    chain = bm.DiscreteChain([[0.999, 0.001], [0, 1]], initial=[1, 0])
    data = np.random.default_rng(0).normal(np.repeat([0, 20, 0], [50, 100, 1000]))
    causal = assert_causal(bm.HiddenChain(chain, bm.Gaussian([0, 20], 1)), data)
    assert causal.state[0] > 0.99


@pytest.mark.parametrize("gap", [0, 1e-9, 3, 200, 1e5])
def test_waits_of_any_length(gap):
    data = bm.Arrivals([0.1, gap, 0.3, 0.01], resolution=0)
    assert_causal(MODELS["mmpp"], data)
    assert_causal(
        bm.MMPP(np.zeros((2, 2)), [1, 900], [0.5, 0.5]), bm.Arrivals([min(gap, 3)] + [1e-4] * 600, resolution=0)
    )
    erlang = bm.ContinuousChain(generator([[0, 2, 0, 0], [0, 0, 2, 0], [0, 0, 0, 2], [700, 0, 0, 0]]), [3, 1])
    assert_causal(erlang, bm.Dwells([0, 1, 0], [gap + 1e-9, min(gap, 1), 2]))


@pytest.mark.parametrize("name", MODELS)
def test_the_auxiliary_function_has_the_likelihoods_slope_and_bounds_its_gain(name):
    model, other, data = GUESSES[name], MODELS[name], record(name)
    causal = fed(bm.CausalStatistics(model), data)

    def between(share):
        return model.with_free({key: x + share * (other.free[key] - x) for key, x in model.free.items()})

    def gain(function, share):
        return function(between(share)) - function(between(-share if share < 0.01 else 0))

    def likelihood(candidate):
        return candidate.log_likelihood(data)

    assert_close(gain(causal.auxiliary, 1e-5), gain(likelihood, 1e-5), rtol=1e-6)
    assert gain(causal.auxiliary, 0.5) < gain(likelihood, 0.5)


def test_the_auxiliary_function_of_a_single_state_is_the_likelihood():
    one, counts = bm.DiscreteChain([[1]]), [3, 0, 7, 2]
    causal = fed(bm.CausalStatistics(bm.HiddenChain(one, bm.Poisson([1]))), counts)
    assert_close(causal.auxiliary(bm.HiddenChain(one, bm.Poisson([4]))), stats.poisson.logpmf(counts, 4).sum())
    with pytest.raises(bm.InputError, match="family and size"):
        causal.auxiliary(MODELS["mmpp"])


@pytest.mark.parametrize(
    ("there", "back", "rates"), [(1e-9, 1e-9, [2, 2]), (1, 0, [1, 2]), (1e-12, 3, [40, 0.01]), (50, 70, [0.1, 1])]
)
def test_two_phases_whose_eigenvalues_meet_or_lie_far_apart(there, back, rates):
    model = bm.MMPP([[-there, there], [back, -back]], rates, [0.5, 0.5])
    data = bm.Arrivals(np.random.default_rng(0).permutation(np.geomspace(1e-6, 8, 60)))
    found, expected = fed(bm.CausalStatistics(model), data).statistics, model.statistics(data)
    for name in ("log_likelihood", "jumps", "occupation", "events"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-9)
