"""What the passes record about each stripe: its part of the likelihood, and what shows that nothing underflowed."""

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.jit import kernel

# The columns of a stripe's report.
LOG_SCALE, SHIFT, LOG_END, LEAST_SHARE, LEAST_SCALE, GREATEST_SCALE, BACKWARD_SUM = range(7)
REPORT_COLUMNS = 7


@kernel
def summarise(reports: Floats, lasts: Integers, summary: Floats) -> None:
    """Combine the stripes' reports into one. `LOG_END` is the least, and `LOG_SCALE` the whole log-likelihood."""
    summary[LOG_SCALE] = summary[SHIFT] = summary[BACKWARD_SUM] = summary[LOG_END] = 0.0
    summary[LEAST_SHARE] = summary[LEAST_SCALE] = summary[GREATEST_SCALE] = 1.0
    for stripe in range(len(reports)):
        summary[LOG_SCALE] += reports[stripe, LOG_SCALE] + reports[stripe, SHIFT]
        summary[BACKWARD_SUM] += reports[stripe, BACKWARD_SUM]
        summary[LEAST_SHARE] = min(reports[stripe, LEAST_SHARE], summary[LEAST_SHARE])
        summary[LEAST_SCALE] = min(reports[stripe, LEAST_SCALE], summary[LEAST_SCALE])
        summary[GREATEST_SCALE] = max(reports[stripe, GREATEST_SCALE], summary[GREATEST_SCALE])
    for record in range(len(lasts)):
        closing = reports[lasts[record], LOG_END]
        summary[LOG_SCALE] += closing
        if not closing >= summary[LOG_END]:
            summary[LOG_END] = closing if closing == closing else -np.inf
