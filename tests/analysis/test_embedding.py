"""Generators from transition matrices, and from counts of transitions."""

import math
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm, logm

import bimarkov as bm
from bimarkov.analysis.rounding import slack_shown
from bimarkov.models.matrices import hollow, with_diagonal

CYCLE = np.roll(np.eye(3), 1, axis=1)
LINE = [[0.9, 0.1, 0], [0.1, 0.8, 0.1], [0, 0.1, 0.9]]


def random_generator(seed, fastest):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 8)
    rates = hollow(rng.exponential(size=(n, n)) * (rng.random((n, n)) < 0.6)) + 0.01 * np.eye(n, k=1)
    return with_diagonal(rates / rates.sum(axis=1).max() * fastest)


def assert_valid(Q):
    assert hollow(Q).min() >= 0
    assert_allclose(Q.sum(axis=1), 0, atol=1e-12)


def ratings(shared_data, name):
    return np.genfromtxt(shared_data / "matrices" / name, delimiter=",")[1:, 1:]


@pytest.mark.parametrize("fastest", [1e-4, 0.5, 3, 9])
def test_random_generators_survive_a_round_trip(fastest):
    for seed in range(25):
        Q = random_generator(seed, fastest)
        found = bm.embed(expm(Q), dt=0.25)
        assert any(np.allclose(each, 4 * Q, rtol=1e-5, atol=1e-6 * fastest) for each in found.generators)
        for each in found.generators:
            assert_valid(each)
            assert_allclose(expm(each / 4), expm(Q), atol=1e-7)
        assert found.unique or fastest > 1


@pytest.mark.parametrize("shorten", [lambda x: round(x, 4), lambda x: float(f"{x:.4g}"), np.float32])
def test_rounding_is_allowed_for(shorten):
    negative = 0
    for seed in range(15):
        Q = random_generator(seed, 0.7)
        P = np.array([[shorten(x) for x in row] for row in np.maximum(expm(Q), 0)])
        found = bm.embed(P)
        assert found.unique
        assert_allclose(found.generators[0], Q, atol=1e-3)
        assert np.abs(expm(found.nearest) - P).max() <= found.rounding + 1e-12
        negative += hollow(logm(P.astype(float)).real).min() < 0
    assert negative  # or the logarithm alone would have done


def test_what_the_digits_show():
    assert not slack_shown(np.array(LINE)).any()
    assert not slack_shown(expm(with_diagonal(CYCLE))).any()
    assert_allclose(slack_shown(np.full((3, 3), 0.33)), 0.005)
    assert_allclose(slack_shown(np.array([[0.9877, 0.01234], [0, 1]])), [[5e-5, 5e-6], [5e-6, 5e-5]])
    assert bm.embed(LINE, decimals=1).exists
    rounded = [[0.992, 0.008, 0], [0, 0.992, 0.008], [0, 0, 1]]
    assert (bm.embed(rounded).exists, bm.embed(rounded, decimals=math.inf).exists) == (True, False)


def test_a_fast_cycle_lies_off_the_principal_branch():
    Q = with_diagonal(CYCLE * [[4.0], [5], [6]])
    found = bm.embed(expm(Q))
    assert not np.allclose(logm(expm(Q)), Q)
    assert any(np.allclose(each, Q, atol=1e-8) for each in found.generators)


def test_every_branch_is_found():
    # Circulant generators with forward and backward rates a and b have eigenvalues -1.5 (a + b) ± i (a - b) √3 / 2.
    twins = [
        with_diagonal((4.5 + d) * CYCLE + (4.5 - d) * CYCLE.T) for d in 0.3 + 2 * np.pi / 3**0.5 * np.array([0, -1, 1])
    ]
    found = bm.embed(expm(twins[0]))
    assert (found.exists, found.unique) == (True, False)
    assert_allclose(found.generators, twins, atol=1e-6)


