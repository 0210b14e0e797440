import math
import pickle

import numpy as np
import pytest
from scipy import stats

import bimarkov as bm
from bimarkov.engine import banded
from bimarkov.models.diffusions import grid
from bimarkov.models.diffusions.particles import systematic
from reference.diffusions import benes, kalman, square_root_silence

METHODS = ["grid", "galerkin", "particle"]
MEAN_ERROR = {"grid": 1e-4, "galerkin": 1e-4, "particle": 0.05}
SCORE_ERROR = {"grid": 2e-3, "galerkin": 2e-3, "particle": 0.3}
DT = 0.01


def itself(s):
    return s


def linear(**options):
    return bm.Diffusion(lambda s: -s, 2**0.5, **{"signal": itself} | options)


def square_root(level=10.0, volatility=2.0, **options):
    return bm.Diffusion(lambda s: 2 * (level - s), lambda s: volatility * np.sqrt(s), rate=itself, **options)


def rms(errors):
    return math.sqrt(np.mean(np.square(errors)))


def assert_near(found, exact, deviations=0.003):
    spread = np.sqrt(exact.variance)
    assert np.max(np.abs(found.mean - exact.mean) / spread) < deviations
    assert np.max(np.abs(np.sqrt(found.variance) / spread - 1)) < deviations


@pytest.fixture(scope="module")
def increments():
    return linear().simulate(400, rng=0)


