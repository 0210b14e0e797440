"""A diffusion that is seen in Brownian noise, through Poisson events, or both."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from bimarkov.arrays import Floats, Seed
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.checks import span
from bimarkov.data.counts import Counts
from bimarkov.data.value import Value
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.diffusions.functions import StateFunction
from bimarkov.models.diffusions.grid import OutgrownError
from bimarkov.models.diffusions.observations import MOST_STEPS, Observed
from bimarkov.models.diffusions.parts import Parts, parts_of
from bimarkov.models.diffusions.posterior import Posterior
from bimarkov.models.diffusions.solvers import Settings, settled_mesh, start_solver
from bimarkov.models.diffusions.stream import DiffusionStream

if TYPE_CHECKING:
    from bimarkov.fitting.diffusions import DiffusionFit


def _positive(value: Any, name: str) -> float:
    number = float(checks.numbers(value, name, ()))
    if not 1e-100 < number < 1e100:
        raise InputError(f"{name} is {number:g}. Give a positive number.")
    return number


class Diffusion(Value):
    """A hidden state with `dS = drift(S) dt + volatility(S) dW` (10.1).

    It is seen through a path with `dX = signal(S) dt + noise dV` (10.2), through Poisson events at `rate(S)` (10.11),
    or through both. Data are the path's increments over steps of `dt`, `Counts`, `Arrivals`, or a pair of increments
    and events. The state at the end of a step stands for the whole step.

    Args:
        drift: A function of the state, or a constant. It may be written for one state or for an array of them.
        volatility: Likewise. For a vector state it gives a number, one for each component, or a matrix.
        signal: Likewise; a list for a path with several components.
        rate: Likewise.
        dt: The time between samples of the path, and the step in which `Arrivals` are counted.
        noise: The scale of the Brownian noise.
        initial: The state at time 0: a number, a vector, a SciPy distribution or a density. The default is the
            stationary law, or the standard normal one where there is none.
        bounds: Ends at which a scalar state is reflected. Those at which the volatility dies out are found unaided.
        parameters: Values by name, for the functions' arguments after the state. `fit` estimates them.

    >>> model = Diffusion(lambda s: -s, 1.0, signal=lambda s: s)
    >>> round(float(model.filter(model.simulate(1000, rng=0)).variance[-1]), 2)  # Kalman and Bucy's is √2 - 1
    0.41
    """

    drift: Any
    volatility: Any
    signal: Any
    rate: Any
    dt: float
    noise: float
    initial: Any
    bounds: Any
    parameters: Mapping[str, float]
    parts: Parts

    def __init__(
        self,
        drift: Any,
        volatility: Any,
        signal: Any = None,
        rate: Any = None,
        dt: Any = 0.01,
        *,
        noise: float = 1.0,
        initial: Any = None,
        bounds: Any = None,
        parameters: Mapping[str, float] | None = None,
    ) -> None:
        if not isinstance(parameters, Mapping | None) or "noise" in (parameters or {}):
            raise InputError(f"parameters is {parameters!r}. Give a dict of numbers, by names other than 'noise'.")
        values = {name: float(checks.numbers(value, name, ())) for name, value in (parameters or {}).items()}
        given = {"drift": drift, "volatility": volatility, "signal": signal, "rate": rate}
        for name in [name for name in ("drift", "volatility") if given[name] is None]:
            raise InputError(f"{name} is None. Give a function of the state, or a number.")
        functions = {name: StateFunction(each, name, values) for name, each in given.items() if each is not None}
        for name in set(values).difference(*(each.names for each in functions.values())):
            raise InputError(f"No function takes the parameter {name!r}. Add it after the state, or leave it out.")
        dt, noise = _positive(span(dt, "dt"), "dt"), _positive(noise, "noise")
        parts = parts_of(functions, dt, noise, initial, bounds)
        self._hold(**given, dt=dt, noise=noise, initial=initial, bounds=bounds)
        self._hold(parameters=MappingProxyType(values), parts=parts)

    def _arguments(self) -> dict[str, Any]:
        arguments = {name: value for name, value in vars(self).items() if name != "parts"}
        return arguments | {"parameters": dict(self.parameters)}

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Diffusion, **self._arguments()), ()

    def __repr__(self) -> str:
        seen = " and ".join(name for name in ("signal", "rate") if getattr(self, name) is not None) or "nothing"
        values = "".join(f", {name}={value:.6g}" for name, value in self.parameters.items())
        return f"Diffusion(seen through {seen}, dt={self.dt:g}{values})"

    def with_parameters(self, **values: float) -> Diffusion:
        """The same model with other values for some named parameters, or for `noise`."""
        noise = values.pop("noise", self.noise)
        arguments = self._arguments()
        arguments.update(noise=noise, parameters={**self.parameters, **values})
        return Diffusion(**arguments)

    def stream(self, method: str | None = None, **settings: Any) -> DiffusionStream:
        """A filter to feed in chunks. It takes the settings of `filter`."""
        chosen = Settings.checked(method, self.parts, **settings)
        return DiffusionStream(self.parts.observer, self.dt, partial(start_solver, self.parts, chosen))

    def _filtered(
        self, record: Observed, method: str | None, settings: dict[str, Any]
    ) -> tuple[Posterior, DiffusionStream]:
        """A record's laws, and the stream at its end. Hermite functions can follow a density that outgrows the grid."""
        stream = self.stream(method, **settings)
        try:
            return stream.finish(record), stream
        except OutgrownError:
            if method is None and settings.keys() <= {"rng"}:
                with suppress(InputError):
                    return self._filtered(record, "galerkin", settings)
            raise

    def filter(self, data: Any, method: str | None = None, **settings: Any) -> Any:
        """A `Posterior`: the law of the state at the end of each step, given the data up to then.

        Args:
            data: One record, or a list of independent ones, which gets a list back.
            method: "grid", "galerkin" or "particle". The default is the first, then the second if the grid would pass
                its limits, and the last for a vector state.
            **settings: `size` fixes the number of nodes, Hermite functions or particles. The grid's `tolerance` is
                its greatest error in standard deviations of the state. `rng` seeds the particles.
        """
        records, several = self.parts.observer.records(data)
        found = [self._filtered(record, method, settings)[0] for record in records]
        return found if several else found[0]

    def log_likelihood(self, data: Any, method: str | None = None, **settings: Any) -> float:
        """The log density of increments or event times, or the log probability of counts."""
        found = self.filter(data, method, **settings)
        return sum(each.log_likelihood for each in found) if isinstance(found, list) else found.log_likelihood

    def smooth(self, data: Any, **settings: Any) -> Any:
        """A `Posterior`: the law of the state at the end of each step, given the whole record. It uses the grid."""
        chosen = Settings.checked(settings.pop("method", "grid"), self.parts, ("grid",), **settings)
        records, several = self.parts.observer.records(data)
        found = []
        for record in records:
            steps = self.parts.observer.steps(record, self.dt)
            mesh = settled_mesh(self.parts, chosen, record, steps)
            clouds = partial(mesh.smooth, self.parts.scalar_law(record).on(mesh.nodes), steps)
            found.append(Posterior(steps.ends(), clouds(), clouds))
        return found if several else found[0]

    def predict(self, data: Any, horizon: Any, method: str | None = None, **settings: Any) -> Any:
        """A `Posterior`: the law of the state `horizon` time units after the last step, or at several such times."""
        records, several = self.parts.observer.records(data)
        found = [self._filtered(record, method, settings)[1].predict(horizon) for record in records]
        return found if several else found[0]

    def fit(self, data: Any, free: Any = None, **settings: Any) -> DiffusionFit:
        """The named parameters of greatest likelihood on the grid, starting from this model's.

        Args:
            data: One record or a list of independent ones.
            free: The names to estimate, which may include "noise". The default is all of `parameters`.
            **settings: `max_iter`, and the grid's `tolerance` or `size`.
        """
        from bimarkov.fitting.diffusions import fit_diffusion

        return fit_diffusion(self, data, free, **settings)

    def simulate(self, n: int, rng: Seed = None, states: bool = False, arrivals: bool = False) -> Any:
        """Data for `n` steps: increments, `Counts`, or a pair of them; and with `states`, the state after each step.

        With `arrivals`, the events come as `Arrivals` instead.
        """
        n, rng, observer = checks.whole_number(n, "n", 1, MOST_STEPS), checks.generator(rng), self.parts.observer
        if not (observer.signal or observer.rate) or (arrivals and not observer.rate):
            raise InputError("The model has no rate to simulate from. Give it one, or a signal for increments.")
        start = self.parts.start(arrivals).sample(1, rng)
        state, path = start if start.ndim > 1 else float(start[0]), np.empty((n, *start.shape))
        with np.errstate(all="ignore"):
            for k in range(n):
                path[k] = state = self.parts.dynamics.move(state, self.dt, rng)
        path = path[..., 0]
        observer.require_defined_at(path.T)
        increments = events = None
        if observer.signal:
            means = observer.signal(path.T).T * self.dt
            increments = rng.normal(means, self.noise * math.sqrt(self.dt))
        if observer.rate:
            events = _events(np.fmax(observer.rate(path.T), 0.0), self.dt, arrivals, rng)
        data = events if increments is None else increments if events is None else Observed(increments, events)
        return (data, path) if states else data


def _events(rates: Floats, dt: float, as_times: bool, rng: np.random.Generator) -> Arrivals | Counts:
    if not rates.sum() * dt <= (MOST_STEPS if as_times else 2**52):
        raise InputError(f"The rate reaches {rates.max():.3g}, which makes too many events. Check it, or lower n.")
    counts = rng.poisson(rates * dt)
    if not as_times:
        return Counts(counts, dt)
    times = np.sort(np.repeat(np.arange(len(counts)), counts) + rng.random(counts.sum())) * dt
    return Arrivals.from_times(np.append(0.0, times), end=len(counts) * dt)