@pytest.mark.parametrize(
    ("P", "why"),
    [
        (LINE, "rate -0.00677 from state . to .*State 0 leads to 2 but never in one step"),
        ([[0.2, 0.8], [0.7, 0.3]], "eigenvalue -0.5 is negative"),
        ([[0.5, 0.5], [0.5, 0.5]], "singular"),
        (CYCLE, "no other branch is admissible"),
    ],
)
def test_no_generator_and_why(P, why):
    found = bm.embed(P)
    assert (found.generators, found.exists, found.unique) == ([], False, False)
    assert re.search(why, found.reason)
    assert_valid(found.nearest)
    assert found.distance == pytest.approx(np.abs(expm(found.nearest) - P).sum())


def test_the_nearest_two_state_chain():
    # Two states are embeddable when the trace exceeds 1, and moving 0.5 onto the diagonal changes two entries.
    assert bm.embed([[0.2, 0.8], [0.7, 0.3]]).distance == pytest.approx(1.0, abs=1e-3)


def test_repeated_eigenvalues():
    even = np.ones((3, 3))
    assert bm.embed(expm(with_diagonal(0.2 * even))).unique  # too slow to hide a rotation
    assert bm.embed(np.eye(4)).unique
    assert_allclose(
        bm.embed(expm(with_diagonal(np.eye(5, k=1)))).generators, [with_diagonal(np.eye(5, k=1))], atol=1e-9
    )
    fast = bm.embed(expm(with_diagonal(4 * even)))
    assert (fast.exists, fast.unique) == (True, None)
    assert "repeated" in fast.reason
    half_turn = bm.embed(expm(with_diagonal(CYCLE * 2 * np.pi / 3**0.5)))
    assert half_turn.exists is not False
    assert half_turn.unique is None


def test_the_published_rating_matrix(shared_data):
    P = ratings(shared_data, "sp-one-year.csv")
    found = bm.embed(P)
    assert (found.exists, found.rounding) == (False, pytest.approx(5e-5))
    assert_valid(found.nearest)
    assert np.abs(expm(found.nearest) - P / P.sum(axis=1, keepdims=True)).sum() < 0.002736


def test_the_published_rating_counts(shared_data):
    counts = ratings(shared_data, "sp-2000-counts.csv")
    fit = bm.fit_generator(counts)
    assert fit.converged
    assert -3194.255 <= fit.log_likelihood < -3194.2
    assert fit.log_likelihood == pytest.approx(counts[counts > 0] @ np.log(expm(fit.generator)[counts > 0]))
    assert not fit.generator[-1].any()


@pytest.mark.parametrize("Q", [with_diagonal(np.eye(4, k=1) + 0.5 * np.eye(4, k=-1)), with_diagonal(9 * CYCLE)])
def test_expected_counts_give_back_the_generator_with_its_zeros(Q):
    fit = bm.fit_generator(1e8 * expm(Q / 2), dt=0.5, allowed=Q)
    assert_allclose(fit.generator, Q, rtol=2e-3, atol=0)


def test_counts_with_no_memory_are_not_called_converged():
    assert not bm.fit_generator([[20, 80], [70, 30]]).converged


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bm.embed([[0.9, 0.2], [0.5, 0.5]], decimals=3), "Row 0 of P sums to 1.1"),
        (lambda: bm.embed([[90, 10], [5, 5]]), "for counts use fit_generator"),
        (lambda: bm.embed([[1.1, -0.1], [0, 1]]), r"P\[0, 1\] is -0.1"),
        (lambda: bm.embed(LINE, dt=0), "dt is 0"),
        (lambda: bm.fit_generator([[0, 0], [0, 0]]), "nothing to fit"),
        (lambda: bm.fit_generator([[5, 1], [2, 5]], allowed=[[0, 1], [0, 0]]), r"counts\[1, 0\] is 2"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(bm.InputError, match=message):
        call()


def test_a_frame_of_single_precision_counts_as_rounded():
    frame = pytest.importorskip("pandas").DataFrame(expm(np.array([[-1, 1, 0], [0, -1, 1], [0, 0, 0]])).astype("f4"))
    assert_allclose(bm.embed(frame).generators[0], [[-1, 1, 0], [0, -1, 1], [0, 0, 0]], atol=1e-5)
