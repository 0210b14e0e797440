"""Hidden chains against enumeration, the recursions in logarithms, hmmlearn and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from hmmlearn import hmm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.linalg import expm

import bimarkov as bm
from reference import discrete

pytestmark = pytest.mark.usefixtures("short_stripes")

H = np.array([[0.6, 0.3, 0.1], [0.0, 0.7, 0.3], [0.25, 0.05, 0.7]])
COVARIANCES = np.array([[[1.0, 0.6, 0.1], [0.6, 2.0, -0.4], [0.1, -0.4, 0.7]], np.eye(3) * 0.5 + 0.2])
MEANS = np.array([[0.0, 1.0, -1.0], [2.0, 0.0, 0.5]])


class Laplace(bm.Channel):
    positive = ("scales",)

    def log_density(self, samples):
        return -np.abs(samples[:, None]) / self.scales - np.log(2 * self.scales)

    def reestimate(self, samples, weights):
        return Laplace(scales=np.abs(samples) @ weights / weights.sum(axis=0))

    def sample(self, laws, rng):
        return rng.laplace(0, self.scales[laws])


def vector_logs(y, covariances):
    return [
        [
            stats.multivariate_normal(m[k], c[np.ix_(k, k)]).logpdf(row[k]) if k.any() else 0.0
            for m, c in zip(MEANS, covariances, strict=True)
        ]
        for row, k in zip(y, y == y, strict=True)
    ]


def lagged_logs(y):
    one, two = np.append(np.nan, y)[:-1, None], np.append([np.nan] * 2, y)[:-2, None]
    return stats.norm([0.0, 1.0] + one * [0.5, -0.3] + two * [0.2, 0.1], [1.0, 0.5]).logpdf(y[:, None])


TABLE = np.array([[0.7, 0.3, 0.0], [0.1, 0.3, 0.6]])
CHANNELS = {
    "scalar": (bm.Gaussian([0, 2], [1, 0.25]), lambda y: stats.norm([0, 2], [1, 0.5]).logpdf(y[:, None])),
    "per state": (bm.Gaussian([0, 1, 3], 1), lambda y: stats.norm([0, 1, 3]).logpdf(y[:, None])),
    "diagonal": (bm.Gaussian(MEANS, COVARIANCES.diagonal(0, 1, 2)), lambda y: vector_logs(y, COVARIANCES * np.eye(3))),
    "full": (bm.Gaussian(MEANS, COVARIANCES), lambda y: vector_logs(y, COVARIANCES)),
    "patchy": (bm.Gaussian(MEANS, COVARIANCES), lambda y: vector_logs(y, COVARIANCES)),
    "poisson": (bm.Poisson([0.5, 4]), lambda y: stats.poisson([0.5, 4]).logpmf(y[:, None])),
    "large counts": (bm.Poisson([9000, 9150]), lambda y: stats.poisson([9000, 9150]).logpmf(y[:, None])),
    "categorical": (
        bm.Categorical(TABLE),
        lambda y: stats.bernoulli(sum((y[:, None] == s) * TABLE[:, s] for s in range(3)) + np.isnan(y)[:, None]).logpmf(
            1
        ),
    ),
    "autoregression": (bm.Autoregression([0, 1], [[0.5, 0.2], [-0.3, 0.1]], [1, 0.25]), lagged_logs),
    "own": (Laplace(scales=[0.5, 3]), lambda y: stats.laplace(0, [0.5, 3]).logpdf(y[:, None])),
}


def example(name, length, initial=None):
    """A model, a record with some samples missing, and each state's log-density for it."""
    channel, log_densities = CHANNELS[name]
    model = bm.HiddenChain(bm.DiscreteChain(H, [2, 1], initial), channel)
    y = model.simulate(length, rng=1).astype(float)
    y[4::17] = np.nan
    if name in ("diagonal", "patchy"):
        y[1::5, 0] = y[2::7, 2] = np.nan
    logs = np.array(log_densities(y))
    return model, y, np.where(np.isnan(logs), 0.0, logs)[:, model.laws]


