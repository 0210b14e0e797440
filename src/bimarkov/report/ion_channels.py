"""Single-channel results in the field's own words and units, as text and for JSON."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bimarkov.applications.ion_channels import MechanismFit, Patch
from bimarkov.models.missed.laws import Components
from bimarkov.report.fits import describe_ending, describe_score, estimate_columns
from bimarkov.report.tables import number, share, table
from bimarkov.words import counted, shortened

MS = 1e3
LEVELS = {"open": 1, "shut": 0}


def _dead_time(patch: Patch) -> float:
    return 0.0 if patch.is_raw else patch.periods[0].dead_time


def _components(components: Components) -> list[dict[str, float]]:
    """A complex pair is one oscillating component."""
    return [
        {
            "time_constant": 1 / rate.real,
            "area": area.real * (2 if rate.imag else 1),
            "frequency": rate.imag / 2 / np.pi,
        }
        for rate, area in zip(*components, strict=True)
        if rate.imag >= 0
    ]


def findings(patch: Patch, result: MechanismFit | None = None) -> dict[str, Any]:
    """What a patch shows, and what the fitted mechanism predicts for one channel in it. Times are in seconds."""
    found: dict[str, Any] = {"name": patch.name, "concentration": patch.concentration, "dead_time": _dead_time(patch)}
    if patch.has_current:
        ideal = patch.idealisation
        found |= {"currents": ideal.currents.tolist(), "noise": ideal.noise.tolist()}
    times = [patch.durations(level) for level in range(patch.channels + 1)]
    found["periods"] = [{"count": len(each), "mean": each.mean() if len(each) else None} for each in times]
    totals = np.array([each.sum() for each in times])
    busy = totals @ np.arange(len(totals)) / (totals.sum() or np.nan) / patch.channels
    found["observed_open_probability"] = patch.idealisation.open_probability if patch.is_raw else busy
    if len(lengths := patch.group_lengths):
        found["groups"] = {"count": len(lengths), "mean_length": lengths.mean(), "critical_time": patch.critical_time}
    if result:
        kinetics = result.kinetics(patch.concentration)
        found["open_probability"] = result.open_probability(patch.concentration)._asdict()
        for name, times_of in (("open", kinetics.open_times), ("shut", kinetics.shut_times)):
            found[f"{name}_times"] = _components(times_of())
            if found["dead_time"]:
                found[f"apparent_{name}_times"] = _components(times_of(found["dead_time"]))
        if patch.concentration != 0:
            bursts = kinetics.bursts()
            found["bursts"] = bursts._asdict() | {"length": bursts.length.mean(), "start": bursts.start.tolist()}
    return found


def title(patch: Patch) -> str:
    return shortened(patch.name, 60) + (f" at {number(patch.concentration * 1e6)} µM" if patch.concentration else "")


def _time_constants(name: str, true: list[dict[str, float]], apparent: list[dict[str, float]] | None) -> str:
    columns = _component_columns(true, f"{name} time constant (ms)", "area")
    if apparent:
        columns |= _component_columns(apparent, "apparent (ms)", "its area")
    rows = max(map(len, columns.values()))  # modes that die within the dead time have no apparent component
    return table({heading: [""] * (rows - len(cells)) + cells for heading, cells in columns.items()})


def _component_columns(components: list[dict[str, float]], time: str, area: str) -> dict[str, list[str]]:
    beats = [f", at {number(each['frequency'])} Hz" if each["frequency"] else "" for each in components]
    return {
        time: [number(each["time_constant"] * MS) + beat for each, beat in zip(components, beats, strict=True)],
        area: ["undefined" if np.isnan(each["area"]) else f"{100 * each['area']:.3g}%" for each in components],
    }


def _describe_patch(patch: Patch, result: MechanismFit | None) -> str:
    found = findings(patch, result)
    lines = [title(patch) + (f", dead time {number(found['dead_time'] * 1e6)} µs" if found["dead_time"] else "")]
    if patch.has_current:
        levels = (
            f"{number(mean)} (sd {number(sd)})" for mean, sd in zip(found["currents"], found["noise"], strict=True)
        )
        lines.append(f"Current, from shut upwards: {', '.join(levels)}.")
    if groups := found.get("groups"):
        lines.append(
            f"{counted(groups['count'], 'group')} of mean length {number(groups['mean_length'] * MS)} ms, "
            f"between shut times over {number(groups['critical_time'] * MS)} ms. Within them:"
        )
    for level, each in enumerate(found["periods"]):
        name = "shut" if not level else "open" if patch.channels == 1 else f"{level}-open"
        mean = f" of mean {each['mean'] * MS:.6g} ms" if each["count"] else ""
        lines.append(f"{counted(each['count'], name + ' period')}{mean}.")
    lines.append(f"Open for {share(found['observed_open_probability'])} of the time{', each' * (patch.channels > 1)}.")
    if result:
        value, error = (found["open_probability"][field] for field in ("value", "standard_error"))
        lines.append(f"The mechanism's open probability is {number(value)}{f' ± {error:.2g}' * (error > 0)}.")
        lines += [_time_constants(name, found[f"{name}_times"], found.get(f"apparent_{name}_times")) for name in LEVELS]
    if bursts := found.get("bursts"):
        lines.append(
            f"Bursts, which end in {shortened(' or '.join(bursts['between']), 60)}: mean length "
            f"{number(bursts['length'] * MS)} ms, with {number(bursts['openings'])} openings, "
            f"{number(bursts['gap'] * MS)} ms apart."
        )
    return "\n".join(lines)


def describe(subject: MechanismFit | Patch | Sequence[Patch]) -> str:
    """The rates with their errors, if there is a fit, and then each patch."""
    patches, result = patches_and_fit(subject)
    blocks = [_describe_patch(patch, result) for patch in patches]
    if result:
        balance = ", with reversible cycles" * ("detailed balance" in result.mechanism.constraints)
        rates = table(estimate_columns(list(result.estimates.values())), most=None)
        ending = [describe_score(result.fit.log_likelihood, result.fit.observations), *describe_ending(result.fit)]
        blocks = [f"Rates, in 1/s or 1/(M s){balance}\n{rates}", *blocks, "\n".join(ending)]
    return "\n\n".join(blocks)


def patches_and_fit(subject: MechanismFit | Patch | Sequence[Patch]) -> tuple[Sequence[Patch], MechanismFit | None]:
    if isinstance(subject, MechanismFit):
        return subject.patches, subject
    return [subject] if isinstance(subject, Patch) else subject, None
