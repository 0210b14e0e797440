"""What a user can say about a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from bimarkov.errors import InputError
from bimarkov.words import listed

Kind: TypeAlias = Literal["times", "gaps", "dwells", "counts", "series"]
Column: TypeAlias = str | int
KINDS: tuple[Kind, ...] = get_args(Kind)
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

CHOICES = {"kind": KINDS, "decimal": (".", ","), "unit": tuple(PER_SECOND), "holes": ("missing", "zero", "skip")}
APPLIES_TO: dict[str, tuple[Kind, ...]] = {
    "size": ("times", "gaps"),
    "tail": ("times", "gaps"),
    "resolution": ("times", "gaps"),
    "level": ("dwells",),
    "censored": ("dwells",),
    "classes": ("dwells",),
    "dead_time": ("dwells",),
    "width": ("counts",),
    "holes": ("counts", "series"),
    "time": ("series",),
}


@dataclass(frozen=True)
class Options:
    """The keywords of `read`, and the command's flags for reading. None leaves the matter to the file.

    Attributes:
        kind: What a row of the file is.
        column: The column of values, by name or by number from 0. Several make a vector series.
        time: The column of a series' irregular times, which then stay with its samples.
        size: The column of batch sizes.
        level: The column of the dwells' levels.
        group: The column that names each row's record, or "none" for one record.
        width: The length of a counting interval.
        resolution: The tick of the clock, or 0 for exact stamps.
        tail: The time watched after the last event.
        censored: Whether the last dwell was cut short.
        dead_time: A dead time to impose on dwells, in seconds if the file has units; 0 declares that none was missed.
        classes: Whether the classes of a .dwt file stay as levels, instead of all but 0 being open.
        unit: "s", "ms", "us" or "ns": the unit of the file's times, which are then converted to seconds.
        day_first: Whether 01/02/2024 is in February.
        timezone: The zone of dates that have none, such as "Europe/Berlin".
        sort: Whether to sort time stamps however disordered they are.
        holes: "missing", "zero" or "skip": what empty rows and absent times mean in counts or a series.
        decimal: The decimal mark, "." or ",".
        header: Whether the table has a row of names.
        skip: How many lines to pass over first.
        encoding: The text's encoding, such as "cp1251".
        sheet: The sheet of a workbook.
        variable: The variable of a .mat or .npz file.
    """

    kind: Kind | None = None
    column: Column | Sequence[Column] | None = None
    time: Column | None = None
    size: Column | None = None
    level: Column | None = None
    group: Column | None = None
    width: float | None = None
    resolution: float | None = None
    tail: float | None = None
    censored: bool = False
    dead_time: float | None = None
    classes: bool = False
    unit: str | None = None
    day_first: bool | None = None
    timezone: str | None = None
    sort: bool = False
    holes: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: int = 0
    encoding: str | None = None
    sheet: str | None = None
    variable: str | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"{name} is {getattr(self, name)!r}. Give {listed(map(repr, choices))}.")
        if self.time is not None and self.holes is not None:
            raise InputError("holes is for equal steps, and time for irregular ones. Give only one.")
        if not isinstance(self.skip, int) or self.skip < 0:
            raise InputError(f"skip is {self.skip!r}. Give the number of lines to pass over, 0 or more.")

    @property
    def columns(self) -> list[Column]:
        """`column` as a list."""
        if self.column is None:
            return []
        return list(self.column) if isinstance(self.column, list | tuple | range) else [self.column]  # type: ignore[list-item]

    def kinds(self, among: Sequence[Kind]) -> list[Kind]:
        """Those of `among` that agree with every option given."""
        if self.kind and self.kind not in among:
            raise InputError(f"kind is {self.kind!r}, but this model needs {listed(among)}. Change one of them.")
        kinds = [self.kind] if self.kind else list(among)
        for name, fitting in APPLIES_TO.items():
            if getattr(self, name) is not None and getattr(self, name) is not False:
                if not set(kinds) & set(fitting):
                    raise InputError(f"The option {name} is for {listed(fitting)}, not {listed(kinds)}. Leave it out.")
                kinds = [kind for kind in kinds if kind in fitting]
        return kinds


def option(name: str, value: str | bool | None = None) -> str:
    """An option as it is spelled in Python and at the command."""
    flag = name.replace("_", "-")
    if value is None:
        return f"{name}= (--{flag})"
    if isinstance(value, bool):
        return f"{name}={value} (--{'' if value else 'no-'}{flag})"
    return f'{name}="{value}" (--{flag} {value if value.isidentifier() else repr(value)})'