def test_bands_agree_with_dense_matrices():
    rng, n = np.random.default_rng(0), 9
    P = np.triu(np.tril(rng.random((n, n)), 1), -1)
    P /= P.sum(axis=1, keepdims=True)
    band = np.array([np.append(0, P.diagonal(-1)), P.diagonal(), np.append(P.diagonal(1), 0)])
    for most, expected_power in ((10**6, 1), (2 * band.size, 8)):
        wide, power = banded.squared(band, 4, 1e-100, most)
        assert power == expected_power
        for each, dense in ((wide, P), (banded.transposed(wide), P.T)):
            vector, rows = rng.random(n), rng.random((1, n))
            expected, moved, sums = vector @ np.linalg.matrix_power(dense, 16) * rows, np.empty((1, n)), np.empty(1)
            banded.advance(each, power, 0.0, vector, rows, moved, sums)
            np.testing.assert_allclose(rows * sums, expected, rtol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_kalman(method, increments):
    gappy = np.where(np.arange(400) // 50 == 3, np.nan, increments)
    found, exact = linear().filter(gappy, method), kalman(gappy, DT)
    assert rms(found.mean - exact.mean) < MEAN_ERROR[method]
    assert rms(found.variance - exact.variance) < MEAN_ERROR[method]
    assert found.log_likelihood == pytest.approx(exact.log_likelihood, abs=SCORE_ERROR[method])
    np.testing.assert_allclose(found.times[[0, -1]], [DT, 4])

    expected = np.cos(exact.mean) * np.exp(-exact.variance / 2)
    assert rms(found.expect(math.cos) - expected) < MEAN_ERROR[method]
    np.testing.assert_allclose(found.expect(itself), found.mean, atol=1e-12)  # so the second run is the same run
    normal = stats.norm(exact.mean[[-1, 7], None], np.sqrt(exact.variance[[-1, 7], None])).pdf(found.grid)
    np.testing.assert_allclose(found.density(rows=[-1, 7]), normal, atol=0.06 if method == "particle" else 0.003)


@pytest.mark.parametrize("method", METHODS)
def test_benes(method):
    model = bm.Diffusion(math.tanh if method == "grid" else np.tanh, 1, itself, initial=0)
    data = model.simulate(300, rng=1)
    found, exact = model.filter(data, method), benes(data, DT)
    assert rms(found.mean - exact.mean) < MEAN_ERROR[method]
    assert rms(found.variance - exact.variance) < 2 * MEAN_ERROR[method]
    assert found.log_likelihood == pytest.approx(exact.log_likelihood, abs=SCORE_ERROR[method])


@pytest.mark.parametrize(
    "model",
    [bm.Diffusion(lambda s: s - s**3, 0.7, itself), square_root(), square_root(signal=np.sqrt, noise=0.3)],
    ids=["double well", "square root", "both sensors"],
)
def test_the_solvers_agree(model):
    data = model.simulate(300, rng=2)
    reference = model.filter(data)
    for method, deviations in (("galerkin", 0.01), ("particle", 0.12)):
        found = model.filter(data, method)
        assert_near(found, reference, deviations)
        assert found.log_likelihood == pytest.approx(reference.log_likelihood, abs=2 * deviations)


@pytest.mark.parametrize(("level", "volatility"), [(10, 2), (2, 2), (1, 3)])  # the last two reach 0
def test_silence_has_its_closed_form(level, volatility):
    found = square_root(level, volatility).log_likelihood(bm.Counts(np.zeros(1000), 0.001))
    assert found == pytest.approx(square_root_silence(1, 2, level, volatility), rel=5e-4)


def test_a_prior_too_wide_for_the_grid_is_still_filtered():
    model, increments = linear(noise=0.3, initial=stats.norm(0, 1000)), np.full(5, 0.02)
    assert_near(model.filter(increments), kalman(increments, DT, noise=0.3, start=(0, 1e6)))
    with pytest.raises(bm.InputError, match="The grid would need"):
        model.filter(increments, "grid")


def test_a_constant_rate_makes_a_poisson_process():
    model, counts = linear(signal=None, rate=3.0), np.array([0, 2, np.nan, 5])
    expected = np.nansum(stats.poisson(1.5).logpmf(counts))
    assert model.log_likelihood(bm.Counts(counts, 0.5)) == pytest.approx(expected, abs=1e-9)
    arrivals = bm.Arrivals([0.123, 0.001, 0.4], tail=0.0777)
    assert model.log_likelihood(arrivals) == pytest.approx(3 * math.log(3) - 3 * arrivals.duration, abs=1e-9)


def test_arrivals_open_with_an_event():
    # Weighing a standard normal law by exp(s) moves its mean to 1.
    first = linear(signal=None, rate=np.exp, dt=1e-5).filter(bm.Arrivals([], tail=1e-5))
    assert first.mean == pytest.approx([1], abs=1e-3)


def test_smoother(increments):
    long = np.tile(increments, 3)  # several blocks
    found, exact = linear(noise=0.5).smooth(long), kalman(long, DT, noise=0.5, smooth=True)
    assert_near(found, exact, 1e-3)
    assert found.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.01)
    assert found.density().min() >= 0


@pytest.mark.parametrize("method", METHODS)
def test_prediction(method, increments):
    horizons = np.array([0, 0.123, 1, 8])
    found, last = linear().predict(increments[:50], horizons, method), kalman(increments[:50], DT)
    decays, error = np.exp(-horizons), 0.07 if method == "particle" else 1e-3
    np.testing.assert_allclose(found.times, 0.5 + horizons)
    np.testing.assert_allclose(found.mean, last.mean[-1] * decays, atol=error)
    np.testing.assert_allclose(found.variance, 1 + (last.variance[-1] - 1) * decays**2, atol=error)


@pytest.mark.parametrize("method", METHODS[:2])
def test_a_far_prediction_of_a_wandering_state(method):
    found = bm.Diffusion(0.5, 1, itself, initial=3).predict([np.nan], 999.99, method)
    assert (found.mean[0], found.variance[0]) == pytest.approx((503, 1000), rel=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_chunks_do_not_change_the_answer(method, increments, monkeypatch):
    monkeypatch.setattr(grid, "MEMORY", 32)
    data = increments[:200] + np.linspace(0, 0.15 if method == "grid" else 0.02, 200)  # so that the grid must change
    whole, stream = linear().filter(data, method), linear().stream(method)
    parts = [stream.update(chunk) for chunk in np.split(data, [1, 2, 77, 128])]
    for name in ("times", "mean", "variance"):
        joined = np.concatenate([getattr(part, name) for part in parts])
        np.testing.assert_allclose(joined, getattr(whole, name), atol=1e-10)
    np.testing.assert_allclose(parts[3].expect(itself), whole.mean[77:128], atol=1e-10)
    assert stream.log_likelihood == pytest.approx(whole.log_likelihood, abs=1e-9)
    assert rms(whole.mean - kalman(data, DT).mean) < max(MEAN_ERROR[method], 0.01)


def test_chunks_of_arrivals_may_end_within_a_step():
    model = square_root()
    arrivals, stream = model.simulate(200, rng=3, arrivals=True), model.stream()
    gaps = arrivals.gaps
    chunks = [bm.Arrivals([], tail=1e-9), bm.Arrivals([gaps[0] - 1e-9]), bm.Arrivals(gaps[1:], tail=arrivals.tail)]
    means = np.concatenate([stream.update(chunk).mean for chunk in chunks])
    np.testing.assert_allclose(means, model.filter(arrivals).mean, atol=1e-10)


def test_a_refused_chunk_leaves_the_stream_as_it_was():
    model = bm.Diffusion(lambda s: -s, 1, rate=0.0)
    stream = model.stream()
    with pytest.raises(bm.ImpossibleDataError, match="Step 2"):
        stream.update([0, 0, 1])
    np.testing.assert_allclose(stream.update([0]).times, [DT])


@pytest.mark.parametrize("pull", [0.1, 0.28])
def test_data_beyond_the_domain_widen_it(pull, increments):
    data = increments + pull  # as if the state were 10 or 28 standard deviations out
    assert_near(linear().filter(data), kalman(data, DT))
    with pytest.raises(bm.InputError, match="method='grid'"):
        linear().filter(data, "galerkin")
    with pytest.warns(bm.ConvergenceWarning, match="particles"):
        linear().filter(data, "particle")


@pytest.mark.parametrize("method", METHODS[:2])
def test_hard_linear_problems(method, increments):
    outlier = np.where(np.arange(100) == 50, 4.0, increments[:100])
    assert_near(linear().filter(outlier, method), kalman(outlier, DT))
    sharp = linear(noise=0.005).simulate(20, rng=0)
    assert_near(linear(noise=0.005).filter(sharp, method), kalman(sharp, DT, noise=0.005))
    wanderer = bm.Diffusion(0, 1, itself, initial=stats.norm(50, 10))
    data = wanderer.simulate(200, rng=0)
    assert_near(wanderer.filter(data, method), kalman(data, DT, 0, 1, start=(50, 100)))


@pytest.mark.parametrize("method", METHODS[:2])
@pytest.mark.parametrize(("centre", "scale", "unit"), [(1e6, 1.0, 1.0), (0.0, 1e-9, 1e-6), (-3e8, 1e5, 1e4)])
def test_units_do_not_matter(method, centre, scale, unit, increments):
    model = bm.Diffusion(
        lambda s: (centre - s) / unit, scale * (2 / unit) ** 0.5, itself, dt=DT * unit, noise=scale * unit**0.5
    )
    found = model.filter((increments[:100] * scale + centre * DT) * unit, method)
    assert rms((found.mean - centre) / scale - kalman(increments[:100], DT).mean) < 1e-4


def test_walls():
    unseen = np.full(100, np.nan)
    box = bm.Diffusion(0, 1, itself, bounds=(0, 1))
    assert box.filter(unseen).variance[-1] == pytest.approx(1 / 12, rel=0.005)
    assert box.filter(unseen, "particle").variance[-1] == pytest.approx(1 / 12, rel=0.06)
    with pytest.raises(bm.InputError, match="sharp edge"):
        box.filter(unseen, "galerkin")
    geometric = bm.Diffusion(lambda s: 0.1 * s, lambda s: 0.5 * s, itself, initial=2).filter(unseen)
    assert geometric.mean[-1] == pytest.approx(2 * math.exp(0.1), rel=1e-4)
    assert geometric.variance[-1] == pytest.approx(4 * math.exp(0.2) * math.expm1(0.25), rel=1e-3)


@pytest.mark.parametrize("root", [math.sqrt, lambda s: s**0.5, lambda s: max(s, 0) ** 0.5, lambda s: np.sqrt(abs(s))])
def test_any_spelling_of_a_square_root_has_the_gamma_law(root):
    found = bm.Diffusion(lambda s: 2 - s, root, rate=itself).filter([np.nan])
    assert (found.mean[0], found.variance[0]) == pytest.approx((2, 1), rel=2e-3)


@pytest.mark.parametrize("method", ["grid", "particle"])
def test_a_start_on_the_wall(method):
    found = square_root(initial=0).filter(np.full(30, np.nan), method)
    assert found.mean[-1] == pytest.approx(-10 * math.expm1(-0.6), rel=0.02 if method == "particle" else 1e-4)


def test_initial_laws():
    def start(initial):
        found = bm.Diffusion(0, 1, itself, initial=initial, dt=1e-4).filter([np.nan])
        return found.mean[0], found.variance[0] - 1e-4

    assert start(None) == pytest.approx((0, 1), abs=1e-3)  # there is no stationary law
    assert start(7) == pytest.approx((7, 0), abs=1e-9)
    assert start(stats.uniform(2, 6)) == pytest.approx((5, 3), abs=5e-3)
    assert start(lambda s: math.exp(-abs(s - 1))) == pytest.approx((1, 2), abs=5e-3)


def test_a_vector_state(increments):
    # Two independent copies, turned by a rotation, each with its own channel.
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    model = bm.Diffusion(
        lambda s: [-s[0], -s[1]], 2**0.5 * turn, lambda s: turn.T @ s, initial=stats.multivariate_normal([0, 0])
    )
    data = increments.reshape(2, 200).T
    found, exact = model.filter(data), [kalman(column, DT) for column in data.T]
    assert rms(found.mean @ turn - np.column_stack([each.mean for each in exact])) < 0.05
    assert found.log_likelihood == pytest.approx(sum(each.log_likelihood for each in exact), abs=0.3)
    assert [each.shape for each in model.simulate(5, rng=0, states=True)] == [(5, 2), (5, 2)]


def test_a_function_of_one_state_is_not_mistaken_for_one_of_many():
    model = bm.Diffusion(0, [0, 0], np.linalg.norm, initial=[3, 4])
    assert model.filter([0.05], size=10).expect(np.linalg.norm) == pytest.approx([5])


def test_systematic_resampling_rounds_each_share():
    rng = np.random.default_rng(0)
    masses = rng.dirichlet(np.full(50, 0.3))
    counts = np.array([np.bincount(systematic(masses, rng), minlength=50) for _ in range(500)])
    assert np.abs(counts - 50 * masses).max() < 1
    np.testing.assert_allclose(counts.mean(axis=0), 50 * masses, atol=0.1)


def test_simulation_has_the_models_moments():
    model = square_root(signal=itself, noise=3.0, dt=0.2)  # steps too long for Euler's rule
    (path, counts), states = model.simulate(6000, rng=0, states=True)
    assert (states.mean(), states.var()) == pytest.approx((10, 10), rel=0.08)
    assert np.corrcoef(states[1:], states[:-1])[0, 1] == pytest.approx(math.exp(-0.4), abs=0.03)
    assert np.var(path - 0.2 * states) == pytest.approx(9 * 0.2, rel=0.06)
    assert np.var(counts.counts - 0.2 * states) == pytest.approx(2, rel=0.06)
    np.testing.assert_array_equal(model.simulate(9, rng=4).increments, model.simulate(9, rng=4).increments)


def test_several_records_and_pickling(increments):
    model = pickle.loads(pickle.dumps(bm.Diffusion(np.negative, 2**0.5, np.positive)))
    records = [increments[:30], increments[30:70]]
    assert [len(each) for each in model.smooth(records)] == [30, 40]
    expected = sum(kalman(record, DT).log_likelihood for record in records)
    assert model.log_likelihood(records) == pytest.approx(expected, abs=1e-4)


def test_the_plot_shows_the_band(increments):
    from matplotlib.figure import Figure

    found = linear().filter(increments[:50])
    ax = found.plot(lambda s: 3 * s, Figure().subplots())
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 3 * found.mean)
    top = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(np.max(3 * found.mean + 3 * 1.96 * np.sqrt(found.variance)), rel=0.01)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: linear(dt=0), "dt is 0"),
        (lambda: linear(noise=-1), "noise is -1"),
        (lambda: linear(bounds=(1, 0)), "bounds is"),
        (lambda: linear(bounds=(0, 1), initial=2), "outside the bounds"),
        (lambda: linear(parameters={"gain": 1}), "No function takes the parameter 'gain'"),
        (lambda: linear(signal=lambda s, gain: gain * s), "signal takes 'gain'"),
        (lambda: linear(signal=lambda _: None), "signal gave None"),
        (lambda: linear(signal=np.log), "signal is nan"),
        (lambda: linear(rate=itself), "rate is -"),
        (lambda: square_root(initial=stats.norm(1, 1)), "outside the state's range"),
        (lambda: bm.Diffusion(lambda s: [s[1], -s[0]], 1), "give initial"),
        (lambda: linear(initial=(0, 1)).filter(np.zeros((3, 2)), "grid"), "scipy.stats.norm"),
        (lambda: linear().filter([0.0, np.inf]), r"\[1\] is inf"),
        (lambda: linear().filter(np.zeros((3, 2))), "1 to a row"),
        (lambda: linear().filter([0.0], "kalman"), "method is 'kalman'"),
        (lambda: linear().filter([0.0], particles=9), "no setting 'particles'"),
        (lambda: linear().filter(bm.Counts([1], 1)), "for a rate"),
        (lambda: linear().smooth([0.0], method="particle"), "Choose one of 'grid'"),
        (lambda: linear().predict([0.0], -1), r"horizon\[0\] is -1"),
        (lambda: linear(rate=1).filter((np.zeros(3), bm.Counts([1, 2], DT))), "Give 3 of width 0.01"),
        (lambda: bm.Diffusion(1, 0, itself, initial=0).filter([0.0], "galerkin"), "cannot follow"),
        (lambda: linear().filter([0.0, 1e30]), "Step 1: The grid would need"),
        (lambda: square_root().filter([0.5]), "whole number"),
        (lambda: square_root(dt=1).filter(bm.Arrivals([3.0])), "Give a dt of"),
        (lambda: square_root().filter(bm.Counts([9, 12], 1)), "Give narrower counts"),
        (lambda: linear(rate=lambda s: 1e5 * np.exp(s)).filter(bm.Counts([900], DT)), "Give narrower counts"),
        (lambda: square_root().filter(bm.Arrivals([1e12])), "Raise dt"),
        (lambda: bm.Diffusion(lambda s: s**3, 1, itself, initial=5).simulate(100, rng=0), "not finite"),
    ],
)
def test_bad_input(action, message):
    with pytest.raises(bm.InputError, match=message):
        action()
