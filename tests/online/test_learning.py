import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import bimarkov as bm
from bimarkov.data.records import as_records
from families import CASES, RESTLESS, STICKY, assert_close
from streams import GUESSES, IN_TIME, MODELS, Laplace, assert_same_model, assert_same_state, fed, part, record

CUTS = [1, 2, 3, 50, 199, 200, 201, 202, 216, 217, 400, 401, 777]


def gap(model, truth, n=20_000):
    data = truth.simulate(n, rng=99)
    return (truth.log_likelihood(data) - model.log_likelihood(data)) / n


@pytest.mark.parametrize("way", ["block", "batch"])
@pytest.mark.parametrize("name", MODELS)
def test_one_block_over_all_the_data_is_one_step_of_em(name, way):
    start, data = GUESSES[name], record(name)
    online = fed(bm.OnlineEM(start, exponent=1, warm_up=0, **{way: len(data)}), data)
    evidence = start.encode(as_records(data)[0]).expect(start).evidence
    expected = start.with_free({key: found.update for key, found in evidence.items()})
    if (name, way) == ("phase-type", "batch"):  # a batch counts the entry after each sample, not that before it
        assert_same_model(online.model, expected, rtol=0.01)
    else:
        assert_same_model(online.model, expected)


def slow_online_em(model, y, steps, block, warm_up):
    """The paper's recursions as printed, for a Gaussian law in each state."""
    H, (means, variances), n = model.P, model.channel.free.values(), len(model.P)
    jumps, moments, iterates = np.zeros((n, n, n)), np.zeros((3, n, n)), []
    for t, (sample, step) in enumerate(zip(y, steps, strict=True), 1):
        density = np.exp(-((sample - means) ** 2) / (2 * variances)) / np.sqrt(variances)
        if t == 1:
            L = model.stationary * density / (model.stationary @ density)
        else:
            A = H * density / (L @ H @ density)
            jumps = (1 - step) * jumps @ A + step * (L[:, None] * A)[:, :, None] * np.eye(n)
            moments, L = (1 - step) * moments @ A, L @ A
        moments += step * sample ** np.arange(3)[:, None, None] * np.diag(L)
        if t >= warm_up and (t - warm_up) % block == 0:
            count, total, squares = moments.sum(axis=2)
            H, means = jumps.sum(axis=2) / jumps.sum(axis=(1, 2))[:, None], total / count
            variances = squares / count - means**2
            iterates.append((t, np.concatenate([H.ravel(), means, variances])))
    return map(np.array, zip(*iterates, strict=True))


@pytest.mark.parametrize("scheme", [{"exponent": 0.6}, {"exponent": 1}, {"forgetting": 0.998}])
def test_each_scheme_follows_the_printed_recursions(scheme):
    even = bm.DiscreteChain([[0.8, 0.2], [0.2, 0.8]])
    y, t = bm.HiddenChain(even, bm.Gaussian([0, 3], 1)).simulate(5000, rng=1), np.arange(1.0, 5001)
    steps = t ** -scheme["exponent"] if "exponent" in scheme else 0.002 / (1 - 0.998**t)
    start = bm.HiddenChain(RESTLESS, bm.Gaussian([0.5, 2], 2))
    times, iterates = slow_online_em(start, y, steps, 10, 1000)
    online = fed(bm.OnlineEM(start, block=10, warm_up=1000, restart=False, **scheme), y)
    expected = np.average(iterates, 0, times**2) if scheme == {"exponent": 0.6} else iterates[-1]
    for model, values in ((online.current, iterates[-1]), (online.model, expected)):
        assert_close(np.concatenate([x.ravel() for x in model.free.values()]), values)


@pytest.mark.parametrize("options", [{}, {"batch": 128}], ids=["exact", "batches"])
@pytest.mark.parametrize("name", MODELS)
def test_chunks_do_not_matter(name, options):
    whole, cut = (fed(bm.OnlineEM(GUESSES[name], **options), record(name, 900), cuts) for cuts in ((), CUTS))
    assert_same_model(cut.model, whole.model, rtol=1e-10)
    assert_close([cut.log_likelihood, *cut.state], [whole.log_likelihood, *whole.state])
    if not options and name not in ("hidden-vectors", "hidden-autoregression"):  # whose densities go through BLAS
        assert_same_state(cut, whole)


