"""From a path to bytes, and from bytes to text."""

import gzip
import io
import os
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

from bimarkov.errors import InputError
from bimarkov.io.options import option

MOST_BYTES = 2**31
GZIP = b"\x1f\x8b"
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


class Text(NamedTuple):
    """Lines that end in line feeds, what was assumed in getting them, and their delimiter if it is known."""

    text: str
    assumed: str | None = None
    delimiter: str | None = None


def decoded(content: bytes, name: str, encoding: str | None) -> Text:
    """The text in a file's content."""
    from charset_normalizer import from_bytes

    # Tables look like noise to a test made for prose, so no encoding is turned down for that alone.
    match = from_bytes(content, cp_isolation=[encoding] if encoding else ENCODINGS, threshold=10).best()
    remedy = f"Save it as CSV, or name its {option('encoding')}."
    if match is None:
        raise InputError(f"{name} is not a text table or a known format. {remedy}")
    text = str(match).removeprefix("\ufeff")
    if "\r" in text:
        text = io.IncrementalNewlineDecoder(None, translate=True).decode(text.replace("\r\r\n", "\n"), final=True)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{name} is not a text table: line {line} has a NUL character. {remedy}")
    guessed = match.encoding == "cp1252" and not encoding and not text.isascii()
    return Text(text, "encoding taken to be Windows-1252" if guessed else None)


def name_of(path: str) -> str:
    """What messages call a file."""
    return "standard input" if path == "-" else path


def read_bytes(path: str, limit: int | None = None) -> bytes:
    """The content of a plain or gzipped file, or of standard input for "-". `limit` is one below the usual."""
    name = name_of(path)
    try:
        if path == "-":
            content = _bounded(sys.stdin.buffer, name, limit)  # type: ignore[arg-type]
        else:
            with Path(path).expanduser().open("rb") as file:
                check_size(os.fstat(file.fileno()).st_size, name, limit)
                content = _bounded(file, name, limit)
        if content.startswith(GZIP):
            content = _bounded(gzip.GzipFile(fileobj=io.BytesIO(content)), name, limit)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    return content


def _bounded(file: io.BufferedIOBase, name: str, limit: int | None) -> bytes:
    content = io.BytesIO()
    while piece := file.read(2**22):
        content.write(piece)
        check_size(content.tell(), name, limit)
    return content.getvalue()


def check_size(size: int, name: str, limit: int | None = None) -> None:
    """Refuse content of this many bytes if it is past the limit."""
    if limit and size > limit:
        shown = f"{limit >> 20} MiB" if limit >> 20 else f"{limit:,} bytes"
        raise InputError(f"{name} holds more than the limit of {shown}. Check that it is the right file.")
    if size > MOST_BYTES:
        raise InputError(f"{name} holds more than 2 GiB. Split it, or pass the data as arrays in Python.")
