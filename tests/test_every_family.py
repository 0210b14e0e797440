"""What holds for every family. The cases are in `families.py`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bimarkov as bm
from bimarkov.models.domains import PROBABILITIES
from families import CASES, assert_agrees, assert_close, assert_statistics, in_unit, started

RECOVERY = 0.12  # relative error allowed in each identifiable quantity
THREADED = 150_000  # observations enough for several tasks


def cases(wanted=lambda _: True):
    return pytest.mark.parametrize("case", [pytest.param(c, id=name) for name, c in CASES.items() if wanted(c)])


every_case, cases_in_time = cases(), cases(lambda case: case.in_time)


@pytest.fixture(params=["stationary", "given"])
def start(request, case):
    """Gives a model each kind of start in turn. A phase-type law has only its own."""
    return started if request.param == "given" and case.takes_initial else lambda model: model


@every_case
@pytest.mark.parametrize("length", [1, 150])
def test_every_verb_agrees_with_the_twin(case, start, length):
    model, record = start(case.guess), case.truth.simulate(length, rng=1)
    twin = case.twin(model, record)
    assert_agrees(model, record, twin)
    assert_array_equal(model.decode(record), twin.decoded)
    assert_close(model.predict(record, [0, 1, 7]), [twin.predict(horizon) for horizon in (0, 1, 7)])


@cases_in_time
def test_states_between_observations_agree_with_the_twin(case, start):
    model, record = start(case.guess), case.truth.simulate(60, rng=2)
    twin = case.twin(model, record)
    times = np.append(np.random.default_rng(0).random(40), 0) * twin.duration
    assert_close(model.filter(record, at=times), twin.filter_at(times))
    assert_close(model.smooth(record, at=times), twin.smooth_at(times))


@every_case
def test_several_records_are_independent(case, start):
    model = start(case.guess)
    records = [case.truth.simulate(length, rng=length) for length in (40, 1, 90, 2, 17)]
    twins = [case.twin(model, record) for record in records]
    assert_close(model.log_likelihood(records), sum(twin.log_likelihood for twin in twins))
    assert_statistics(model.statistics(records), twins)
    found = model.filter(records), model.smooth(records), model.decode(records), model.predict(records, 3)
    for filtered, smoothed, decoded, predicted, twin in zip(*found, twins, strict=True):
        assert_close(filtered, twin.filtered)
        assert_close(smoothed, twin.smoothed)
        assert_array_equal(decoded, twin.decoded)
        assert_close(predicted, twin.predict(3))


def nudged(model, name, index, step):
    """The model with one parameter raised, in the way that `gradient` describes."""
    values = model.free[name].copy()
    values[index] += step
    if name == "variances" and values.ndim == 3:  # a covariance matrix stays symmetric
        values = (values + values.mT) / 2
    if model.domains()[name] is PROBABILITIES:
        values /= values.sum(axis=-1, keepdims=True)
    return model.with_free(model.free | {name: values})


def is_settled_diagonal(name, index):
    return (name in ("Q", "G", "D0", "generators") or (name == "D" and index[0] == 0)) and index[-1] == index[-2]


def slopes(model, records, name, step=1e-5):
    """One-sided differences of the third order, since zeros can move only one way."""
    result = np.zeros(model.free[name].shape)
    for index in np.ndindex(result.shape):
        if not is_settled_diagonal(name, index):
            heights = [nudged(model, name, index, k * step).log_likelihood(records) for k in range(4)]
            result[index] = np.dot([-11, 18, -9, 2], heights) / (6 * step)
    return result


@every_case
def test_the_gradient_agrees_with_finite_differences(case, start):
    model, records = start(case.guess), [case.truth.simulate(length, rng=length) for length in (70, 3, 1, 8)]
    gradient = model.gradient(records)
    if "intercepts" in gradient:
        gradient["regressions"] = np.column_stack([gradient.pop("intercepts"), gradient.pop("coefficients")])
    assert gradient.keys() == model.free.keys()
    if isinstance(model, bm.PhaseType):  # raising a move or an exit rate lowers the diagonal of S
        S = gradient["S"]
        gradient["S"] = S * (1 - np.eye(len(S))) - S.diagonal()[:, None]
    for name, found in gradient.items():
        assert_allclose(found, slopes(model, records, name), rtol=1e-6, atol=1e-6, err_msg=name)


@every_case
@pytest.mark.parametrize("method", ["em", "auto"])
@pytest.mark.parametrize("initial", ["stationary", "estimate", "fixed"])
def test_no_step_lowers_the_likelihood_or_fills_a_zero(case, method, initial):
    # With many short records the start weighs heavily, and that is where the textbook M-step fails.
    records = [case.truth.simulate(length, rng=seed) for seed, length in enumerate([200] + [3] * 40)]
    fit = bm.fit(records, case.guess, method=method, max_iter=25, tol=0, initial=initial)
    assert fit.iterations == 25
    assert np.diff(fit.history).min() > -1e-9
    assert fit.history[-1] > fit.history[0] + 1
    assert_close(fit.history[0], case.guess.log_likelihood(records))
    assert_close(fit.log_likelihood, fit.model.log_likelihood(records))
    for name, values in case.guess.free.items():
        assert not fit.model.free[name][(values == 0) & (name not in ("means", "levels"))].any()
    # The constructor checks the rows, and the twin builds its matrices from the tied parameters.
    rebuilt = type(fit.model)(**fit.model.arguments())
    assert_close(case.twin(rebuilt, records[1]).log_likelihood, fit.model.log_likelihood(records[1]))


def is_recovered(case, model):
    return np.allclose(case.identifiable(model), case.identifiable(case.truth), rtol=RECOVERY, atol=0)


@every_case
def test_a_fit_from_the_guess_recovers_the_truth(case):
    record = case.truth.simulate(30_000, rng=3)
    fit = bm.fit(record, case.guess)
    assert fit.converged
    assert fit.log_likelihood >= case.truth.log_likelihood(record)
    assert is_recovered(case, fit.model)
    assert not is_recovered(case, case.guess)


@every_case
def test_a_fit_from_the_name_alone_is_as_likely_as_the_truth(case):
    record = case.truth.simulate(1500, rng=4)
    fit = bm.fit(record, case.truth.family, **case.shape)
    assert fit.converged
    assert fit.log_likelihood >= bm.fit(record, case.truth).log_likelihood - 0.01
    assert_close(fit.log_likelihood, fit.model.log_likelihood(record))
    assert fit.model == fit.model.ordered()


@every_case
def test_ordering_the_states_keeps_the_process(case, start):
    model, record = start(case.guess), case.truth.simulate(50, rng=5)
    assert_close(model.ordered().log_likelihood(record), model.log_likelihood(record))


@every_case
def test_simulated_states_follow_the_smoother(case):
    record, states = case.truth.simulate(20_000, rng=6, states=True)
    smoothed = case.truth.smooth(record)
    errors = np.eye(smoothed.shape[1])[states] - smoothed
    assert np.abs(errors.T @ smoothed).max() < 0.01 * len(states)


@every_case
def test_the_number_of_threads_changes_no_digit(case, monkeypatch):
    record, results = case.truth.simulate(THREADED, rng=7), []
    for threads in ("1", "3"):
        monkeypatch.setenv("BIMARKOV_THREADS", threads)
        fit = bm.fit(record, case.guess, max_iter=1, tol=0)
        results.append([fit.history, case.guess.smooth(record), *fit.model.free.values()])
    for alone, together in zip(*results, strict=True):
        assert_array_equal(alone, together)


@cases_in_time
@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_the_time_unit_changes_nothing(case, unit):
    model, record = case.guess, case.truth.simulate(5000, rng=8)
    scaled_model, scaled = in_unit(model, unit), in_unit(record, unit)
    jacobian = len(record) * np.log(unit)
    assert_close(scaled_model.log_likelihood(scaled) + jacobian, model.log_likelihood(record))
    assert_close(scaled_model.smooth(scaled), model.smooth(record))
    assert_close(scaled_model.predict(scaled, 0.3 * unit), model.predict(record, 0.3))
    assert_close(scaled_model.statistics(scaled).occupation / unit, model.statistics(record).occupation)
    pairs = (scaled, record), (scaled_model, model)
    fits = [bm.fit(data, guess, max_iter=10, tol=0) for data, guess in zip(*pairs, strict=True)]
    for name, values in in_unit(fits[0].model, 1 / unit).free.items():
        assert_close(values, fits[1].model.free[name], rtol=1e-6)


@cases_in_time
def test_the_time_unit_does_not_change_the_starts(case):
    record = case.truth.simulate(200, rng=9)
    heights = [
        bm.fit(in_unit(record, unit), case.truth.family, starts=4, max_iter=8, tol=0, **case.shape).log_likelihood
        + len(record) * np.log(unit)
        for unit in (1, 1e-9, 1e6)
    ]
    assert_allclose(heights, heights[0], rtol=0, atol=1e-6)


@every_case
def test_a_model_is_a_value(case, start):
    model, record = start(case.truth), case.truth.simulate(20, rng=10)
    for copy in (pickle.loads(pickle.dumps(model)), type(model)(**model.arguments())):
        assert_close(copy.log_likelihood(record), model.log_likelihood(record))
        assert not any(values.flags.writeable for values in copy.free.values())
    assert pickle.loads(pickle.dumps(model)) == model != case.guess
    assert hash(pickle.loads(pickle.dumps(model))) == hash(model)
    with pytest.raises(AttributeError):
        model.free = {}


@every_case
def test_a_seed_repeats_a_simulation(case):
    first, again, other = (pickle.dumps(case.truth.simulate(30, rng=seed)) for seed in (0, 0, 1))
    assert first == again != other


@every_case
def test_inputs_are_left_intact(case, start):
    model, record = start(case.guess), case.truth.simulate(100, rng=11)
    arguments = {name: np.array(x) if isinstance(x, np.ndarray) else x for name, x in model.arguments().items()}
    before = pickle.dumps((arguments, record))
    built = type(model)(**arguments)
    shown = repr(built)
    for verb in (built.log_likelihood, built.gradient, built.statistics, built.filter, built.smooth, built.decode):
        verb(record)
    fit = bm.fit(record, built, max_iter=6, tol=0)
    assert pickle.dumps((arguments, record)) == before
    assert repr(built) == shown
    assert all(x.flags.writeable for x in arguments.values() if isinstance(x, np.ndarray))
    assert pickle.loads(pickle.dumps(fit)).model == fit.model
