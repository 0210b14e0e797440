"""Arguments that several verbs share."""

from collections.abc import Callable
from typing import Annotated, TypeAlias, TypeVar

from cyclopts import Group, Parameter

from bimarkov.errors import InputError
from bimarkov.io import Options

Number = TypeVar("Number", int, float)

ModelFile: TypeAlias = Annotated[str, Parameter(help="A model saved by fit -o.")]
Files: TypeAlias = Annotated[
    list[str],
    Parameter(
        help="Tables as text, Parquet, .npy, .mat or .xlsx, plain or gzipped; - is standard input.", required=True
    ),
]
TableFlags: TypeAlias = Annotated[
    Options, Parameter(name="*", metavar="VALUE", group=Group("Reading the files", sort_key=1))
]
AS_FOUND = Options()
Json: TypeAlias = Annotated[bool, Parameter(help="Print one JSON object instead.", negative=(), show_default=False)]
Switch: TypeAlias = Annotated[bool, Parameter(negative=(), show_default=False)]
Output: TypeAlias = Annotated[
    str, Parameter(alias="-o", help="The CSV file to write, gzipped if it ends in .gz; - is standard output.")
]


def number_list(text: str, flag: str, convert: Callable[[str], Number]) -> list[Number]:
    """The numbers in text such as "2,3"."""
    try:
        return [convert(part) for part in text.split(",")]
    except ValueError:
        noun = "whole number" if convert is int else "number"
        raise InputError(
            f"{flag} is {text[:60]!r}. Give a {noun}, or several with commas between, as in 2,3."
        ) from None