def assert_matches(model, y, truth):
    assert model.log_likelihood(y) == pytest.approx(truth.log_likelihood, rel=1e-11)
    assert_allclose(model.filter(y), truth.filtered, atol=1e-9)
    assert_allclose(model.smooth(y), truth.smoothed, atol=1e-9)
    statistics = model.statistics(y)
    assert_allclose(statistics.jumps, truth.jumps, rtol=1e-8, atol=1e-9)
    assert_allclose(statistics.occupation, truth.smoothed.sum(axis=0), rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("name", CHANNELS)
def test_agrees_with_every_path(name):
    model, y, logs = example(name, 6, [0.2, 0.5, 0.3])
    truth = discrete.enumerate_hidden(H, model.initial, logs)
    assert_matches(model, y, truth)
    assert_array_equal(model.viterbi(y, states=True), truth.path)
    assert_array_equal(model.viterbi(y), truth.path == 2)
    assert_array_equal(model.decode(y), truth.smoothed[:, 2] > 0.5)


@pytest.mark.parametrize("name", CHANNELS)
def test_agrees_with_logarithms_across_stripes(name):
    model, y, logs = example(name, 300)
    assert_matches(model, y, discrete.hidden(H, None, logs))


@pytest.mark.parametrize("name", CHANNELS)
def test_channel_gradient_is_the_slope(name):
    model, y, _ = example(name, 200)
    gradient, rng = model.gradient(y), np.random.default_rng(0)
    for key, values in model.channel.arguments().items():
        if key == "symbols":
            continue
        change = 1e-6 * rng.normal(size=values.shape) * (values if key == "probabilities" else 1 + np.abs(values))
        change = change + change.mT if change.ndim == 3 else change

        def moved(new, key=key):
            new = new / new.sum(axis=1, keepdims=True) if key == "probabilities" else new
            channel = type(model.channel)(**model.channel.arguments() | {key: new})
            return bm.HiddenChain(model.chain, channel).log_likelihood(y)

        slope = (moved(values + change) - moved(values - change)) / 2
        assert (gradient[key] * change).sum() == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("name", CHANNELS)
def test_em_rises_and_the_default_ends_where_the_gradient_vanishes(name):
    model, y, _ = example(name, 1500)
    assert np.diff(bm.fit(y, model, method="em", max_iter=15, tol=0).history).min() > 0
    fit = bm.fit(y, model, tol=1e-12)
    assert fit.converged
    assert fit.iterations < 400
    gradient = fit.model.gradient(y)
    for key, values in fit.model.channel.arguments().items():
        if key != "symbols":
            assert np.abs(gradient[key] * np.sqrt(np.abs(values))).max() < 0.02


def test_own_channel_with_too_many_samples_to_gather():
    model = example("own", 10)[0]
    y = model.simulate(70_000, rng=0)
    weights = np.add.reduceat(model.smooth(y), [0, 2], axis=1)
    stepped = bm.fit(y, model, method="em", max_iter=1, tol=0).model
    assert_allclose(stepped.channel.scales, np.abs(y) @ weights / weights.sum(axis=0), rtol=1e-10)
    fit = bm.fit(y[:4000], "hidden", levels=2, channel=Laplace(scales=1))
    assert_allclose(fit.model.channel.scales, [0.5, 3], rtol=0.2)


def test_sampled_paths_have_the_posterior_law():
    model, y, logs = example("scalar", 7)
    truth = discrete.enumerate_hidden(H, None, logs)
    drawn, again = model.sample_paths([y, y], 10_000, rng=0, states=True)
    for paths in (drawn, again):
        assert_allclose((paths[:, :, None] == np.arange(3)).mean(axis=0), truth.smoothed, atol=0.02)
        jumps = np.bincount((3 * paths[:, :-1] + paths[:, 1:]).ravel(), minlength=9).reshape(3, 3)
        assert_allclose(jumps / len(paths), truth.jumps, atol=0.04)
        assert jumps[1, 0] == 0


def test_viterbi_with_many_states_and_records():
    rng = np.random.default_rng(0)
    P, means = rng.dirichlet(np.ones(40), 40), np.arange(40.0)
    model = bm.HiddenChain(bm.DiscreteChain(P), bm.Gaussian(means, 4))
    records = [model.simulate(n, rng) for n in (1, 1700, 30)]
    for y, path in zip(records, model.viterbi(records), strict=True):
        assert_array_equal(path, discrete.hidden(P, None, stats.norm(means, 2).logpdf(y[:, None])).path)


@pytest.mark.parametrize(
    "P",
    [
        [[0.9, 0.1, 0], [0, 0.8, 0.2], [0.3, 0, 0.7]],  # the overlaps settle every seam
        np.eye(3) * (1 - 3e-9) + 1e-9,  # they do not
        [[0, 1, 0], [0, 0, 1], [1, 0, 0]],  # nothing is ever forgotten
    ],
)
def test_viterbi_across_seams(P):
    model = bm.HiddenChain(bm.DiscreteChain(P, initial=[0.2, 0.3, 0.5]), bm.Gaussian([0, 0.3, 1], 1))
    y = np.random.default_rng(0).normal(np.repeat([0.15, 1, 0.6], 40_000))
    assert_array_equal(model.viterbi(y), model.to_hmmlearn().predict(y[:, None]))


def test_records_checked_together_are_the_records_checked_alone():
    model, y, _ = example("scalar", 60)
    records = [y[:7], np.arange(5), y[7:].astype(np.float32)]
    assert model.log_likelihood(records) == pytest.approx(sum(map(model.log_likelihood, records)), rel=1e-12)
    with pytest.raises(bm.InputError, match=r"Record 1: series\[2\] is inf"):
        model.log_likelihood([y, np.array([0, 1, np.inf])])


@pytest.mark.parametrize("name", ["scalar", "full", "poisson", "autoregression"])
@pytest.mark.parametrize("horizon", [1, 3])
def test_forecast_has_the_moments_of_continuations(name, horizon):
    model, y, _ = example(name, 30)
    rng, count = np.random.default_rng(0), 60_000
    states, recent = rng.choice(3, count, p=model.filter(y)[-1]), [y[-2], y[-1]]
    for _ in range(horizon):
        states = (rng.random(count)[:, None] > H.cumsum(axis=1)[states]).sum(axis=1)
        laws = model.laws[states]
        if name == "autoregression":
            c, (one, two), v = (
                model.channel.intercepts[laws],
                model.channel.coefficients[laws].T,
                model.channel.variances[laws],
            )
            recent.append(rng.normal(c + one * recent[-1] + two * recent[-2], np.sqrt(v)))
        else:
            recent.append(model.channel.sample(laws, rng))
    forecast = model.forecast(y, horizon)
    assert_allclose(forecast.weights, np.bincount(laws) / count, atol=0.01)
    assert_allclose(forecast.mean, recent[-1].mean(axis=0), atol=0.03)
    assert_allclose(forecast.variance, np.cov(recent[-1].T), rtol=0.03, atol=0.03)


def test_forecast_of_a_symbol_is_a_ratio_of_likelihoods():
    model = bm.HiddenChain(bm.DiscreteChain(H, [2, 1]), bm.Categorical(TABLE, ["a", "b", "c"]))
    y = list("abcca")
    ratios = [np.exp(model.log_likelihood([*y, symbol]) - model.log_likelihood(y)) for symbol in "abc"]
    assert_allclose(model.forecast(y).probabilities, ratios, rtol=1e-12)


def test_continuous_chain_is_its_sampled_chain():
    G = (H - np.eye(3)) * 7
    channel = CHANNELS["scalar"][0]
    model = bm.HiddenChain(bm.ContinuousChain(G, [2, 1]), channel, dt=0.05)
    y = model.simulate(30_000, rng=0)
    same = bm.HiddenChain(bm.DiscreteChain(expm(G * 0.05), [2, 1]), channel)
    assert model.log_likelihood(y) == pytest.approx(same.log_likelihood(y), rel=1e-12)
    assert model.statistics(y).occupation.sum() == pytest.approx(0.05 * 29_999)
    fitted = bm.fit(y, "hidden", levels=2, phases=[2, 1], dt=0.05).model
    assert_allclose([fitted.dwell(a).mean() for a in (0, 1)], [model.dwell(a).mean() for a in (0, 1)], rtol=0.06)


PEERS = {
    "per state": {"covars_prior": 0, "covars_weight": 0},
    "diagonal": {"covars_prior": 0, "covars_weight": 0},
    "full": {"covars_prior": 0, "covars_weight": 0},
    "poisson": {},
    "categorical": {},
}


@pytest.mark.parametrize("name", PEERS)
def test_agrees_with_hmmlearn(name):
    channel = CHANNELS[name][0]
    P = H if len(channel) == 3 else np.array([[0.9, 0.1], [0.3, 0.7]])
    model = bm.HiddenChain(bm.DiscreteChain(P, initial=np.ones(len(P)) / len(P)), channel)
    records = [model.simulate(n, rng=n) for n in (900, 40, 2)]
    X, lengths = np.concatenate(records).reshape(942, -1), [900, 40, 2]
    peer = model.to_hmmlearn(n_iter=10, tol=-np.inf, implementation="log", **PEERS[name])
    assert bm.HiddenChain.from_hmmlearn(peer) == model
    assert model.log_likelihood(records) == pytest.approx(peer.score(X, lengths), rel=1e-11)
    assert_allclose(np.concatenate(model.smooth(records)), peer.predict_proba(X, lengths), atol=1e-9)
    assert_array_equal(np.concatenate(model.viterbi(records)), peer.predict(X, lengths))
    ours = bm.fit(records, model, method="em", max_iter=10, tol=0, initial="estimate").model
    theirs = bm.HiddenChain.from_hmmlearn(peer.fit(X, lengths))
    for key, values in theirs.free.items():
        assert_allclose(ours.free[key], values, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("covariance", ["spherical", "tied", "diag", "full"])
def test_takes_every_kind_of_hmmlearn_covariance(covariance):
    y = bm.HiddenChain(bm.DiscreteChain(H, [2, 1]), CHANNELS["full"][0]).simulate(200, rng=0)
    peer = hmm.GaussianHMM(2, covariance, random_state=0, n_iter=2).fit(y)
    assert bm.HiddenChain.from_hmmlearn(peer).log_likelihood(y) == pytest.approx(peer.score(y), rel=1e-11)


def test_autoregression_agrees_with_statsmodels(shared_data):
    from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

    y = pd.read_csv(shared_data / "series/rgnp.csv").iloc[:, -1].to_numpy()
    peer = MarkovRegression(y[2:], 2, exog=np.column_stack([y[1:-1], y[:-2]]), switching_variance=True)
    model = bm.fit(y, "hidden", levels=2, channel="autoregression", lags=2).model
    channel = model.channel
    params = np.concatenate([model.P[:, 0], channel.intercepts, channel.coefficients.T.ravel(), channel.variances])
    assert model.log_likelihood(y) == pytest.approx(peer.loglike(params), rel=1e-11)
    assert_allclose(
        model.smooth(y)[2:], peer.smooth(params, cov_type="none").smoothed_marginal_probabilities, atol=1e-9
    )


@pytest.mark.parametrize("burst", [100, 1])
@pytest.mark.parametrize("name", ["gaussian", "poisson"])
def test_a_state_that_was_all_but_ruled_out_returns(name, burst):
    P = np.array([[0.99, 0.01], [0.0, 1.0]])
    channel = bm.Gaussian([0, 60], 1) if name == "gaussian" else bm.Poisson([1, 900])
    model = bm.HiddenChain(bm.DiscreteChain(P, initial=[1, 0]), channel)
    rng = np.random.default_rng(0)
    y = channel.sample(np.repeat([0, 1, 0], [200, burst, 900]), rng).astype(float)
    truth = discrete.hidden(P, model.initial, channel.log_density(y))
    assert_matches(model, y, truth)
    assert_array_equal(model.viterbi(y), truth.path)
    assert_array_equal(model.sample_paths(y, rng=0)[0, :-5], truth.path[:-5])


def test_a_wild_sample_leaves_the_likelihood_exact():
    model, y, _ = example("scalar", 400)
    y[[0, 250]] = 3e4, -5e3
    logs = np.nan_to_num(CHANNELS["scalar"][1](y))[:, model.laws]
    truth = discrete.hidden(H, None, logs - logs.max(axis=1, keepdims=True))  # or the twin would lose digits
    truth.log_likelihood += logs.max(axis=1).sum()
    assert_matches(model, y, truth)


def test_pandas_keeps_its_index():
    model, y, _ = example("scalar", 20)
    series = pd.Series(y, pd.date_range("2020", periods=20))
    for verb in (model.filter, model.smooth, model.decode, model.viterbi):
        assert verb(series).index.equals(series.index)
        assert_array_equal(verb(series), verb(y))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("poisson", [1, 2, 2.5], r"Sample 2 is 2.5, which is not a count"),
        ("poisson", [[1, 2], [0, -1]], r"Sample 1 of record 1 is -1"),
        ("categorical", [np.nan, 0, 7], r"Sample 2 is 7, but the model knows only \[0, 1, 2\]"),
        ("scalar", [0, np.inf], r"series\[1\] is inf"),
        ("scalar", np.zeros((5, 2)), "2 components, but the channel's means have 1"),
        ("scalar", ["a", "b"], "Sample 0 is 'a'"),
        ("full", [np.zeros((5, 3)), np.zeros((5, 2))], "Record 1 is"),
        ("scalar", bm.Arrivals([1.0]), "cannot use Arrivals"),
    ],
)
def test_bad_samples_are_named(name, data, message):
    with pytest.raises(bm.InputError, match=message):
        example(name, 5)[0].log_likelihood(data)


