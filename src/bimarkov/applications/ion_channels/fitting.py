"""Fit one mechanism to several patches at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bimarkov.applications.ion_channels.kinetics import Kinetics
from bimarkov.applications.ion_channels.mechanism import Mechanism
from bimarkov.applications.ion_channels.patch import Patch
from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.fitting.constrained.parametric import Parametric
from bimarkov.fitting.constrained.region import checked_constraints
from bimarkov.fitting.fit import fit
from bimarkov.fitting.result import Fit
from bimarkov.fitting.uncertainty.estimates import Estimate
from bimarkov.models.base import Model
from bimarkov.models.channels import Gaussian
from bimarkov.models.continuous_chain import ContinuousChain
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.superposition import superpose

SIGNAL = ("baseline", "amplitude", "shut_noise", "open_noise")


@dataclass(frozen=True)
class MechanismFit:
    """A fitted mechanism. `fit` is the general result, with the likelihood, profiles and the bootstrap."""

    mechanism: Mechanism
    patches: Sequence[Patch]
    fit: Fit

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Each rate with its standard error and 95% interval, and for raw current its levels and noise."""
        return {each.name: each for each in self.fit.estimates()}

    def kinetics(self, concentration: float | None = None) -> Kinetics:
        """What the fitted mechanism predicts."""
        return Kinetics(self.mechanism, concentration)

    def open_probability(self, concentration: float | None = None) -> Estimate:
        """That of one channel, with its error."""

        def open_probability(values: Mapping[str, float]) -> float:
            rates = {name: values[name] for name in self.mechanism.rates}
            return Kinetics(self.mechanism.with_rates(rates), concentration).open_probability

        found = self.fit.estimate(open_probability)
        return found._replace(low=max(found.low, 0.0), high=min(found.high, 1.0))


class _Experiment(Parametric):
    """The model of each patch, which are numbered from 1. Its generator is linear in the rates."""

    def __init__(self, mechanism: Mechanism, patches: Sequence[Patch]) -> None:
        self._patches, self._rates = patches, list(mechanism.rates)
        self._shapes, self._slopes = zip(*(_linear_form(mechanism, patch) for patch in patches), strict=True)
        signals: dict[str, float] = {}
        self.constraints = list(mechanism.constraints)
        for number, patch in enumerate(patches, 1):
            if patch.is_raw:
                currents, noise = patch.idealisation.currents, patch.idealisation.noise
                guesses = currents[0], (currents[-1] - currents[0]) / patch.channels, noise[0], noise[-1]
                signals |= zip(self._signal_names(number), guesses, strict=True)
                if patch.idealisation.is_filtered:
                    self.constraints.append(" = ".join(self._signal_names(number)[2:]))
        for name in mechanism.rates.keys() & {"patch", *signals}:
            raise InputError(f"A rate is called {name}, as is something else in this fit. Rename the rate.")
        super().__init__(self._build, {**mechanism.rates, **signals}, [name for name in signals if "noise" not in name])

    def _signal_names(self, patch: int) -> list[str]:
        return [name + f"_{patch}" * (len(self._patches) > 1) for name in SIGNAL]

    def _build(self, /, patch: int, **values: float) -> Model:
        shape, own = self._shapes[patch - 1], self._patches[patch - 1]
        moves = np.array([values[name] for name in self._rates]) @ self._slopes[patch - 1]
        chain = shape.with_free({"G": moves.reshape(shape.free["G"].shape)})
        if not own.is_raw:
            return chain
        baseline, amplitude, shut, opened = (values[name] for name in self._signal_names(patch))
        counts = np.arange(own.channels + 1)
        variances = shut**2 + (opened**2 - shut**2) * counts / own.channels  # each open channel adds its own noise
        return HiddenChain(chain, Gaussian(baseline + amplitude * counts, variances), own.dt)

    def slopes(self, values: Floats, condition: Mapping[str, Any]) -> Floats:
        return super().slopes(values, condition) if self._patches[0].is_raw else self._slopes[condition["patch"] - 1]


def _linear_form(mechanism: Mechanism, patch: Patch) -> tuple[ContinuousChain, Floats]:
    """A chain of the patch's shape, and for each rate the flattened moves that a unit of it gives."""
    one, slopes = mechanism.chain(patch.concentration), mechanism.slopes(patch.concentration)
    if patch.channels == 1:
        return one, slopes.reshape(len(slopes), -1)
    shape = superpose(one, patch.channels)
    return shape, np.array([superpose(one.with_free({"G": each}), patch.channels).free["G"].ravel() for each in slopes])


def fit_mechanism(mechanism: Mechanism, patches: Patch | Sequence[Patch], **options: Any) -> MechanismFit:
    """Find the rates of greatest likelihood, from the mechanism's own. `options` are those of `bimarkov.fit`."""
    patches = [patches] if isinstance(patches, Patch) else list(patches)
    if not patches or not all(isinstance(patch, Patch) and patch.is_raw == patches[0].is_raw for patch in patches):
        raise InputError("Give a Patch or a list of them: all periods, or all raw current. A dead time makes periods.")
    records = [record for patch in patches for record in patch.records]
    conditions = [{"patch": number} for number, patch in enumerate(patches, 1) for _ in patch.records]
    experiment = _Experiment(mechanism, patches)
    constraints = [*experiment.constraints, *checked_constraints(options.pop("constraints", None))]
    result = fit(records, experiment, constraints=constraints, conditions=conditions, **options)
    found = result.parameters or {}
    return MechanismFit(mechanism.with_rates({name: found[name] for name in mechanism.rates}), patches, result)
