"""Maximum likelihood for the named parameters of a hidden diffusion.

The parameters may enter any function and the stationary law, so slopes come from differences, on a grid that is held
still between large moves. The climb is BFGS. It starts from the outer products of the steps' scores, which estimate
the information and so make the parameters' units irrelevant.
"""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import ConvergenceWarning, InputError
from bimarkov.models import checks
from bimarkov.models.diffusions.mesh import Mesh
from bimarkov.models.diffusions.model import Diffusion
from bimarkov.models.diffusions.solvers import Settings, settled_mesh
from bimarkov.report import tables
from bimarkov.words import counted, printable

CONVERGED = 1e-5  # the log-likelihood that Newton's step would still gain
LARGE_GAIN = 1.0  # after which the grid and the information are chosen anew
ROUGH = 0.1  # the grid's tolerance on the way up: a model far from the data would need a very fine one
HALVINGS = 30
FLAT = 1e-6  # an eigenvalue of the information, scaled to a unit diagonal, that the differences cannot tell from 0


class Likelihood:
    """The log-likelihood as a function of some parameters, on grids that were chosen at one point."""

    def __init__(self, model: Diffusion, data: Any, names: list[str], settings: dict[str, Any]) -> None:
        self.model, self.names = model, names
        self.settings = Settings.checked(settings.pop("method", "grid"), model.parts, ("grid",), **settings)
        self.records = model.parts.observer.records(data)[0]
        self.start = np.array([model.noise if name == "noise" else model.parameters[name] for name in names])
        self.meshes: list[Mesh] = []
        self.units = np.where(self.start, np.abs(self.start), 1.0)

    def model_at(self, values: Floats) -> Diffusion:
        return self.model.with_parameters(**dict(zip(self.names, values.tolist(), strict=True)))

    def settle(self, values: Floats, tolerance: float = 0.0) -> None:
        """Choose the grids for this point, to the user's tolerance or a looser one."""
        parts = self.model_at(values).parts
        settings = replace(self.settings, tolerance=max(tolerance, self.settings.tolerance))
        steps = (parts.observer.steps(record, self.model.dt) for record in self.records)
        self.meshes = [settled_mesh(parts, settings, *pair) for pair in zip(self.records, steps, strict=True)]

    def scores(self, values: Floats) -> Floats | None:
        """Each step's log-likelihood, or None where the parameters make no model, or change the kind of start."""
        try:
            parts, found = self.model_at(values).parts, []
            if parts.is_stationary != self.model.parts.is_stationary:
                return None
            for record, old in zip(self.records, self.meshes, strict=True):
                mesh = Mesh(old.nodes.clip(*parts.dynamics.walls), old.layout, parts.dynamics, parts.observer)
                steps = parts.observer.steps(record, self.model.dt)
                with np.errstate(all="ignore"):
                    found += [cloud.scores for cloud in mesh.filter(parts.scalar_law(record).on(mesh.nodes), steps)]
        except InputError:
            return None
        scores = np.concatenate(found)
        return scores if np.isfinite(scores).all() else None

    def __call__(self, values: Floats) -> float:
        scores = self.scores(values)
        return -math.inf if scores is None else float(scores.sum())

    def slopes(self, values: Floats) -> Floats:
        """The derivative of each step's score, a row for each parameter. Beside a forbidden value it is one-sided."""
        rows = []
        for name, move in zip(self.names, np.diag(1e-4 * np.maximum(self.units, np.abs(values))), strict=True):
            sides = [(side, scores) for side in (1, -1) if (scores := self.scores(values + side * move)) is not None]
            if len(sides) == 1 and (middle := self.scores(values)) is not None:
                sides.append((0, middle))
            if len(sides) < 2:
                raise InputError(f"The model breaks when {name} moves at all from {values @ (move > 0):g}. Hold it.")
            rows.append((sides[0][1] - sides[1][1]) / ((sides[0][0] - sides[1][0]) * move.sum()))
        return np.array(rows)

    def information(self, values: Floats, errors: Floats) -> Floats:
        """Minus the second derivatives, by differences over a tenth of each rough standard error."""
        moves, peak = np.diag(np.minimum(errors, np.maximum(self.units, np.abs(values))) / 10), self(values)
        falls = np.zeros_like(moves)
        for i, j in combinations_with_replacement(range(len(values)), 2):
            move = moves[i] + moves[j] * (i != j)
            falls[i, j] = falls[j, i] = 2 * peak - self(values + move) - self(values - move)
        with np.errstate(invalid="ignore"):
            crossed = (falls - falls.diagonal() - falls.diagonal()[:, None]) / 2
        np.fill_diagonal(crossed, falls.diagonal())
        return crossed / np.outer(moves.diagonal(), moves.diagonal())


def _inverse(information: Floats) -> tuple[Floats, Floats]:
    """The inverse where there is curvature, and for each parameter its share in the directions where there is none."""
    scales = np.sqrt(np.where(information.diagonal() > 0, information.diagonal(), 1.0))
    sizes, axes = np.linalg.eigh(information / np.outer(scales, scales))
    curved = sizes > FLAT
    inverse = axes[:, curved] / sizes[curved] @ axes[:, curved].T / np.outer(scales, scales)
    return inverse, (axes[:, ~curved] ** 2).sum(axis=1)