@pytest.mark.parametrize("options", [{}, {"batch": 256}], ids=["exact", "batches"])
@pytest.mark.parametrize("name", MODELS)
def test_learning_from_a_poor_start(name, options):
    online = fed(bm.OnlineEM(GUESSES[name], **options), record(name, 20_000))
    assert gap(online.model, MODELS[name]) < 0.003
    assert gap(GUESSES[name], MODELS[name]) > 0.02
    for key, values in online.model.free.items():
        assert np.array_equal(values == 0, GUESSES[name].free[key] == 0) or key in ("means", "levels")


def test_a_large_model_warms_up_for_longer():
    even = bm.DiscreteChain(np.full((20, 20), 0.05))
    assert [bm.OnlineEM(start).until_step for start in (even, RESTLESS)] == [4000, 200]


def test_a_users_channel_is_learned_from_batches():
    truth = bm.HiddenChain(STICKY, Laplace(centres=[0, 4]))
    online = fed(bm.OnlineEM(bm.HiddenChain(RESTLESS, Laplace(centres=[-1, 2]))), truth.simulate(20_000, rng=0))
    assert_same_model(online.model, truth, rtol=0.05, atol=0.05)


@pytest.mark.parametrize("name", ["mmpp", "bmap", "mmmp", "phase-type", "discrete", "hidden-gaussian"])
def test_starting_from_a_family(name):
    truth, data = MODELS[name], record(name, 20_000)
    whole, cut = (bm.OnlineEM(truth.family, start_after=500, **CASES[name].shape) for _ in range(2))
    fed(cut, part(data, 0, 300), [1, 2, 100])
    assert not cut.started
    assert cut.observations == 300
    assert gap(cut.model, truth) < 0.1
    cut = pickle.loads(pickle.dumps(cut))
    assert_same_state(fed(cut, part(data, 300, None), [200, 201, 900]), fed(whole, data))
    assert gap(whole.model, truth) < 0.005


def test_a_start_waits_for_the_stream_to_vary():
    online = bm.OnlineEM("hidden", levels=2, phases=1, start_after=200)
    online.update(np.full(700, np.nan))
    assert not online.started
    online.update(record("hidden-gaussian", 20_000))
    assert_close(online.model.channel.means, [1, 4], rtol=0.05)


def test_the_history_is_thinned_evenly():
    online = fed(bm.OnlineEM(GUESSES["mmpp"]), record("mmpp", 20_000))
    history = online.history
    assert 128 <= len(history.models) <= 256
    assert history.observations[[0, -1]].tolist() == [0, 20_000]
    assert np.diff(history.observations).max() < 500
    assert_close(history.path("rates")[[0, -1]], [GUESSES["mmpp"].rates, online.model.rates])
    earlier = fed(bm.OnlineEM(GUESSES["mmpp"]), part(record("mmpp", 20_000), 0, history.observations[77]))
    assert_same_model(history.models[77], earlier.model)


@pytest.mark.parametrize(
    ("name", "chunk", "message"),
    [
        ("hidden-gaussian", [1.0, np.inf], "must be finite"),
        ("hidden-gaussian", np.inf, "must be finite"),
        ("hidden-gaussian", np.ones((4, 2)), "2 components"),
        ("hidden-poisson", 2.5, "not a count"),
        ("hidden-autoregression", ["a"], "needs numbers"),
        ("hidden-categorical", ["a", "z"], "knows only"),
        ("discrete", ["idle"] * 500 + ["used", "idle", "used"], "Sample 502 has probability zero"),
        ("mmpp", -1.0, "not negative"),
        ("mmpp", bm.Counts([1], 1), "Poisson channel"),
        ("bmap", bm.Arrivals([1.0] * 501, [1] * 500 + [2]), "Gap 500 has probability zero"),
        ("mmmp", [1.0], "Dwells"),
        ("continuous-unequal-levels", bm.Dwells(["x"], [1]), "knows only"),
    ],
)
def test_a_refused_chunk_changes_nothing(name, chunk, message):
    online = fed(bm.OnlineEM(GUESSES[name]), record(name))
    before = copy.deepcopy(online)
    with pytest.raises(bm.InputError, match=message):
        online.update(chunk)
    assert_same_state(online, before)


