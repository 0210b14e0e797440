"""Where stripes meet: checking that neighbours agree there, and joining them exactly when they do not."""

from bimarkov.arrays import Flags, Integers
from bimarkov.engine.jit import inline, kernel
from bimarkov.engine.lanes import first, log, wide
from bimarkov.engine.precision import Numbers
from bimarkov.engine.rows import Rows, entries
from bimarkov.engine.stage import dot, vector_sum

AGREEMENT = 1e-11
UNRELATED = 1000.0  # the error between a component that is zero and one that is not


@kernel
def mark_mismatches(guesses: Numbers, takers: Integers, found: Numbers, givers: Integers, wrong: Flags) -> float:
    """Set `wrong[takers[k]]` unless `guesses[takers[k]]` is proportional to `found[givers[k]]` in every component.

    Steps are non-negative, so whatever follows from two such vectors agrees to the same relative error. Return the
    worst error among those that were set, as the logarithm of a ratio, or zero.
    """
    n, worst = guesses.shape[1], 0.0
    for k in range(len(takers)):
        guess, truth = entries(guesses) + takers[k] * n, entries(found) + givers[k] * n
        guess_sum, truth_sum = vector_sum(guess, n), vector_sum(truth, n)
        for j in range(n):
            left, right = guess[j] / guess_sum, truth[j] / truth_sum
            if not abs(first(wide(left - right) / (left + right))) < AGREEMENT / 2:  # in which 0 / 0 is 0
                error = abs(first(log(wide(left) / right)))
                wrong[takers[k]], worst = True, max(worst, AGREEMENT, min(UNRELATED, error))
    return worst


@inline
def _weigh(vector: Rows, target: Rows, scales: Rows, n: int, spare: Rows) -> None:
    """Multiply by the scales and normalise. Only this needs wide numbers."""
    for i in range(n):
        spare[i] = vector[i] * scales[i]
    total = vector_sum(spare, n)
    for i in range(n):
        target[i] = spare[i] / total


@kernel
def join(
    ends: Numbers,
    scales: Numbers,
    before: Integers,
    after: Integers,
    alphas: Numbers,
    betas: Numbers,
    spare: Numbers,
) -> None:
    """Fill in the vectors at every seam from those at the records' ends.

    Started from state i, stripe s ended with `ends[k] * scales[k]`, for `k = s * n + i`. `spare` is wide.
    """
    n = alphas.shape[1]
    for seam in range(len(before)):
        source, target = entries(alphas) + before[seam] * n, entries(alphas) + after[seam] * n
        row, weighed = before[seam] * n, entries(betas) + before[seam] * n  # which is filled in later
        _weigh(source, weighed, entries(scales) + row, n, entries(spare))
        for j in range(n):
            target[j] = dot(weighed, entries(ends) + (row * n + j), n, n)
    for seam in range(len(before) - 1, -1, -1):
        source, target = entries(betas) + after[seam] * n, entries(betas) + before[seam] * n
        row = after[seam] * n
        for i in range(n):
            target[i] = dot(source, entries(ends) + (row + i) * n, 1, n)
        _weigh(target, target, entries(scales) + row, n, entries(spare))
