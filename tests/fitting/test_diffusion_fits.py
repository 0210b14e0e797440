import numpy as np
import pytest
from scipy import optimize

import bimarkov as bm
from reference.diffusions import kalman

DT = 0.1


def linear(noise=1.0, **parameters):
    return bm.Diffusion(
        lambda s, pull: -pull * s, lambda _, spread: spread, lambda s: s, dt=DT, noise=noise, parameters=parameters
    )


@pytest.fixture(scope="module")
def increments():
    return linear(0.5, pull=1.0, spread=1.5).simulate(600, rng=0)


@pytest.mark.parametrize("start", [(0.3, 0.5, 1.0), (8.0, 5.0, 0.3)])
def test_the_fit_is_that_of_the_exact_likelihood(increments, start):
    def loss(values):
        return -kalman(increments.tolist(), DT, *np.abs(values)).log_likelihood

    best = optimize.minimize(loss, [1, 1.5, 0.5])
    moves = np.eye(3) * 1e-3
    hessian = [
        [sum(i * j * loss(best.x + i * a + j * b) for i in (1, -1) for j in (1, -1)) for a in moves] for b in moves
    ]
    errors = np.sqrt(np.linalg.inv(np.array(hessian) / 4e-6).diagonal())

    fit = bm.fit(increments, linear(start[2], pull=start[0], spread=start[1]), free=["pull", "spread", "noise"])
    assert fit.converged
    assert fit.history[0] < fit.log_likelihood - 20
    assert fit.log_likelihood == fit.model.log_likelihood(increments) == pytest.approx(-best.fun, abs=0.01)
    assert np.abs((np.abs(list(fit.parameters.values())) - best.x) / errors).max() < 0.03
    np.testing.assert_allclose(list(fit.standard_errors().values()), errors, rtol=0.03)
    assert "spread" in fit.summary()


def test_a_square_root_intensity_is_recovered_from_several_records():
    truth = bm.Diffusion(
        lambda s, level: level - s,
        lambda s, spread: spread * np.sqrt(s),
        rate=lambda s: s,
        dt=0.05,
        parameters={"level": 20.0, "spread": 3.0},
    )
    records = [truth.simulate(700, rng=seed, arrivals=True) for seed in range(2)]
    guess = truth.with_parameters(level=5, spread=1)
    fit = guess.fit(records)
    for name, error in fit.standard_errors().items():
        assert abs(fit.parameters[name] - truth.parameters[name]) < 3 * error
        assert abs(guess.parameters[name] - truth.parameters[name]) > 4 * error


def test_parameters_that_the_data_cannot_separate_have_no_errors(increments):
    parameters = {"pull": 1.0, "a": 1.0, "b": 1.0}
    model = bm.Diffusion(
        lambda s, pull: -pull * s, lambda _, a, b: a * b, lambda s: s, dt=DT, noise=0.5, parameters=parameters
    )
    errors = model.fit(increments).standard_errors()
    assert np.isnan([errors["a"], errors["b"]]).all()
    assert errors["pull"] == pytest.approx(model.fit(increments, ["pull", "a"]).standard_errors()["pull"], rel=0.05)


def test_running_out_of_iterations_is_reported(increments):
    with pytest.warns(bm.ConvergenceWarning, match="max_iter"):
        assert not linear(pull=5.0, spread=0.3).fit(increments, max_iter=1).converged


def test_bad_requests(increments):
    model = linear(pull=1.0, spread=1.0)
    for options, message in [
        ({"free": "gain"}, "free is 'gain'"),
        ({"free": []}, "nothing"),
        ({"starts": 3}, "starts"),
    ]:
        with pytest.raises(bm.InputError, match=message):
            bm.fit(increments, model, **options)
