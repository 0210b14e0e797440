"""The forward and backward passes (3.24)-(3.29), over WIDTH stripes of data at a time.

In plain numbers a state that underflows would stay dead, though later data may favour it. So the plain passes follow
a chain that *leaks*: each step adds a tiny share to every state. That can only raise the likelihood, and it covers
all that underflow loses. So if the leak proves not to matter, neither did underflow. Wide passes need no leak.
"""

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.jit import inline, kernel, subroutine
from bimarkov.engine.job import (
    BLOCK,
    DECODE,
    FILTER,
    GRADIENT,
    LENGTH,
    SCORE,
    SMOOTH,
    Job,
    gather,
    scatter,
    write_lanes,
)
from bimarkov.engine.lanes import WIDTH, Lanes, greatest, larger, like, log, plain, some, where, wide
from bimarkov.engine.precision import Numbers
from bimarkov.engine.reports import (
    BACKWARD_SUM,
    GREATEST_SCALE,
    LEAST_SCALE,
    LEAST_SHARE,
    LOG_END,
    LOG_SCALE,
    REPORT_COLUMNS,
    SHIFT,
)
from bimarkov.engine.room import Room, block_of, clear_sums, divide, write_sums
from bimarkov.engine.rows import (
    Rows,
    entries,
    one_lane,
    rows_like,
)
from bimarkov.engine.stage import Stage, copy, dot, overwrite, take_notes, vector_sum

ABOVE_LEAK = 1e50  # a probability this many times the leak owes nothing to it


@subroutine
def _load(step: Stage, job: Job, room: Room, tile: Integers, block: int, length: int) -> int:
    """Gather a block, let the step make its notes, and return its steps."""
    seen, shifts = block_of(job, room, block), plain(0.0)
    steps = gather(job, tile, block * BLOCK, length, seen, room.stride)
    for t in range(steps):
        shift = take_notes(step, seen + t * room.stride, room.tape)
        shifts += where(room.lengths[0] > block * BLOCK + t, shift, 0.0)
        if job.purpose == SCORE:
            room.results[t] = shift
    room.report[SHIFT] += shifts
    return steps


@inline
def _is_ragged(room: Room, block: int, steps: int) -> bool:
    """Whether some lane runs out before the block ends, so that its vectors must be held still."""
    return bool(some(room.lengths[0] < block * BLOCK + steps))


@inline
def _without_leak(job: Job, share: Lanes) -> Lanes:
    """The probability, or zero if it may be the leak alone, so that what structure forbids shows as zero."""
    return where(share > job.leak * ABOVE_LEAK, share, 0.0)


@subroutine
def _forward(
    step: Stage, job: Job, room: Room, n: int, block: int, steps: int, mark: Rows, keep_tape: bool, reports: bool
) -> tuple[Rows, Lanes]:
    """Go through a block from a mark. Return the last vector on the tape and, if it `reports`, the scales' product."""
    seen, x, scale, product = block_of(job, room, block), room.tape, wide(1.0), like(room.tape[0], 1.0)
    is_ragged = _is_ragged(room, block, steps)
    copy(x, mark, n)
    for t in range(steps):
        y, shift = step.advance(seen + t * room.stride, x, n)
        active = room.lengths[0] > block * BLOCK + t
        total, inverses = like(product, 1.0), rows_like(x, seen + (t * room.stride - job.notes))
        if reports or not job.keeps:  # otherwise the next step need not wait for a division
            total = where(active, vector_sum(y, n), 1.0)
            inverses[0] = 1.0 / (total + job.leak * job.leak)
        inverse = inverses[0]
        following = y + n + 1 if keep_tape else x
        if is_ragged:
            for j in range(n):
                following[j] = where(active, y[j] * inverse + job.leak, x[j])
        else:
            for j in range(n):
                following[j] = y[j] * inverse + job.leak
        y[n], x = inverse, following
        if reports:
            _report(job, room, n, t, x, total, where(active, shift, 0.0))
            product *= total
            if t % 4 == 3:  # four moderate scales cannot overflow
                scale, product = scale * product, like(product, 1.0)
    return x, scale * product


@inline
def _lower(report: Rows, column: int, value: Lanes) -> None:
    overwrite(report, column, value < report[column], value)


@inline
def _report(job: Job, room: Room, n: int, t: int, x: Rows, total: Lanes, shift: Lanes) -> None:
    """Record a forward step whose vector, before it was rescaled to `x`, had this total."""
    report = room.report
    report[SHIFT] += shift
    _lower(report, LEAST_SCALE, larger(total, 0.0))
    overwrite(report, GREATEST_SCALE, total > report[GREATEST_SCALE], plain(total))
    if job.purpose < GRADIENT:  # the backward pass has a sharper check on the leak
        for j in range(n):
            _lower(report, LEAST_SHARE, plain(x[j]))
    if job.purpose == SCORE:
        room.results[t] += log(total) + shift
    elif job.purpose == FILTER:
        for j in range(n):
            room.results[t * n + j] = _without_leak(job, x[j])


@inline
def _write_smoothed(job: Job, y: Rows, inverse: Lanes, beta: Rows, n: int, results: Rows, t: int) -> None:
    """Write what the job wants of the smoother, which is `y * inverse * beta` (4.5)."""
    if job.purpose == SMOOTH:
        for j in range(n):
            results[t * n + j] = _without_leak(job, y[j] * inverse * beta[j])
    elif job.purpose == DECODE:
        best, choice = plain(-1.0), plain(0.0)
        for group in range(len(job.groups) - 1):
            low = job.groups[group]
            share = plain(dot(y + low, beta + low, 1, job.groups[group + 1] - low) * inverse)
            best, choice = larger(share, best), where(share > best, group, choice)
        results[t] = choice


