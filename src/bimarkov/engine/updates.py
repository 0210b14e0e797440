"""The closing arithmetic of an E-step, entry by entry. In NumPy it would take longer than sweeping a short record.

Each kernel takes its arguments as the rows of one array, and overwrites the first three with a parameter's gradient,
its weight and its value after a step of EM.
"""

from bimarkov.arrays import Floats
from bimarkov.engine.jit import kernel

UNVISITED = 1e-30  # a state with less than this share of the weight teaches nothing about its parameters
FEWEST_SAMPLES = 1e-8  # a law with less weight than this keeps its parameters


@kernel
def update_rates(rows: Floats) -> None:
    """From rates, the pull on each, and its exposure."""
    most = 0.0
    for k in range(rows.shape[1]):
        most = max(most, rows[2, k])
    for k in range(rows.shape[1]):
        rate, pull, exposure = rows[0, k], rows[1, k], rows[2, k]
        is_visited = exposure > UNVISITED * most
        rows[0, k], rows[1, k] = pull - exposure, exposure * is_visited
        rows[2, k] = rate * pull / exposure if is_visited else rate


@kernel
def update_means(rows: Floats) -> None:
    """From means, their variances, and the weighted sums of 1, of deviations and of squared deviations.

    The last become the sums of squares about the new means.
    """
    for k in range(rows.shape[1]):
        mean, variance, count, deviations = rows[0, k], rows[1, k], rows[2, k], rows[3, k]
        is_visited = count > FEWEST_SAMPLES
        move = deviations / count if is_visited else 0.0
        rows[0, k], rows[1, k], rows[2, k] = deviations / variance, count * is_visited / (4 * variance), mean + move
        rows[4, k] -= deviations * move


@kernel
def update_variances(rows: Floats) -> None:
    """From variances, their floors, and the weighted sums of 1 and of squares about the old and the new means."""
    for k in range(rows.shape[1]):
        variance, count, before, after = rows[0, k], rows[2, k], rows[3, k], rows[4, k]
        is_visited, floor = count > FEWEST_SAMPLES, min(rows[1, k], variance)
        gradient = (before / variance - count) / (2 * variance)
        rows[0, k], rows[1, k] = gradient, (count * (1 - floor / variance) / variance + abs(gradient)) / 2 * is_visited
        rows[2, k] = max(after / count, floor) if is_visited else variance
