"""The laws that records start from."""

import mpmath
import numpy as np


def normalised(weights):
    return weights / weights.sum(axis=-1, keepdims=True)


def with_exact_diagonal(rates, leaks=0):
    """A copy in mpmath's numbers whose diagonal makes each row sum to `-leaks`, at the working precision."""
    Q = np.array([[mpmath.mpf(float(rate)) for rate in row] for row in rates])
    np.fill_diagonal(Q, 0)
    np.fill_diagonal(Q, -Q.sum(axis=1) - leaks)
    return Q


def stationary(rates):
    """The stationary law of a generator or a transition matrix with one closed class."""
    # With this many digits, cancellation leaves nothing that a double could hold.
    with mpmath.workdps(1000):
        balance = with_exact_diagonal(rates).T
        balance[0] = 1
        law = mpmath.lu_solve(mpmath.matrix(balance.tolist()), mpmath.eye(len(rates))[:, 0])
    return np.abs([float(share) for share in law])


def event_stationary(D):
    """The law of the phase just after a typical event."""
    return normalised(stationary(sum(D)) @ sum(D[1:]))


def level_of_states(phases):
    return np.repeat(np.arange(len(phases)), phases)


def entry_law(G, phases):
    """The law of the state just after a typical change of level."""
    level = level_of_states(phases)
    return normalised(stationary(G) @ (G * (level[:, None] != level)))


def given_level(law, phases, level):
    return normalised(np.asarray(law, dtype=float) * (level_of_states(phases) == level))
