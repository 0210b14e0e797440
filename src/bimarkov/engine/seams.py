"""Where stripes meet: checking that neighbours agree there, and joining them exactly when they do not."""

from bimarkov.arrays import Flags, Integers
from bimarkov.engine.jit import inline, kernel
from bimarkov.engine.lanes import first, wide
from bimarkov.engine.precision import Numbers
from bimarkov.engine.rows import Rows, entries
from bimarkov.engine.stage import vector_sum

AGREEMENT = 1e-11


@kernel
def mark_mismatches(guesses: Numbers, takers: Integers, found: Numbers, givers: Integers, wrong: Flags) -> None:
    """Set `wrong[takers[k]]` unless `guesses[takers[k]]` is proportional to `found[givers[k]]` in every component.

    Steps are non-negative, so whatever follows from two such vectors agrees to the same relative error.
    """
    n = guesses.shape[1]
    for k in range(len(takers)):
        guess, truth = entries(guesses) + takers[k] * n, entries(found) + givers[k] * n
        guess_sum, truth_sum = vector_sum(guess, n), vector_sum(truth, n)
        for j in range(n):
            left, right = wide(guess[j]) / guess_sum, wide(truth[j]) / truth_sum
            if not abs(first((left - right) / (left + right))) < AGREEMENT / 2:
                wrong[takers[k]] = True


@inline
def _carry(source: Rows, ends: Rows, scales: Rows, n: int, backward: bool, target: Rows, spare: Rows) -> None:
    """Take a vector through a stripe whose transfer matrix has the rows `scales[i] * ends[i]`, and normalise it."""
    for j in range(n):
        total = wide(0.0)
        for i in range(n):
            row, column = (j, i) if backward else (i, j)
            total += source[i] * scales[row] * ends[row * n + column]
        spare[j] = total
    total = vector_sum(spare, n)
    for j in range(n):
        target[j] = spare[j] / total


@kernel
def join(
    ends: Numbers,
    scales: Numbers,
    place: Integers,
    before: Integers,
    after: Integers,
    alphas: Numbers,
    betas: Numbers,
    spare: Numbers,
) -> None:
    """Fill in the vectors at every seam from those at the records' ends.

    Started from state i, stripe s ended with `ends[k] * scales[k]`, for `k = place[s] * n + i`. `spare` is wide.
    """
    n, seams = alphas.shape[1], len(before)
    for turn in range(2 * seams):
        backward = turn >= seams
        seam = 2 * seams - 1 - turn if backward else turn
        source, target = (after[seam], before[seam]) if backward else (before[seam], after[seam])
        vectors, row = entries(betas if backward else alphas), place[source] * n
        matrix, sizes = entries(ends) + row * n, entries(scales) + row
        _carry(vectors + source * n, matrix, sizes, n, backward, vectors + target * n, entries(spare))
