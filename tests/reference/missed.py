"""The missed-event likelihood with no asymptotic form: an alternating sum over the number of noticed stays."""

import numpy as np
from scipy.linalg import expm, null_space


def survivor(G, own, u, dead_time):
    """R(u), from one exponential of a block matrix for each whole dead time in u."""
    n, other = len(G), ~own
    noticed = np.zeros((n, n))
    noticed[np.ix_(own, other)] = G[np.ix_(own, other)] @ expm(G[np.ix_(other, other)] * dead_time)
    total = np.zeros((n, n))
    for m in range(int(u // dead_time) + 1):
        chain = np.kron(np.eye(m + 1), G) - np.kron(np.eye(m + 1, k=1), noticed)
        total += expm(chain * (u - m * dead_time))[:n, -n:]
    return total[np.ix_(own, own)]


def log_likelihood(model, record):
    """For a record that starts in equilibrium and ends with a jump. Keep its dwells within some twenty dead times."""
    G, dead_time = model.G, record.dead_time
    is_in = [np.repeat([0, 1], model.phases) == level for level in (0, 1)]
    jumps, totals = [], []
    for own, other in (is_in, is_in[::-1]):
        out, away, back = G[np.ix_(own, other)], G[np.ix_(other, other)], G[np.ix_(other, own)]
        stay = expm(away * dead_time)
        jumps.append(out @ stay)
        silent = G[np.ix_(own, own)] + out @ (stay - np.eye(len(stay))) @ np.linalg.solve(away, back)
        totals.append(np.linalg.solve(-silent, jumps[-1]))
    cycle = totals[record.levels[0]] @ totals[1 - record.levels[0]]
    vector = null_space(cycle.T - np.eye(len(cycle)), 1e-9)[:, 0] if len(cycle) > 1 else np.ones(1)
    vector, total = vector / vector.sum(), 0.0
    for level, duration in zip(record.levels, record.durations, strict=True):
        vector = vector @ survivor(G, is_in[level], duration - dead_time, dead_time) @ jumps[level]
        total += np.log(vector.sum())
        vector /= vector.sum()
    return total
