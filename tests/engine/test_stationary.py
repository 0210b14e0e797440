from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bimarkov.engine.stationary import stationary, stationary_pullback

exact = np.vectorize(Fraction, otypes=[object])


def exact_law(rates):
    """Solve the balance equations in rational numbers; None if they have many solutions."""
    n = len(rates)
    Q = rates - np.diag(rates.sum(axis=1))
    system = exact(np.ones((n, n + 1)))
    system[1:, :n], system[1:, n] = Q.T[1:], Fraction(0)
    for k in range(n):
        pivot = next((i for i in range(k, n) if system[i, k]), None)
        if pivot is None:
            return None
        system[[k, pivot]] = system[[pivot, k]]
        row = system[k] / system[k, k]
        system -= np.outer(system[:, k], row)
        system[k] = row
    return system[:, n]


def exact_pullback(rates, g):
    rates, g, step = exact(rates), exact(g), Fraction(1, 10**200)
    base = exact_law(rates)
    derivative = np.zeros(rates.shape)
    for i, j in permutations(range(len(g)), 2):
        moved = rates.copy()
        moved[i, j] += step
        derivative[i, j] = g @ (exact_law(moved) - base) / step
    return derivative


@pytest.mark.parametrize("decades", [1, 20, 300])
def test_law_matches_rational_arithmetic_on_sparse_chains(decades):
    rng = np.random.default_rng(decades)
    kinds = set()
    for n in rng.integers(1, 7, size=150):
        rates = 10 ** rng.uniform(-decades, decades, (n, n)) * (rng.random((n, n)) < 0.4)
        law, truth = stationary(rates), exact_law(exact(rates))
        if truth is None:
            assert law is None
            kinds.add("several classes")
        else:
            assert_allclose(law, truth.astype(float), rtol=1e-13, atol=1e-300)
            assert not law[truth == 0].any()
            kinds.add("irreducible" if all(truth) else "transient states")
    assert len(kinds) == 3


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_transient_states_get_exact_zeros_in_any_order(order):
    rates = np.array([[0, 5, 0, 0], [7, 0, 1e-9, 0], [0, 0, 0, 1], [0, 0, 3, 0]])
    assert_allclose(stationary(rates[np.ix_(order, order)]), np.array([0, 0, 0.75, 0.25])[list(order)], rtol=1e-15)


def test_wells_joined_by_a_flow_too_small_for_doubles_are_still_one_class():
    rates = np.diag([1e-200, 1e-200, 1, 1], 1) + np.diag([1, 1, 1e-200, 3e-200], -1)
    assert_allclose(stationary(rates), [0.75, 0.75e-200, 0, 0.75e-200, 0.25], rtol=1e-14)


def test_the_diagonal_is_ignored_and_the_input_left_alone():
    P = np.array([[0.9, 0.1], [0.3, 0.7]])
    assert_allclose(stationary(P), [0.75, 0.25], rtol=1e-15)
    assert_array_equal(stationary(P - np.eye(2)), stationary(P))
    assert_array_equal(P, [[0.9, 0.1], [0.3, 0.7]])


def test_one_state():
    rates = np.zeros((1, 1))
    assert_array_equal(stationary(rates), [1])
    assert_array_equal(stationary_pullback(rates, np.ones(1), np.array([3.0])), [[0]])


def chain(kind, rng):
    rates = rng.uniform(0.5, 2, (5, 5))
    match kind:
        case "cycle":
            rates *= np.roll(np.eye(5), 1, axis=1)
        case "stiff":
            rates *= 10 ** rng.uniform(-12, 12, (5, 5))
        case "nearly decomposable":
            group = rng.permutation([0, 0, 1, 1, 2])
            rates[group[:, None] != group] *= 1e-14
        case "transient":
            rates[np.ix_([0, 2, 3], [1, 4])] = 0
    return rates


@pytest.mark.parametrize("kind", ["dense", "cycle", "stiff", "nearly decomposable", "transient"])
@pytest.mark.parametrize("seed", range(4))
def test_every_entry_of_the_pullback_matches_rational_differences(kind, seed):
    rng = np.random.default_rng(seed)
    rates, g = chain(kind, rng), rng.normal(size=5)
    assert_allclose(stationary_pullback(rates, stationary(rates), g), exact_pullback(rates, g), rtol=1e-11)


@pytest.mark.parametrize("unit", [1e-250, 1e250])
def test_the_pullback_scales_with_the_time_unit(unit):
    rng = np.random.default_rng(0)
    rates, g = chain("dense", rng), rng.normal(size=5)
    law = stationary(rates)
    assert_allclose(stationary_pullback(rates * unit, law, g) * unit, stationary_pullback(rates, law, g), rtol=1e-12)
