"""Open any source as a table. A file's format is told from its first bytes, whatever its name."""

import io
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from bimarkov.errors import InputError
from bimarkov.io import axon, captures, frames, matlab, pings, scans, variables, workbooks
from bimarkov.io.axon import Sweeps
from bimarkov.io.content import Text, check_size, decoded, name_of, read_bytes
from bimarkov.io.database import database
from bimarkov.io.logs import Log
from bimarkov.io.options import Options
from bimarkov.io.recordings import Intervals, intervals_in
from bimarkov.io.table import Table
from bimarkov.io.text_table import TextTable
from bimarkov.io.typed_table import Typed, TypedTable

SIGNATURES = {b"PAR1": "Parquet", b"\x93NUMPY": ".npy", b"MATLAB 5.0 MAT": ".mat", b"MATLAB 7.3 MAT": ".mat"}
ZIP, OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
READERS: dict[str, Callable[[bytes, str, Options], Text | list[Typed]]] = {
    "Parquet": frames.read_parquet,
    ".npy": variables.read_npy,
    ".npz": variables.read_npz,
    ".mat": matlab.read_mat,
    ".xlsx": workbooks.read_xlsx,
}
FORMATS_OF_OPTION = {
    "sheet": (".xlsx",),
    "classes": (".dwt",),
    "variable": (".mat", ".npz"),
    "encoding": ("text",),
    "header": ("text", ".xlsx"),
    "skip": ("text", ".xlsx"),
}


@contextmanager
def open_source(source: Any, options: Options, whole: type[Log] | tuple[()] = ()) -> Iterator[Any]:
    """The table or single-channel recording in a file or a data frame, for the length of the block.

    A log becomes a table, unless it is of the class `whole`.
    """
    if isinstance(source, str | os.PathLike):
        name = name_of(os.fspath(source))
        cells = cells_in(os.fspath(source), options)
    else:
        name = f"the {type(source).__name__}"
        _refuse_stray_options(options, name, "frame")
        cells = frames.columns_of(source, name)
    if isinstance(cells, whole):
        _refuse_all_but(options, name, "encoding")
        yield cells
    elif isinstance(cells, Intervals | Sweeps):
        yield cells
    else:
        with table_of(cells, name, options) as table:
            yield table


@contextmanager
def table_of(cells: Text | list[Typed] | Log, name: str, options: Options) -> Iterator[Table]:
    with database() as (connection, scratch):
        if isinstance(cells, Text):
            yield TextTable(cells, name, options, connection, scratch)
        elif isinstance(cells, Log):
            table = TypedTable(cells.columns(), name, options, connection)
            table.notes, table.usual_kind = list(cells.notes), cells.kind
            yield table
        else:
            yield TypedTable(cells, name, options, connection)


def cells_in(path: str, options: Options) -> Text | list[Typed] | Intervals | Sweeps | Log:
    """What a file holds, as its own format has it."""
    content, name = read_bytes(path), name_of(path)
    if content.startswith(axon.SIGNATURES):
        _refuse_all_but(options, name, "kind", "column")
        with _blaming_the_file(name, ".abf"):
            return axon.read_abf(content, name, options.column)
    if intervals := intervals_in(content, name, options):
        _refuse_all_but(options, name, "kind", "dead_time", "encoding", "classes")
        return intervals
    if log := _log_in(content, name, options):
        return log
    with _blaming_the_file(name, "zip"):
        form = _format(content, name)
    _refuse_stray_options(options, name, form)
    if form == "text":
        return axon.without_atf_notes(decoded(content, name, options.encoding))
    with _blaming_the_file(name, form):
        return READERS[form](content, name, options)


def _log_in(content: bytes, name: str, options: Options) -> Log | None:
    if content.startswith(captures.SIGNATURES):
        _refuse_stray_options(options, name, "capture")
        with _blaming_the_file(name, "a packet capture"):
            return captures.read_capture(content, name)
    if name.lower().removesuffix(".gz").endswith((".pcap", ".pcapng")):
        raise InputError(f"{name} does not begin as a pcap or pcapng file does. Copy or save it again.")
    if options.skip or options.header is not None:  # the user has said that it is a table
        return None
    top = content[:2000].replace(b"\0", b"")  # PowerShell writes UTF-16
    for is_signed, read in ((scans.SIGNATURE.match, scans.read_scan), (pings.SIGNATURE.search, pings.read_pings)):
        if is_signed(top):
            return read(decoded(content, name, options.encoding).text, name)
    return None


def _format(content: bytes, name: str) -> str:
    if content.startswith(OLD_OFFICE):
        raise InputError(f"{name} is an .xls workbook, or one with a password. Save it as .xlsx or CSV, with none.")
    if not content.startswith(ZIP):
        return next((form for start, form in SIGNATURES.items() if content.startswith(start)), "text")
    archive = zipfile.ZipFile(io.BytesIO(content))
    check_size(sum(member.file_size for member in archive.infolist()), name)
    if "xl/workbook.xml" in archive.namelist():
        return ".xlsx"
    if all(member.endswith(".npy") for member in archive.namelist()):
        return ".npz"
    raise InputError(f"{name} is a zip archive, but not .xlsx or .npz. Unpack it, or save the table as CSV.")


def _refuse_all_but(options: Options, name: str, *allowed: str) -> None:
    for option, value in vars(options).items():
        if option not in allowed and value != getattr(Options, option):
            raise InputError(f"The option {option} is for tables, and {name} is a recording. Leave it out.")


def _refuse_stray_options(options: Options, name: str, form: str) -> None:
    for option, forms in FORMATS_OF_OPTION.items():
        if form not in forms and getattr(options, option) != getattr(Options, option):
            raise InputError(f"The option {option} is for {' and '.join(forms)} files, not {name}. Leave it out.")


@contextmanager
def _blaming_the_file(name: str, form: str) -> Iterator[None]:
    """The libraries for these formats raise errors of every class at a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(f"{name} cannot be read as {form} ({cause}). Copy or save it again.") from error
