"""bimarkov channel."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from bimarkov.cli.flags import READING, TAKEN, Json
from bimarkov.cli.outputs import check_outputs, note, print_json
from bimarkov.errors import InputError
from bimarkov.fitting.run import INTERRUPTED
from bimarkov.io.model_files import to_document
from bimarkov.io.options import Options
from bimarkov.io.recordings import write_dwt
from bimarkov.report.figures import save_figure
from bimarkov.words import counted

PREFIXES = {"": 0, "m": -3, "u": -6, "µ": -6, "μ": -6, "n": -9, "p": -12}


@dataclass(frozen=True)
class PatchOptions(Options):
    """The reading options that `channel` offers."""

    column: Annotated[None, TAKEN] = None
    dead_time: Annotated[None, TAKEN] = None
    classes: Annotated[bool, TAKEN] = False


def channel(
    files: Annotated[list[str], Parameter(help="One for each patch: .scn, .dwt, .abf or a table.", required=True)],
    /,
    *,
    mechanism: str | None = None,
    concentration: str | None = None,
    dead_time: str | None = None,
    critical_time: str | None = None,
    ends: str = "chs",
    channels: int = 1,
    dt: str | None = None,
    opens: Literal["up", "down"] | None = None,
    column: str | None = None,
    starts: int = 1,
    seed: int = 0,
    plot: str | None = None,
    dwt: str | None = None,
    json: Json = False,
    table: Annotated[PatchOptions, READING] = PatchOptions(),
) -> None:
    """Analyse single-channel recordings, and fit one mechanism to them all.

    Times and concentrations may have units, as in 30us and 10uM. Without, they are in seconds and molar. A flag
    that describes a patch takes one value for all, or one for each file with commas between.

    For example:
        bimarkov channel patch.abf --dwt patch.dwt --plot patch.png
        bimarkov channel a.scn b.scn --mechanism m.toml --concentration 10uM,100uM --dead-time 30us

    Args:
        mechanism: The TOML file of the scheme to fit. Without one, the records are only described.
        concentration: The agonist's.
        dead_time: The resolution to impose; 0 declares that nothing was missed. Raw current with a dead time is
            idealised and fitted as periods. With none it is fitted directly.
        critical_time: Cut the record into groups at shut times longer than this; none for a file that is not cut.
        ends: The vectors at the groups' ends: chs for bursts, or equilibrium for clusters.
        channels: How many identical, independent channels a record shows.
        dt: The time between samples of current, if the file does not give it.
        opens: Which way an opening moves the current. By default, away from the level near zero.
        column: The column of a table, or the input of an .abf file, that holds the current.
        starts: How many starts: the file's rates, and others scattered about them.
        seed: The seed for those.
        plot: A .png, .pdf or .svg file for the histograms with the fitted densities.
        dwt: A file for the idealised periods.
    """
    from bimarkov.applications.ion_channels import Mechanism, Patch, fit_mechanism
    from bimarkov.report import ion_channel_plots, ion_channels

    check_outputs([*files, mechanism], dwt, picture=plot)
    if plot:
        ion_channel_plots.check_patch_count(len(files))
    scheme = Mechanism.load(mechanism) if mechanism else None
    own = {
        "concentration": _each(concentration, "--concentration", files, "M"),
        "dead_time": _each(dead_time, "--dead-time", files, "s"),
        "critical_time": _each(critical_time, "--critical-time", files, "s"),
        "dt": _each(dt, "--dt", files, "s"),
        "ends": _each(ends, "--ends", files, None),
    }
    patches = []
    for number, file in enumerate(files):
        conditions = {name: values[number] for name, values in own.items()}
        patches.append(Patch.read(file, column, table, channels=channels, opens=opens, **conditions))
        note(patches[-1].description)
    result = fit_mechanism(scheme, patches, starts=starts, rng=seed) if scheme else None

    # Save first, since a closed pipe ends the command; and print even if saving fails, so that the fit is not lost.
    try:
        figure = ion_channel_plots.figure(result or patches) if plot else None
        if dwt:
            write_dwt([record for patch in patches for record in patch.periods], dwt)
        if figure and plot:
            save_figure(figure, plot)
    finally:
        if json:
            fields: dict[str, Any] = {"patches": [ion_channels.findings(patch, result) for patch in patches]}
            if result:
                fields |= {name: getattr(result.fit, name) for name in ("log_likelihood", "observations", "converged")}
                fields["estimates"] = [each._asdict() for each in result.estimates.values()]
                fields["model"] = to_document(result.fit.model)
            print_json(fields)
        else:
            print(ion_channels.describe(result or patches))
    if result and result.fit.reason == INTERRUPTED:
        raise KeyboardInterrupt


def _each(text: str | None, flag: str, files: list[str], unit: str | None) -> list[Any]:
    """A value for each file: a quantity in the unit, or with no unit a word."""
    parts = [part.strip() for part in ("none" if text is None else text).split(",")]
    if len(parts) not in (1, len(files)):
        raise InputError(
            f"{flag} has {len(parts)} values for {counted(len(files), 'file')}. Give one for all, or one for each."
        )
    values = [None if part == "none" else _quantity(part, flag, unit) if unit else part for part in parts]
    return values * (len(files) // len(values))


def _quantity(text: str, flag: str, unit: str) -> float:
    found = re.fullmatch(
        rf"(\d+\.?\d*|\.\d+)(?:[eE]([-+]?\d{{1,2}}))?\s*(?:([{''.join(PREFIXES)}]?){unit})?", text[:60]
    )
    if not found:
        raise InputError(f"{flag} is {text[:60]!r}. Give a number that is not negative, as in 30u{unit} or 3e-5.")
    return float(f"{found[1]}e{int(found[2] or 0) + PREFIXES[found[3] or '']}")
