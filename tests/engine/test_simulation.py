import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.linalg import expm

from bimarkov.engine import simulation
from bimarkov.engine.simulation import simulate_jumps, simulate_steps
from bimarkov.errors import InputError

RATES = np.array(
    [
        [[0, 2, 0], [0.5, 0, 1], [1, 0, 0]],
        [[3, 0, 0.5], [0, 0, 0], [0, 0.2, 0.1]],
        [[0, 1, 0], [0, 0, 0], [0.3, 0, 0.4]],
    ]
)


def assert_drawn_from(counts, law):
    counts, law = np.ravel(counts), np.ravel(law)
    possible = law > 1e-14
    assert not counts[~possible].any()
    assert stats.chisquare(counts[possible], counts.sum() * law[possible]).pvalue > 1e-4


@pytest.fixture(params=["walking", "leaping"])
def route(request, monkeypatch):
    """Small chunks cut many waits in two. Leaping starts after the second."""
    monkeypatch.setattr(simulation, "CHUNK", 64)
    monkeypatch.setattr(simulation, "STIFF", 0 if request.param == "leaping" else np.inf)


def test_steps_follow_the_matrix():
    P = np.array([[0, 0.7, 0.3, 0], [0.1, 0.5, 0, 0.4], [0, 0, 0.2, 0.8], [0.5, 0.25, 0.25, 0]])
    path = simulate_steps(P, 2, 100_000, np.random.default_rng(0))
    assert (path[0], len(path)) == (2, 100_000)
    for i in range(4):
        assert_drawn_from(np.bincount(path[1:][path[:-1] == i], minlength=4), P[i])


@pytest.mark.parametrize("n", [0, 1, 2, simulation.CHUNK + 1, 2 * simulation.CHUNK + 5])
def test_a_cycle_runs_on_across_chunks(n):
    path = simulate_steps(np.roll(np.eye(7), 1, axis=1), 3, n, np.random.default_rng(0))
    assert_array_equal(path, (3 + np.arange(n)) % 7)


@pytest.mark.usefixtures("route")
def test_waits_marks_and_states_have_the_right_joint_law():
    jumps = simulate_jumps(RATES, 0, 60_000, np.random.default_rng(1))
    D0 = RATES[0] - np.diag(RATES.sum(axis=(0, 2)))
    edges = [0, 0.1, 0.3, 1, 2, 200]
    law = np.array(
        [np.linalg.solve(D0, change) @ RATES[1:] for change in np.diff([expm(D0 * t) for t in edges], axis=0)]
    )
    before = np.r_[0, jumps.states[:-1]]
    draws = np.column_stack([jumps.waits, jumps.marks, jumps.states])
    for i in range(3):
        counts, _ = np.histogramdd(draws[before == i], [edges, [1, 2, 3], [0, 1, 2, 3]])
        assert_drawn_from(counts, law[:, :, i])


def test_the_path_has_the_right_moves_and_passes_through_the_events():
    jumps = simulate_jumps(RATES, 1, 50_000, np.random.default_rng(2), path=True)
    before, stays = np.r_[1, jumps.path_states[:-1]], np.diff(jumps.path_times, prepend=0)
    for i, row in enumerate(RATES.sum(axis=0)):
        assert_drawn_from(np.bincount(jumps.path_states[before == i], minlength=3), row / row.sum())
        assert stats.kstest(stays[before == i] * row.sum(), "expon").pvalue > 1e-4
    events = np.searchsorted(jumps.path_times, np.cumsum(jumps.waits) - 1e-8)
    assert_allclose(jumps.path_times[events], np.cumsum(jumps.waits), rtol=1e-12)
    assert_array_equal(jumps.path_states[events], jumps.states)
    assert events[-1] == len(stays) - 1


@pytest.mark.parametrize("switching", [1e6, 1e18, 1e200])
def test_very_fast_switching_gives_poisson_arrivals_at_the_mean_rate(switching):
    rates = np.array([[[0, switching], [3 * switching, 0]], [[1, 0], [0, 5]]])
    jumps = simulate_jumps(rates, 0, 5000, np.random.default_rng(3))
    assert stats.kstest(jumps.waits * 2, "expon").pvalue > 1e-4
    assert_drawn_from(np.bincount(jumps.states), [3 / 8, 5 / 8])


def test_the_wait_in_which_leaping_begins_keeps_its_first_part(monkeypatch):
    monkeypatch.setattr(simulation, "CHUNK", 16)
    rates = np.zeros((2, 40, 40))
    rates[0], rates[1, -1, 0] = np.eye(40, k=1), 1
    rng = np.random.default_rng(4)
    waits = [simulate_jumps(rates, 0, 1, rng).waits[0] for _ in range(200)]
    assert stats.kstest(waits, stats.gamma(40).cdf).pvalue > 1e-4


@pytest.mark.usefixtures("route")
def test_a_run_ends_among_states_that_are_never_seen_again():
    rates = np.zeros((2, 3, 3))
    rates[1, 0, 0], rates[0, 0, 1], rates[0, 1, 2], rates[0, 2, 1] = 200, 1, 1, 1
    rng = np.random.default_rng(5)
    lengths = [len(simulate_jumps(rates, 0, 10_000, rng).waits) for _ in range(200)]
    assert np.mean(lengths) == pytest.approx(200, abs=4 * 200 / np.sqrt(200))
    assert len(simulate_jumps(rates, 1, 10, rng).waits) == 0


def test_a_seen_move_into_an_absorbing_state_is_the_last():
    jumps = simulate_jumps(np.array([[[0, 0], [0, 0]], [[0, 2.0], [0, 0]]]), 0, 5, np.random.default_rng(0), path=True)
    assert (jumps.marks.tolist(), jumps.states.tolist(), jumps.path_states.tolist()) == ([1], [1], [1])


def test_the_seed_settles_the_events_with_or_without_the_path():
    first, again, other = (
        simulate_jumps(RATES, 0, 100, np.random.default_rng(seed), path) for seed, path in [(0, 0), (0, 1), (1, 0)]
    )
    assert_array_equal(first.waits, again.waits)
    assert not np.array_equal(first.waits, other.waits)


def test_runs_beyond_the_limits_are_refused(monkeypatch):
    monkeypatch.setattr(simulation, "LONGEST_STIFF_PATH", 1000)
    rates = np.array([[[0, 1e200], [1e200, 0]], [[1e-200, 0], [0, 0]]])
    with pytest.raises(InputError, match="do without the hidden path"):
        simulate_jumps(rates, 0, 5, np.random.default_rng(0), path=True)
    with pytest.raises(InputError, match="rates closer together"):
        simulate_jumps(rates, 0, 5, np.random.default_rng(0))
