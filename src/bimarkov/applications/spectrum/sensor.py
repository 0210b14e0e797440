"""What a hidden chain of power readings says about whether a channel is idle."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Flags, Floats, Seed
from bimarkov.errors import InputError
from bimarkov.fitting.result import Fit
from bimarkov.models import checks
from bimarkov.models.channels import Gaussian
from bimarkov.models.discrete_phase_type import DiscretePhaseType
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.levels import level_of_states

SIMULATED = 100_000  # slots from which a threshold is found
LONGEST_HORIZON = 10**9


class Chances(NamedTuple):
    """The probability that the channel is idle `now`, some slots `ahead`, and in every slot `throughout` those."""

    now: Floats
    ahead: Floats
    throughout: Floats


def check_false_alarm(rate: Any) -> None:
    if not (isinstance(rate, Real) and 0 < float(rate) < 1):
        raise InputError(f"The rate of false alarms is {rate!r}. Give a share between 0 and 1, such as 0.05.")


@dataclass(frozen=True)
class Sensor:
    """A hidden chain of readings, whose quietest level is idle; or all those with a mean of at most `busy_above` dB.

    >>> from bimarkov import DiscreteChain
    >>> sensor = Sensor(HiddenChain(DiscreteChain([[0.9, 0.1], [0.2, 0.8]]), Gaussian([-98, -70], 4)))
    >>> [round(float(chance[-1]), 3) for chance in sensor.chances([-71, -97], horizon=2)]
    [1.0, 0.83, 0.81]
    """

    model: HiddenChain
    busy_above: float | None = None
    fit: Fit | None = None

    def __post_init__(self) -> None:
        channel = getattr(self.model, "channel", None)
        if not isinstance(channel, Gaussian) or channel.means.ndim != 1 or self.model.is_timed:
            raise InputError(
                "Sensing needs a hidden chain with one Gaussian reading in each slot. Fit one to the power."
            )
        if self.busy_above is None and len(self.model.phases) == 1:
            raise InputError(
                f"The power is steady, at about {channel.means[0]:.4g} dB, which may be noise or a carrier. "
                "Say from where it is busy with busy_above= (--busy-above)."
            )
        if self.busy_above is not None and not (isinstance(self.busy_above, Real) and math.isfinite(self.busy_above)):
            raise InputError(f"busy_above is {self.busy_above!r}. Give a power in the readings' unit, such as -90.")

    @property
    def means(self) -> Floats:
        """The mean power in each state."""
        return np.asarray(self.model.channel.free["means"][self.model.laws])

    @cached_property
    def idle(self) -> Flags:
        """Which states are idle."""
        if self.busy_above is not None:
            return self.means <= self.busy_above
        levels = level_of_states(self.model.phases)
        return np.asarray(levels == levels[self.means.argmin()])

    @property
    def occupancy(self) -> float:
        """The long-run share of busy slots."""
        return float(self.model.stationary @ ~self.idle)

    def chances(self, power: Any, horizon: int = 1) -> Chances:
        """For each slot, given the readings up to it. NaN is a slot without a reading."""
        return self.chances_from(self._filter(power), horizon)

    def chances_from(self, states: Floats, horizon: Any = 1) -> Chances:
        """The same from the filter's rows, such as the `state` of a stream."""
        steps, P = checks.whole_number(horizon, "horizon", 1, LONGEST_HORIZON), self.model.P
        if np.shape(states)[-1:] != (len(P),):
            raise InputError(f"The states have the shape {np.shape(states)}. Give {len(P)} probabilities to a row.")
        ahead = np.linalg.matrix_power(P, steps) @ self.idle
        throughout = np.linalg.matrix_power(P * self.idle, steps).sum(axis=1)
        return Chances(*((states @ each).clip(0, 1) for each in (self.idle, ahead, throughout)))

    def remaining_idle(self, power: Any) -> DiscretePhaseType:
        """If the channel is idle at the last reading, the law of the number of slots until the first busy one."""
        if self.idle.all() or not self.idle.any():
            raise InputError(f"The channel is always {'idle' if self.idle[0] else 'busy'}, so no idle time ends.")
        # The phases are taken from the slot before, since a strong reading can round all their chances to zero.
        rows, P = self._filter(power), self.model.P
        laws = [rows[-1], *rows[-2:-1] @ P, self.model.stationary]
        law = next(each[self.idle] for each in laws if each[self.idle].any())
        return DiscretePhaseType.from_steps(law / law.sum(), P[self.idle][:, self.idle], P[self.idle] @ ~self.idle)

    def prospects(self, states: Floats, horizon: int, threshold: float) -> dict[str, Any]:
        """For each of the filter's rows: the chances, the mean number of idle slots that come next, and the call."""
        chances = self.chances_from(states, horizon)
        return {f"idle_{name}": each for name, each in chances._asdict().items()} | {
            "idle_slots": np.full(len(states), np.inf) if self._idle_slots is None else states @ self._idle_slots,
            "threshold": np.full(len(states), threshold),
            "busy": chances.ahead < threshold,
        }

    @cached_property
    def _idle_slots(self) -> Floats | None:
        """From each state; or None if the channel can stay idle for ever."""
        if not (checks.reachable(self.model.P) @ ~self.idle).all():
            return None
        staying = self.model.P * self.idle
        return np.asarray(np.linalg.solve(np.eye(len(staying)) - staying, staying.sum(axis=1)), np.float64)

    def threshold(self, false_alarm: float, horizon: int = 1, event: str = "ahead", rng: Seed = 0) -> float:
        """Call the channel busy where that one of its `Chances` is below this, to keep to a rate of false alarms.

        A false alarm is a call of busy for an event that turns out idle. The rate holds if the model is true.
        """
        check_false_alarm(false_alarm)
        event = checks.choice(event, "event", Chances._fields)
        if self.idle.all() or not self.idle.any():
            return 0.5
        chances = np.sort(getattr(self.chances(self.model.simulate(SIMULATED, rng), horizon), event))
        # A slot turns out idle as often as its chance says, so the chances stand in for the truth with less noise.
        idle = np.cumsum(chances)
        return float(chances[np.searchsorted(idle, false_alarm * idle[-1], side="right")]) if idle[-1] else 1.0

    def _filter(self, power: Any) -> Floats:
        if isinstance(rows := self.model.filter(power), list):
            raise InputError("The power is several records. Give the readings of one.")
        return np.asarray(rows)
