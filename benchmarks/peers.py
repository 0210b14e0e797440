"""The peers' own timings."""

import logging
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import bimarkov as bm
from benchmarks.harness import Unavailable, seconds

R_PROGRAM = """
suppressMessages(library(HiddenMarkov))
numbers <- readBin(commandArgs(TRUE)[1], "double", 1e8)
r <- numbers[1]; iterations <- numbers[2]; Q <- matrix(numbers[2 + 1:(r * r)], r, byrow = TRUE)
rates <- numbers[2 + r * r + 1:r]; gaps <- numbers[-(1:(2 + r * r + r))]
model <- mmpp(c(0, cumsum(gaps)), Q, rep(1 / r, r), rates)
fit <- function(k) BaumWelch(model, bwcontrol(maxiter = k, prt = FALSE, tol = 0))
taken <- function(k, times = 1) system.time(for (time in 1:times) fit(k))[["elapsed"]] / times
"""


def r_iteration(gaps: np.ndarray, model: bm.MMPP, iterations: int = 2) -> float:
    """Seconds for one EM iteration of R's HiddenMarkov, not counting start-up, reading or what a fit does once."""
    return _in_r("median(replicate(3, taken(1 + iterations) - taken(1))) / iterations", gaps, model, iterations)


def r_short_fit(gaps: np.ndarray, model: bm.MMPP, iterations: int) -> float:
    """Seconds for a whole fit of a few iterations, repeated since R's clock counts only milliseconds."""
    return _in_r("median(replicate(5, taken(iterations, ceiling(2e4 / length(gaps)))))", gaps, model, iterations)


def _in_r(expression: str, gaps: np.ndarray, model: bm.MMPP, iterations: int) -> float:
    if not shutil.which("Rscript"):
        raise Unavailable("Rscript is not on the PATH. Install conda-forge's r-hiddenmarkov.")
    with tempfile.TemporaryDirectory() as folder:
        program, numbers = Path(folder, "peer.R"), Path(folder, "numbers")
        program.write_text(f"{R_PROGRAM}cat({expression})")
        np.concatenate([[len(model.rates), iterations], model.Q.ravel(), model.rates, gaps]).tofile(numbers)
        return float(subprocess.run(["Rscript", program, numbers], capture_output=True, check=True).stdout)


def hmmlearn_fit(model: bm.HiddenChain, records: list[np.ndarray], iterations: int, repeats: int = 3) -> float:
    """Seconds for some EM iterations of hmmlearn in its faster mode."""
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    X, lengths = np.concatenate(records).reshape(sum(map(len, records)), -1), list(map(len, records))
    options = {"implementation": "scaling", "n_iter": iterations, "tol": -np.inf}
    peers = [model.to_hmmlearn(**options) for _ in range(repeats)]
    return seconds(lambda: peers.pop().fit(X, lengths), repeats, warm=False)