@dataclass(frozen=True)
class DiffusionFit:
    """A fitted diffusion, and how the fit ended.

    Attributes:
        model: The best model found.
        parameters: The estimates, by name.
        log_likelihood: That of the data under `model`.
        observations: How many steps there were.
        converged: Whether the likelihood had stopped rising.
        reason: Why the fit stopped, in words.
        history: The log-likelihood at the start, and after each iteration.
        covariance: Of the estimates, from the observed information. It is NaN for one that the data cannot identify.
    """

    model: Diffusion
    parameters: dict[str, float]
    log_likelihood: float
    observations: int
    converged: bool
    reason: str
    history: Floats = field(repr=False)
    covariance: Floats = field(repr=False)

    @property
    def aic(self) -> float:
        return 2 * (len(self.parameters) - self.log_likelihood)

    @property
    def bic(self) -> float:
        return len(self.parameters) * math.log(self.observations) - 2 * self.log_likelihood

    def standard_errors(self) -> dict[str, float]:
        return dict(zip(self.parameters, np.sqrt(self.covariance.diagonal()).tolist(), strict=True))

    def summary(self) -> str:
        """The estimates and their errors, as text."""
        columns = {
            "parameter": list(map(printable, self.parameters)),
            "estimate": tables.numbers(self.parameters.values()),
            "standard error": tables.numbers(self.standard_errors().values()),
        }
        head = f"log-likelihood {self.log_likelihood:.2f} on {counted(self.observations, 'step')}"
        return f"{head}; {self.reason}\n{tables.table(columns)}"


def _free_names(model: Diffusion, free: Any) -> list[str]:
    choices = [*model.parameters, *["noise"] * (model.signal is not None)]
    names = list(model.parameters) if free is None else list(free) if isinstance(free, list | tuple) else [free]
    if not names:
        raise InputError("There is nothing to fit. Give the model named parameters, or name 'noise' as free.")
    return list(dict.fromkeys(checks.choice(name, "free", choices) for name in names))


def _search(likelihood: Likelihood, values: Floats, direction: Floats, height: float, slope: float) -> Floats | None:
    """A higher point along a direction. A far one must also be one for which a grid can be chosen."""
    # The held grid says little about a model whose parameters are many times larger.
    longest = np.max(np.abs(direction) / np.maximum(likelihood.units, np.abs(values)))
    for length in min(1.0, 1 / longest) * 0.5 ** np.arange(HALVINGS):
        trial = values + length * direction
        gain = likelihood(trial) - height
        if gain > 0.1 * length * slope:
            try:
                if gain > LARGE_GAIN:
                    likelihood.settle(trial, ROUGH)
            except InputError:
                continue
            return trial
    return None


def _climb(likelihood: Likelihood, max_iter: int) -> tuple[Floats, list[float], str]:
    values = likelihood.start
    likelihood.settle(values, ROUGH)
    history, slopes = [likelihood(values)], likelihood.slopes(values)
    inverse, is_settled = _inverse(slopes @ slopes.T)[0], False
    while True:
        gradient = slopes.sum(axis=1)
        direction, meshes = inverse @ gradient, likelihood.meshes
        slope = float(direction @ gradient)
        if slope / 2 < CONVERGED:
            if is_settled:
                return values, history, "converged"
            likelihood.settle(values)  # once, so that two grids cannot take turns
            history[-1], slopes, is_settled = likelihood(values), likelihood.slopes(values), True
            continue
        if len(history) > max_iter:
            return values, history, f"reached max_iter, {counted(max_iter, 'iteration')}, before converging"
        found = _search(likelihood, values, direction, history[-1], slope)
        if found is None:
            return values, history, "converged" if slope < 1e-2 else "found no way up, perhaps at a parameter's limit"
        move, values, slopes = found - values, found, likelihood.slopes(found)
        history.append(likelihood(values))
        turn = gradient - slopes.sum(axis=1)
        if likelihood.meshes is not meshes:
            inverse, is_settled = _inverse(slopes @ slopes.T)[0], False
        elif move @ turn > 0:
            twist = np.eye(len(move)) - np.outer(move, turn) / (move @ turn)
            inverse = twist @ inverse @ twist.T + np.outer(move, move) / (move @ turn)
        else:
            inverse = 2 * inverse


def fit_diffusion(model: Diffusion, data: Any, free: Any, max_iter: int = 200, **settings: Any) -> DiffusionFit:
    """See `Diffusion.fit`."""
    likelihood = Likelihood(model, data, _free_names(model, free), dict(settings))
    values, history, reason = _climb(likelihood, checks.whole_number(max_iter, "max_iter"))
    if reason != "converged":
        warnings.warn(f"The fit {reason}. Fit on from its model, or hold a parameter.", ConvergenceWarning, 3)
    slopes = likelihood.slopes(values)
    information = likelihood.information(values, ((slopes**2).sum(axis=1) + 1e-300) ** -0.5)
    is_inside = np.isfinite(information.diagonal())
    covariance, _ = _inverse(np.where(np.isfinite(information) & np.outer(is_inside, is_inside), information, 0.0))
    is_unsure = ~is_inside | (_inverse(slopes @ slopes.T)[1] > 0.01) | ~(covariance.diagonal() > 0)
    covariance[is_unsure] = covariance[:, is_unsure] = np.nan
    best, estimates = likelihood.model_at(values), dict(zip(likelihood.names, values.tolist(), strict=True))
    total, converged = best.log_likelihood(data, **settings), reason == "converged"
    return DiffusionFit(best, estimates, total, slopes.shape[1], converged, reason, np.array(history), covariance)
