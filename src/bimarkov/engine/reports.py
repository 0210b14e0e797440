"""What the passes record about each stripe: its part of the likelihood, and what shows that nothing underflowed."""

import math
from typing import NamedTuple

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.jit import kernel

# The columns of a stripe's report.
LOG_SCALE, SHIFT, LOG_END, LEAST_SHARE, LEAST_SCALE, GREATEST_SCALE, BACKWARD_SUM = range(7)
REPORT_COLUMNS = 7


class Summary(NamedTuple):
    """The reports of all the stripes together."""

    log_likelihood: float
    least_log_end: float
    least_share: float
    least_scale: float
    greatest_scale: float
    backward_sum: float


@kernel
def summarise(reports: Floats, lasts: Integers) -> tuple[float, float, float, float, float, float]:
    """The fields of a `Summary`. `lasts` has each record's last stripe."""
    log_likelihood = least_log_end = backward_sum = 0.0
    least_share = least_scale = greatest_scale = 1.0
    for stripe in range(len(reports)):
        log_likelihood += reports[stripe, LOG_SCALE] + reports[stripe, SHIFT]
        backward_sum += reports[stripe, BACKWARD_SUM]
        least_share = min(reports[stripe, LEAST_SHARE], least_share)
        least_scale = min(reports[stripe, LEAST_SCALE], least_scale)
        greatest_scale = max(reports[stripe, GREATEST_SCALE], greatest_scale)
    for record in range(len(lasts)):
        log_end = reports[lasts[record], LOG_END]
        log_likelihood += log_end
        if not log_end >= least_log_end:
            least_log_end = log_end if log_end == log_end else -math.inf
    return log_likelihood, least_log_end, least_share, least_scale, greatest_scale, backward_sum
