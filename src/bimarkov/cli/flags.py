"""Arguments that several verbs share."""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypeVar

from cyclopts import Group, Parameter

from bimarkov.errors import InputError
from bimarkov.io.options import Options

Number = TypeVar("Number", int, float)

ModelFile: TypeAlias = Annotated[str, Parameter(help="A model saved by fit -o.")]
Files: TypeAlias = Annotated[
    list[str],
    Parameter(
        help="Tables as text, Parquet, .npy, .mat or .xlsx, plain or gzipped; - is standard input.", required=True
    ),
]
READING = Parameter(name="*", metavar="VALUE", group=Group("Reading the files", sort_key=1))
TAKEN = Parameter(parse=False)  # for a reading option whose name the verb uses for a flag of its own
TableFlags: TypeAlias = Annotated[Options, READING]
AS_FOUND = Options()
Json: TypeAlias = Annotated[bool, Parameter(help="Print one JSON object instead.", negative=(), show_default=False)]
Switch: TypeAlias = Annotated[bool, Parameter(negative=(), show_default=False)]
ModelOutput: TypeAlias = Annotated[str | None, Parameter(alias="-o")]
TableOutput: TypeAlias = Annotated[
    str, Parameter(alias="-o", help="The CSV file to write, gzipped if it ends in .gz; - is standard output.")
]


def given(**flags: Any) -> dict[str, Any]:
    """The flags that were not left out."""
    return {name: value for name, value in flags.items() if value is not None}


def one_or_several(text: str, flag: str) -> int | list[int]:
    """The whole number in text such as "2", or the list in "2,3"."""
    numbers = number_list(text, flag, int)
    return numbers[0] if len(numbers) == 1 else numbers


def number_list(text: str, flag: str, convert: Callable[[str], Number]) -> list[Number]:
    """The numbers in text such as "2,3"."""
    try:
        return [convert(part) for part in text.split(",")]
    except ValueError:
        noun = "whole number" if convert is int else "number"
        raise InputError(
            f"{flag} is {text[:60]!r}. Give a {noun}, or several with commas between, as in 2,3."
        ) from None