@subroutine
def _backward(step: Stage, job: Job, room: Room, n: int, block: int, steps: int, x: Rows) -> None:
    """Carry the backward vector through a block, unwinding the tape from its last vector `x`."""
    beta, seen, is_ragged = room.beta, block_of(job, room, block), _is_ragged(room, block, steps)
    for t in range(steps - 1, -1, -1):
        active = room.lengths[0] > block * BLOCK + t
        total, y = vector_sum(beta, n), x - (n + 1)
        room.report[BACKWARD_SUM] += where(active, total, 0.0)
        leaked, inverse = total * job.leak, where(active, y[n], 0.0)
        _write_smoothed(job, y, inverse, beta, n, room.results, t)
        for j in range(n):
            y[j] = (beta[j] + leaked) * inverse
        x = step.retreat(seen + t * room.stride, y, n, room.totals)
        if is_ragged:
            for j in range(n):
                overwrite(beta, j, active, x[j])
        else:
            beta = x  # on the tape, where it lasts until the next retreat
    copy(room.beta, beta, n)


@subroutine
def _begin(room: Room, tile: Integers, alphas: Rows, betas: Rows, n: int, starts: int) -> int:
    """Put each stripe's length and end vectors in its lane, and return the greatest length."""
    for lane in range(WIDTH):
        stripe = min(lane, len(tile) - 1)
        one_lane(room.lengths, lane)[0] = tile[stripe, LENGTH] if lane < len(tile) else 0
        copy(one_lane(room.marks, lane), alphas + stripe * starts * n, starts * n)
        copy(one_lane(room.beta, lane), betas + stripe * n, n)
    for start in range(starts):
        room.scales[start] = 1.0
    for column in range(REPORT_COLUMNS):
        room.report[column] = 1.0 if LEAST_SHARE <= column <= GREATEST_SCALE else 0.0
    return int(greatest(room.lengths[0]))


@subroutine
def _turn(room: Room, alpha: Rows, n: int) -> None:
    """End the forward pass. Divide both vectors by their product, so that each is the gradient for the other."""
    product = where(room.lengths[0] > 0.0, dot(alpha, room.beta, 1, n), 1.0)  # a spare lane's might be zero
    room.report[LOG_SCALE], room.report[LOG_END] = log(room.scales[0]), log(product)
    for j in range(n):
        alpha[j] /= product
        room.beta[j] /= product


@kernel
def run(
    step: Stage,
    job: Job,
    stripes: Integers,
    alphas: Numbers,
    betas: Numbers,
    scales: Numbers,
    reports: Floats,
    totals: Numbers,
    scratch: Numbers,
) -> None:
    """Sweep some stripes, and write the sums that the step gathers to `totals`.

    On entry `alphas` has the forward vector before each stripe, and `betas` the backward vector after it. On return
    they have the vectors at the other ends, scaled to be the gradients for the vectors given. `scales` gets the
    product of each stripe's rescalings as a wide number, and `reports` the columns of `engine.reports`.

    For the likelihood a stripe may have several starts, in successive rows of `alphas`. They share the work of
    loading its observations. Only `alphas` and `scales` then mean anything.
    """
    n, starts, goes_back = alphas.shape[1], len(alphas) // len(stripes), job.purpose >= GRADIENT
    room, spacing = divide(scratch, job, stripes, n, starts, step.sum_count), goes_back * n
    clear_sums(step, room.totals)
    for top in range(0, len(stripes), WIDTH):
        tile, own_alphas = stripes[top : top + WIDTH], entries(alphas) + top * starts * n
        length = _begin(room, tile, own_alphas, entries(betas) + top * n, n, starts)
        blocks, x = (length + BLOCK - 1) // BLOCK, room.tape
        # No flag for `_forward` is a literal, or Numba would compile it again for each.
        for block in range(blocks):
            steps, is_turning = _load(step, job, room, tile, block, length), goes_back and block == blocks - 1
            for start in range(starts):
                mark = room.marks + (start * n + block * spacing)
                x, product = _forward(step, job, room, n, block, steps, mark, is_turning, length > 0)
                copy(mark + spacing, x, n)
                room.scales[start] *= product
            if job.purpose == SCORE or job.purpose == FILTER:
                scatter(job, tile, block * BLOCK, room.results)
        alpha = room.marks + blocks * spacing
        _turn(room, alpha, n)
        write_lanes(own_alphas, alpha, starts * n, len(tile))
        write_lanes(entries(scales) + top * starts, room.scales, starts, len(tile))
        shift = room.report[SHIFT]
        for block in range(blocks - 1 if goes_back else -1, -1, -1):
            steps = min(BLOCK, length - block * BLOCK)
            if block < blocks - 1:
                if not job.keeps:
                    _load(step, job, room, tile, block, length)
                x, _ = _forward(step, job, room, n, block, steps, room.marks + block * n, goes_back, not goes_back)
            _backward(step, job, room, n, block, steps, x)
            if job.purpose != GRADIENT:
                scatter(job, tile, block * BLOCK, room.results)
        room.report[SHIFT] = shift  # loading the blocks again counted it again
        write_lanes(entries(betas) + top * n, room.beta, n, len(tile))
        write_lanes(entries(reports) + top * REPORT_COLUMNS, room.report, REPORT_COLUMNS, len(tile))
    write_sums(step, room.totals, entries(totals))
