"""The way in to fitting: check what was asked, run the search, and say how it ended."""

import math
import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from bimarkov.arrays import Seed
from bimarkov.data import Record, as_records
from bimarkov.errors import ConvergenceWarning, InputError, SetAsideWarning
from bimarkov.fitting.excerpts import excerpts
from bimarkov.fitting.job import Job
from bimarkov.fitting.progress import Progress
from bimarkov.fitting.result import Fit
from bimarkov.fitting.search import Search, Settings
from bimarkov.fitting.starts import draw_starts
from bimarkov.fitting.wild import NONE_WILD, describe_wild, find_wild, without
from bimarkov.models import checks
from bimarkov.models.base import Model

INTERRUPTED = "interrupted, so this is the best model so far"


def fit(
    data: Any,
    model: str | Model,
    *,
    method: str = "auto",
    starts: int | None = None,
    max_iter: int = 5000,
    tol: float = 1e-9,
    initial: str | None = None,
    wild: str | None = None,
    rng: Seed = 0,
    progress: bool | None = None,
    **shape: Any,
) -> Fit:
    """Find the model of greatest likelihood. Ctrl-C ends the search and returns the best model so far.

    Args:
        data: One record or a list of independent ones.
        model: A family's name, such as "mmpp", or a model to start from, whose zeros and order are kept.
        method: "auto" for accelerated EM, or "em" for plain EM.
        starts: How many starts to draw from the data for a family. The default grows with the number of states.
        max_iter: The most iterations that one start may take.
        tol: Stop when an iteration raises the log-likelihood by less than this per observation. With 0, never.
        initial: The law of the first state is "stationary", is a parameter to "estimate", or is "fixed" at the
            start's. The default is the first, or the last for a start that has its own initial law.
        wild: Whether isolated samples far beyond all others in a hidden chain's series count as "missing", with a
            warning, or are ones to "keep". The default is the first, or the last for plain EM.
        rng: The seed for the starts.
        progress: Whether to show progress on standard error. The default is to do so on a terminal.
        **shape: For a family, its size: `phases` is a number for every level, or a list with one for each. The
            family "hidden" also takes `levels`, `channel` ("gaussian", "poisson", "categorical", "autoregression" or
            a `Channel` to copy), `covariance` ("full" or "diagonal"), `lags`, and `dt` for a continuous chain.
    """
    given, several = as_records(data)
    settings = _settings(model, method, max_iter, tol, initial)
    screens = checks.choice(wild or ("keep" if method == "em" else "missing"), "wild", ("missing", "keep")) == "missing"
    set_aside = find_wild(given, model, shape.get("channel")) if screens else {}
    records = without(given, set_aside)
    if isinstance(model, Model):
        if unused := [name for name, value in {**shape, "starts": starts}.items() if value is not None]:
            raise InputError(f"{unused[0]} applies only to a family's name. Leave it out when starting from a model.")
        sample: Sequence[Record] = records
        candidates = [model]
    else:
        sample = excerpts(records)
        candidates = draw_starts(model, records, sample, shape, starts, checks.generator(rng))
    search, interrupted = Search(records, settings, Progress(progress)), False
    try:
        search.run(candidates, sample)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        search.progress.clear()
    best = search.best()
    if best is None:
        raise KeyboardInterrupt

    converged = best.converged and not interrupted
    if converged:
        reason = f"converged: the gain fell below {tol:g} per observation"
    elif interrupted:
        reason = INTERRUPTED
    else:
        reason = f"reached max_iter, {max_iter} iterations, before converging"
        if tol:
            warnings.warn(f"The fit {reason}. Raise max_iter, or fit on from its model.", ConvergenceWarning, 2)
    if set_aside:
        warnings.warn(describe_wild(given, set_aside), SetAsideWarning, 2)
    lists = [set_aside.get(number, NONE_WILD) for number in range(len(records))]
    return Fit(
        model=best.point.model if isinstance(model, Model) else best.point.model.ordered(),
        log_likelihood=best.log_likelihood,
        observations=best.problem.encoding.observations,
        converged=converged,
        reason=reason,
        history=np.array(best.history),
        starts=len(candidates),
        discarded=tuple(search.discarded),
        set_aside=lists if several else lists[0],
        job=Job(records, model, settings, shape, starts),
        origin=candidates[0],
    )


def _settings(model: object, method: str, max_iter: int, tol: float, initial: str | None) -> Settings:
    has_own = isinstance(model, Model) and model.initial is not None
    initial = initial or ("fixed" if has_own else "stationary")
    checks.choice(initial, "initial", ("stationary", "estimate", "fixed"))
    if initial == "fixed" and isinstance(model, str):
        raise InputError(
            "initial is 'fixed', but a family's name has no initial law to hold. Start from a model that has the "
            "law, or choose 'stationary' or 'estimate'."
        )
    if not isinstance(tol, Real) or not 0 <= float(tol) < math.inf:
        raise InputError(f"tol is {tol!r}. Give a gain in log-likelihood per observation, such as 1e-9, or 0.")
    if isinstance(model, Model) and has_own and initial == "stationary":
        checks.start(None, model.links)
    accelerate = checks.choice(method, "method", ("auto", "em")) == "auto"
    return Settings(accelerate, checks.whole_number(max_iter, "max_iter"), float(tol), initial)
