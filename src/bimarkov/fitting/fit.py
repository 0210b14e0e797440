"""The way in to fitting: check what was asked, run the search, and say how it ended."""

import math
import warnings
from dataclasses import replace
from numbers import Real
from typing import Any

from bimarkov.arrays import Seed
from bimarkov.data.dead_time import require_declared_dead_time
from bimarkov.data.records import as_records
from bimarkov.engine import workers
from bimarkov.errors import ConvergenceWarning, InputError, SetAsideWarning
from bimarkov.fitting.constrained.parametric import Parametric, checked_conditions
from bimarkov.fitting.constrained.region import checked_constraints
from bimarkov.fitting.job import Job
from bimarkov.fitting.order.choice import choose, open_sizes
from bimarkov.fitting.progress import Progress
from bimarkov.fitting.result import Fit
from bimarkov.fitting.rounded import require_fine_step
from bimarkov.fitting.run import INTERRUPTED, run
from bimarkov.fitting.search import Settings
from bimarkov.fitting.starts import FAMILIES
from bimarkov.fitting.wild import NONE_WILD, describe_wild, find_wild, without
from bimarkov.models import checks
from bimarkov.models.base import Model
from bimarkov.models.diffusions.model import Diffusion
from bimarkov.models.discrete_chain import DiscreteChain


def fit(
    data: Any,
    model: str | Model | Parametric,
    *,
    constraints: Any = None,
    conditions: Any = None,
    held_out: Any = None,
    method: str = "auto",
    starts: int | None = None,
    max_iter: int = 5000,
    tol: float = 1e-9,
    initial: str | None = None,
    wild: str | None = None,
    rng: Seed = 0,
    progress: bool | None = None,
    executor: Any = None,
    **shape: Any,
) -> Fit:
    """Find the model of greatest likelihood. Ctrl-C ends the search and returns the best model so far.

    Args:
        data: One record or a list of independent ones.
        model: A family's name, such as "mmpp"; a model to start from, whose zeros and order are kept; or a
            `Parametric`, which is a function of named parameters. For a `Diffusion`, see `Diffusion.fit`.
        constraints: Texts such as "rates[0] = 2 * rates[1]", "0.1 <= Q[0, 1] <= 5", "equal variances", "fixed means"
            and "detailed balance".
        conditions: For a `Parametric`, a dict of further keywords for each record, such as its concentration.
        held_out: Other data, to be scored under each size that is tried.
        method: "auto" for accelerated EM, or "em" for plain EM.
        starts: How many starts to draw from the data for a family. The default grows with the number of states,
            and stops early if the first dozen mostly agree.
        max_iter: The most iterations that one start may take.
        tol: Stop when an iteration raises the log-likelihood by less than this per observation. With 0, never.
        initial: The law of the first state is "stationary", is a parameter to "estimate", or is "fixed" at the
            start's. The default is the first, or the last for a start that has its own initial law.
        wild: Whether isolated samples far beyond all others in a hidden chain's series count as "missing", with a
            warning, or are ones to "keep". The default is the first, or the last for plain EM.
        rng: The seed for the starts.
        progress: Whether to show progress on standard error. The default is to do so on a terminal.
        executor: A `concurrent.futures` executor or a Dask client to share the work. It changes no result.
        **shape: For a family, its size: `phases` is a number for every level, or a list with one for each. The
            family "hidden" also takes `levels`, `channel` ("gaussian", "poisson", "categorical", "autoregression" or
            a `Channel` to copy), `covariance` ("full" or "diagonal"), `lags`, and `dt` for a continuous chain.
            Where `phases` or `levels` is a `range` or is left out, BIC chooses, and the fit has `orders`.
    """
    if isinstance(model, Diffusion):
        unused = {"constraints": constraints, "conditions": conditions, "held_out": held_out, "starts": starts}
        for name in (name for name, value in (unused | {"initial": initial, "wild": wild}).items() if value):
            raise InputError(f"{name} does not apply to a Diffusion, whose functions say what is fitted. Leave it out.")
        found: Any = model.fit(data, method="grid" if method == "auto" else method, max_iter=max_iter, **shape)
        return found  # a DiffusionFit, which has those of Fit's fields that apply
    given, several = as_records(data)
    settings = _settings(model, method, max_iter, tol, initial, checked_constraints(constraints))
    shape = {name: value for name, value in shape.items() if value is not None}
    _refuse_unused(model, shape, starts=starts, conditions=conditions, initial=initial)
    each = checked_conditions(model, conditions, len(given)) if isinstance(model, Parametric) else ()
    screens = checks.choice(wild or ("keep" if method == "em" else "missing"), "wild", ("missing", "keep")) == "missing"
    start = model(**each[0]) if isinstance(model, Parametric) else model
    if start != "discrete" and not isinstance(start, DiscreteChain):  # whole steps have a shortest by nature
        require_declared_dead_time(given)
    require_fine_step(given, model, shape.get("phases"))
    set_aside = find_wild(given, start, shape.get("channel")) if screens else {}
    job = Job(without(given, set_aside), model, settings, shape, starts, each)
    if held_out is not None and not open_sizes(job):
        raise InputError("held_out applies only where BIC chooses a size. Use fit.model.log_likelihood(held_out).")
    others = None if held_out is None else as_records(held_out)[0]
    with workers.using(executor):
        if open_sizes(job):
            result = choose(job, others, checks.generator(rng), Progress(progress))
        else:
            result = run(job, rng, Progress(progress))
    if tol and not result.converged and result.reason != INTERRUPTED:
        warnings.warn(f"The fit {result.reason}. Raise max_iter, or fit on from its model.", ConvergenceWarning, 2)
    if set_aside:
        warnings.warn(describe_wild(given, set_aside), SetAsideWarning, 2)
    lists = [set_aside.get(number, NONE_WILD) for number in range(len(given))]
    return replace(result, set_aside=lists if several else lists[0])


def _refuse_unused(model: object, shape: dict[str, Any], starts: Any, conditions: Any, initial: Any) -> None:
    if not isinstance(model, str | Model | Parametric):
        checks.choice(model, "model", FAMILIES)
    if isinstance(model, Parametric):
        for name in [*shape, *["initial"] * (initial is not None)]:
            raise InputError(f"{name} does not apply to a Parametric, whose function builds the model. Leave it out.")
    elif conditions is not None:
        raise InputError("conditions applies only to a Parametric. Give a function that builds the model from them.")
    elif isinstance(model, Model):
        for name in [*shape, *["starts"] * (starts is not None)]:
            raise InputError(f"{name} applies only to a family's name. Leave it out when starting from a model.")


def _settings(
    model: object, method: str, max_iter: int, tol: float, initial: str | None, constraints: tuple[str, ...]
) -> Settings:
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
    if not accelerate and (constraints or isinstance(model, Parametric)):
        raise InputError("method is 'em', but plain EM cannot keep to constraints or to a Parametric. Leave it out.")
    for text in (text for text in constraints if isinstance(model, str) and text.split()[:1] == ["fixed"]):
        raise InputError(
            f"The constraint {text!r} holds a start's values. Start from a model, or write 'name = value'."
        )
    return Settings(accelerate, checks.whole_number(max_iter, "max_iter"), float(tol), initial, constraints)
