"""What spectrum sensing adds to bimarkov stream: rtl_power's lines going in, and calls of busy or idle coming out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from bimarkov.applications.spectrum.sensor import Sensor, check_false_alarm
from bimarkov.arrays import Floats
from bimarkov.cli.stream.lines import LineReader
from bimarkov.errors import InputError
from bimarkov.io.scans import parse_hop
from bimarkov.models import checks

REFRESH = 1000  # observations


class Calls:
    """The columns of a sensor's lines.

    A learner's model moves all the time, and a chance means little beside another model's threshold. So the two are
    renewed together, and only now and then, since a threshold takes a simulation.
    """

    def __init__(self, false_alarm: float, horizon: float, busy_above: float | None) -> None:
        check_false_alarm(false_alarm)
        self.horizon = checks.whole_number(horizon, "--horizon", 1)
        self.false_alarm, self.busy_above = false_alarm, busy_above
        self._sensor: Sensor | None = None
        self._threshold, self._due = 0.0, 0

    def __call__(self, model: Any, states: Floats, observations: int) -> dict[str, Any]:
        if self._sensor is None or (observations >= self._due and model is not self._sensor.model):
            self._sensor, self._due = Sensor(model, self.busy_above), observations + REFRESH
            self._threshold = self._sensor.threshold(self.false_alarm, self.horizon)
        return self._sensor.prospects(states, self.horizon, self._threshold)


@dataclass(kw_only=True)
class ScanReader(LineReader):
    """One bin of rtl_power's lines. Those of other hops are passed over."""

    frequency: float
    passed: list[float] = field(default_factory=list)  # the hops seen since one that had the bin

    def settle(self, lines: list[str], name: str, is_label: Callable[[str], bool]) -> int:
        start, line = next(((at, each) for at, each in enumerate(lines) if each.strip()[:1] != "#"), (0, ""))
        try:
            parse_hop(line)
        except ValueError:
            raise InputError(f"--frequency is for rtl_power's lines, but the first is {line[:60]!r}.") from None
        self.width = 1
        return start

    def _row(self, line: str) -> list[Any] | None:
        try:
            hop = parse_hop(line)
        except ValueError:
            raise ValueError("is not a line of rtl_power") from None
        if (place := hop.bin_of(self.frequency)) is not None:
            self.passed = []
            return [hop.power[place]]
        if self.passed.count(hop.low) > 2:
            raise InputError(
                f"No hop of the scan covers {self.frequency:,.0f} Hz. Give a --frequency in Hz that one does."
            )
        self.passed.append(hop.low)
        return None
