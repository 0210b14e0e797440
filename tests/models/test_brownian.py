"""A chain in Brownian noise (chapter 9)."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bimarkov as bm

CHAIN, LEVELS, BETA = bm.ContinuousChain([[-1.0, 1], [2, -2]]), np.array([-0.5, 1.5]), 0.7


def noisy(dt, beta=BETA, chain=CHAIN, **options):
    return bm.HiddenChain(chain, bm.Brownian(LEVELS, beta), dt, **options)


def increments(dwells, dt, beta, seed):
    """Those of the true path, whose level may change within a step."""
    ends = np.append(0, np.cumsum(dwells.durations))
    signal = np.interp(
        np.arange(0, ends[-1], dt), ends, np.append(0, np.cumsum(LEVELS[dwells.levels] * dwells.durations))
    )
    return np.diff(signal) + beta * np.random.default_rng(seed).normal(0, dt**0.5, len(signal) - 1)


def wonham(dY, dt):
    """Milstein's scheme on the nonlinear equation for the chance p of level 1, which shares no step with the sweep."""
    p, path, gain = 1 / 3, [], (LEVELS[1] - LEVELS[0]) / BETA
    for dy in dY.tolist():
        innovation, spread = (dy - (LEVELS[0] + gain * BETA * p) * dt) / BETA, gain * p * (1 - p)
        p += (1 - 3 * p) * dt + spread * innovation + spread * gain * (0.5 - p) * (innovation**2 - dt)
        path.append(p)
    return np.array(path)


@pytest.mark.parametrize("step", ["exact", "euler"])
def test_the_filter_tends_to_wonhams(step):
    fine = 2.0**-12
    dY = increments(CHAIN.simulate(40, rng=0), fine, BETA, 1)
    dY = dY[: len(dY) // 256 * 256]
    truth, errors = wonham(dY, fine), []
    for k in (256, 128, 64, 32, 1):
        found = noisy(k * fine, step=step).filter(dY.reshape(-1, k).sum(axis=1))[:, 1]
        errors.append(np.sqrt(np.mean((found - truth[k - 1 :: k]) ** 2)))
    assert np.all(np.abs(np.diff(np.log2(errors[:4])) + 1) < 0.3)  # it halves with the step
    assert errors[-1] < 5e-4


def test_without_noise_the_statistics_are_those_of_the_dwells():
    chain = bm.ContinuousChain([[-2.0, 2, 0], [0.5, -3, 2.5], [1, 0.5, -1.5]], [2, 1])
    dwells = chain.simulate(60, rng=2)
    clean, errors = chain.statistics(bm.Dwells(dwells.levels, dwells.durations, censored=True)), []
    for beta in (1, 0.1, 0.01):
        found = noisy(5e-4, beta, chain).statistics(increments(dwells, 5e-4, beta, 0))
        errors.append(max(np.abs(found.jumps - clean.jumps).max(), np.abs(found.occupation - clean.occupation).max()))
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 0.03 * clean.jumps.max()


def test_eulers_step_is_the_printed_recursion():
    model, dt = noisy(0.1, step="euler"), 0.1
    dY = model.simulate(50, rng=0)
    q, B = model.stationary, LEVELS / BETA
    for dy in dY / BETA:
        q = q @ (np.eye(2) + dt * CHAIN.G) * np.exp(B * dy - B**2 * dt / 2)
    assert_allclose(model.filter(dY)[-1], q / q.sum())
    with pytest.raises(bm.InputError, match=r"dt may be at most 0\.5"):
        noisy(0.6, step="euler")


def test_the_number_of_levels_is_chosen():
    fit = bm.fit(noisy(0.1, 0.2).simulate(2000, rng=0), "hidden", phases=1, channel="brownian", dt=0.1)
    assert (fit.model.phases, fit.parameter_count) == ((1, 1), 5)


def test_eulers_step_is_fitted_and_saved(tmp_path):
    start = noisy(0.1, step="euler")
    dY = noisy(0.1, 0.2, step="euler").simulate(3000, rng=0)
    assert np.diff(bm.fit(dY, start, method="em", max_iter=20, tol=0).history).min() > -1e-9
    model = bm.fit(dY, start, tol=1e-13).model
    for nudge in (0.999, 1.001):
        moved = model.with_free(model.free | {"G": model.free["G"] * [[1], [nudge]]})
        assert moved.log_likelihood(dY) < model.log_likelihood(dY)
    model.save(tmp_path / "m.json")
    assert bm.load(tmp_path / "m.json").step == "euler"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bm.Brownian([0, 1], 0), "beta is 0"),
        (lambda: bm.fit(np.arange(99.0), "hidden", levels=2, phases=1, channel="brownian"), "and dt"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(bm.InputError, match=message):
        call()
