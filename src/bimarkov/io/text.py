"""From a path to text."""

import gzip
import io
import os
import sys
import zlib
from pathlib import Path

from bimarkov.errors import InputError
from bimarkov.io.options import option

MAX_BYTES = 2**31
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_text(path: str, name: str, encoding: str | None) -> str:
    """The text of a plain or gzipped file, or of standard input for "-", with every line ended by a line feed."""
    from charset_normalizer import from_bytes

    # Tables look like noise to a test made for prose, so no encoding is turned down for that alone.
    match = from_bytes(_unpacked(path, name), cp_isolation=[encoding] if encoding else ENCODINGS, threshold=10).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{name} is not a text table. Save it as CSV, or name its {option('encoding')}.")
    if "\r" in text:
        text = io.IncrementalNewlineDecoder(None, translate=True).decode(text.replace("\r\r\n", "\n"), final=True)
    return text.removeprefix("\ufeff")


def _unpacked(path: str, name: str) -> bytes:
    try:
        if path == "-":
            content = _bounded(sys.stdin.buffer, name)  # type: ignore[arg-type]
        else:
            with Path(path).expanduser().open("rb") as file:
                _check_size(os.fstat(file.fileno()).st_size, name)
                content = _bounded(file, name)
        return _bounded(gzip.GzipFile(fileobj=io.BytesIO(content)), name) if content[:2] == b"\x1f\x8b" else content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from None


def _bounded(file: io.BufferedIOBase, name: str) -> bytes:
    content = io.BytesIO()
    while piece := file.read(2**22):
        content.write(piece)
        _check_size(content.tell(), name)
    return content.getvalue()


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} holds more than 2 GiB of text. Split it, or pass the data as arrays in Python.")