def test_an_impossible_sample_is_named():
    model = bm.HiddenChain(bm.DiscreteChain(H, [2, 1]), bm.Poisson([0, 0]))
    for verb in (model.log_likelihood, model.viterbi, model.sample_paths):
        with pytest.raises(bm.ImpossibleDataError, match="Sample 2 has probability zero"):
            verb([0, 0, 1, 0])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bm.Gaussian([0, 1], [1, 0]), r"variances\[1\] is 0"),
        (lambda: bm.Gaussian([0, 1], [1, 1, 1]), "variances has shape"),
        (lambda: bm.Gaussian(MEANS, np.ones((2, 3, 3))), "not positive definite"),
        (lambda: bm.Categorical([[0.5, 0.6]]), "sums to 1.1"),
        (lambda: bm.HiddenChain(bm.DiscreteChain(H), bm.Poisson([1, 2])), "2 laws, but the chain has 3 levels"),
        (lambda: bm.HiddenChain(bm.DiscreteChain(H), bm.Poisson([1, 2, 3]), dt=1), "Leave dt out"),
        (lambda: bm.HiddenChain(bm.ContinuousChain(H - np.eye(3)), bm.Poisson([1, 2, 3]), dt=0), "dt is 0"),
        (lambda: bm.HiddenChain.from_hmmlearn(hmm.GaussianHMM(2)), "has no means_"),
        (lambda: bm.HiddenChain.from_hmmlearn(hmm.GMMHMM(2)), "no counterpart"),
    ],
)
def test_bad_models_are_refused(build, message):
    with pytest.raises(bm.InputError, match=message):
        build()
