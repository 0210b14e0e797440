"""Spectrum sensing in words and charts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bimarkov.applications.spectrum import Curve, Sensor
from bimarkov.arrays import Floats
from bimarkov.report.chart import COLOURS, DATA, MODEL, Chart, Mark
from bimarkov.report.tables import number, shares, table
from bimarkov.words import counted

FALSE_ALARMS = (0.01, 0.02, 0.05, 0.1, 0.2)
SLOTS_SHOWN, MEGA = 300, 1e6


def findings(sensor: Sensor, power: Floats, horizon: int, false_alarm: float) -> dict[str, Any]:
    """The channel's levels, and its prospects after the last reading."""
    last = sensor.prospects(sensor.model.filter(power)[-1:], horizon, sensor.threshold(false_alarm, horizon))
    return {
        "quiet_db": float(sensor.means.min()),
        "loud_db": float(sensor.means.max()),
        "phases": max(sensor.model.phases),
        "occupancy": sensor.occupancy,
    } | {name: column.item() for name, column in last.items()}


def describe_channel(sensor: Sensor, power: Floats, found: Mapping[str, Any], horizon: int, false_alarm: float) -> str:
    slots = counted(horizon, "slot")
    chances = {
        "idle": ["now", f"{slots} ahead", f"throughout the next {slots}"],
        "chance": shares(round(found[f"idle_{name}"], 6) for name in ("now", "ahead", "throughout")),
    }
    levels = " and ".join(f"{mean:.1f}" for mean in np.unique(sensor.means))
    lines = [
        f"Power at {levels} dB, with {counted(found['phases'], 'phase')} in a level.",
        f"Busy for {found['occupancy']:.1%} of slots.",
        table(chances),
    ]
    if sensor.idle.any() and not sensor.idle.all():
        law = sensor.remaining_idle(power)
        low, middle, high = law.ppf([0.1, 0.5, 0.9])
        lines.append(
            f"If idle now, it turns busy in {number(law.mean())} slots on average: "
            f"median {middle:,.0f}, and 80% from {low:,.0f} to {high:,.0f}."
        )
    lines.append(
        f"For {100 * false_alarm:g}% false alarms, call it busy {slots} ahead if the chance of idle is under "
        f"{found['threshold']:.4g}. The call is {'busy' if found['busy'] else 'idle'}."
    )
    return "\n".join(lines)


def describe_bins(bins: Mapping[float, Mapping[str, Any]]) -> str:
    """From the findings at each frequency."""
    found, columns = bins.values(), {"MHz": [f"{hertz / MEGA:.6f}" for hertz in bins]}
    columns |= {f"{name}, dB": [f"{each[f'{name}_db']:.1f}" for each in found] for name in ("quiet", "loud")}
    for name in ("occupancy", "idle_now", "idle_ahead", "idle_throughout"):
        columns[name.replace("_", " ")] = [f"{each[name]:.1%}" for each in found]
    return table(columns | {"call": ["busy" if each["busy"] else "idle" for each in found]}, None)


def describe_curves(curves: Mapping[str, Curve], horizon: int) -> str:
    columns = {name: [f"{error:.2%}" for error in curve.error_at(FALSE_ALARMS)] for name, curve in curves.items()}
    rates = {"false alarms": [f"{rate:.0%}" for rate in FALSE_ALARMS]}
    return f"Errors {counted(horizon, 'slot')} ahead, on the held-out half\n{table(rates | columns)}"


def curve_chart(curves: Mapping[str, Curve], title: str) -> Chart:
    rates = np.linspace(0, 0.5, 251)
    marks = [
        Mark("line", rates, curve.error_at(rates), COLOURS[k], name) for k, (name, curve) in enumerate(curves.items())
    ]
    return Chart(title, "false alarms, as a share of idle slots", "errors, as a share of all slots", marks)


def channel_charts(sensor: Sensor, power: Floats, horizon: int) -> list[Chart]:
    slots, readings = np.arange(len(power), dtype=np.float64)[-SLOTS_SHOWN:], power[-SLOTS_SHOWN:]
    now, ahead, throughout = (each[-SLOTS_SHOWN:] for each in sensor.chances(power, horizon))
    calls = [
        Mark("dots", slots[chosen], readings[chosen], colour, name)
        for name, chosen, colour in (("idle", now >= 0.5, DATA), ("busy", now < 0.5, MODEL))
    ]
    chances = [
        Mark("line", slots, ahead, DATA, f"{counted(horizon, 'slot')} ahead"),
        Mark("line", slots, throughout, COLOURS[2], "throughout"),
    ]
    return [
        Chart("The last readings", "slot", "power, dB", calls),
        Chart("The chance of idle", "slot", "chance", chances),
    ]


def bin_charts(bins: Mapping[float, Mapping[str, Any]]) -> list[Chart]:
    def marks(*names: str) -> list[Mark]:
        x, labels = np.divide(list(bins), MEGA), [name.removesuffix("_db").replace("_", " ") for name in names]
        columns = np.array([[each[name] for each in bins.values()] for name in names])
        return [Mark("dots", x, y, COLOURS[k], labels[k]) for k, y in enumerate(columns)]

    return [
        Chart("The levels of each bin", "frequency, MHz", "power, dB", marks("quiet_db", "loud_db")),
        Chart("The use of each bin", "frequency, MHz", "share or chance", marks("idle_ahead", "occupancy")),
    ]