@pytest.mark.parametrize(
    "options",
    [{"exponent": 0.4}, {"forgetting": 1.5}, {"block": 0}, {"block": 9, "batch": 99}, {"phases": 2}, {"average": "no"}],
)
def test_bad_options(options):
    with pytest.raises(bm.InputError, match=next(iter(options))):
        bm.OnlineEM(MODELS["mmpp"], **options)


@pytest.mark.parametrize("estimator", [bm.ScoreRecursion, bm.RydenRecursion])
@pytest.mark.parametrize("name", ["mmpp", "mmmp", "phase-type"])
def test_chapter_7_improves_a_near_start(name, estimator):
    truth = MODELS[name]
    start = truth.with_free({key: x if key == "alpha" else 1.4 * x for key, x in truth.free.items()})
    learner = fed(estimator(start), record(name, 6000), CUTS)
    assert gap(learner.model, truth) < gap(start, truth) / 5
    assert_same_model(learner.model, fed(estimator(start), record(name, 6000)).model)


@pytest.mark.parametrize("name", IN_TIME)
def test_the_recursion_adds_up_the_outer_products_of_the_true_score(name):
    """With the steps put off, the score of observation k is the change in the gradient of the log-likelihood."""
    model, data = GUESSES[name], record(name, 12)
    start = model if name == "phase-type" else model.with_free(model.free | {"initial": model.entry})
    values = np.concatenate([x.ravel() for x in model.free.values()])
    gradients = [start.encode(as_records(part(data, 0, k))[0]).expect(start).gradient for k in range(1, 13)]
    sums = np.array([values * np.concatenate([each[key].ravel() for key in model.free]) for each in gradients])
    scores = np.diff(sums[:, values > 0], axis=0, prepend=0)
    learner = fed(bm.ScoreRecursion(start, ridge=2, warm_up=11), data)
    step = np.linalg.solve(2 * np.eye(scores.shape[1]) + scores.T @ scores, scores[-1])
    expected = values[values > 0] * np.exp(step)
    if name == "phase-type":
        expected[:2] /= expected[:2].sum()
    assert_close(np.concatenate([learner.model.free[key].ravel() for key in model.free])[values > 0], expected)


def test_rydens_first_steps():
    model, data, iterates = GUESSES["mmpp"], record("mmpp", 40), []
    for m in (1, 2):
        gradient = model.gradient(part(data, 20 * m - 20, 20 * m))
        model = model.with_free({key: x * np.exp(0.1 * m**-0.6 * x * gradient[key]) for key, x in model.free.items()})
        iterates.append(model.rates)
    learner = fed(bm.RydenRecursion(GUESSES["mmpp"]), data)
    assert_same_model(learner.current, model)
    assert_close(learner.model.rates, np.mean(iterates, axis=0))


def test_lindgren_and_holst_drift_from_the_truth():
    truth = bm.MMPP([[-0.3, 0.3], [0.6, -0.6]], [6, 1])
    data = truth.simulate(100_000, rng=0)
    assert gap(fed(bm.LindgrenHolst(truth), data).model, truth) > 0.005
    assert gap(fed(bm.ScoreRecursion(truth), data).model, truth) < 0.0005
    with pytest.raises(bm.InputError, match="continuous time"):
        bm.LindgrenHolst(MODELS["discrete"])


@pytest.mark.parametrize("start", [GUESSES["mmpp"], GUESSES["hidden-gaussian"], "mmpp", "hidden"])
def test_an_empty_chunk_is_nothing_and_an_array_of_no_dimensions_is_one_observation(start):
    online = bm.OnlineEM(start)
    for chunk in ([], np.empty(0), pd.Series([], dtype=float), np.array(2.0)):
        online.update(chunk)
    assert online.observations == 1


def test_a_start_that_is_no_model():
    with pytest.raises(bm.InputError, match=r"fit\.model"):
        bm.OnlineEM(None)
