"""Lines as they arrive, from standard input or from a file that may still be growing."""

import hashlib
import os
import select
import sys
import time
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from bimarkov.errors import InputError
from bimarkov.io.content import GZIP
from bimarkov.words import counted

BLOCK, LONGEST_LINE = 2**21, 2**20
POLL = 0.05  # seconds
SIGNED = 4096  # the bytes by which a file is known again
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


@dataclass(frozen=True)
class Place:
    """How far a source has been read, as a checkpoint keeps it. Only a file has a digest."""

    offset: Count
    lines: Count
    sha256: str | None


class Source:
    """Whole lines, in blocks. `offset` and `lines` count those that have been handed over."""

    def __init__(self, path: str, follow: bool) -> None:
        self.path, self.follow, self.offset, self.lines = path, follow, 0, 0
        try:
            self._file = sys.stdin.buffer if path == "-" else Path(path).expanduser().open("rb", 0)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        self._descriptor, self._is_file = self._file.fileno(), path != "-" and self._file.seekable()

    def close(self) -> None:
        if self.path != "-":
            self._file.close()

    def _signature(self) -> str:
        """A digest of what comes just before the offset."""
        here = self._file.tell()
        self._file.seek(max(self.offset - SIGNED, 0))
        digest = hashlib.sha256(self._file.read(min(self.offset, SIGNED))).hexdigest()
        self._file.seek(here)
        return digest

    def place(self) -> Place:
        return Place(self.offset, self.lines, self._signature() if self._is_file else None)

    def go_to(self, place: Place) -> bool:
        """Go on from a checkpoint's place, and say whether that is possible. A pipe can only bring new lines."""
        if not self._is_file or place.sha256 is None:
            return False
        self.offset, self.lines = place.offset, place.lines
        if self._signature() != place.sha256:
            raise InputError(
                f"{self.path} does not begin with the {counted(self.lines, 'line')} that the checkpoint has taken. "
                "Give that file; or to go on with new data, send them to standard input."
            )
        self._file.seek(self.offset)
        return True

    def blocks(self, stopped: Callable[[], bool]) -> Iterator[bytes]:
        """Each ends in a line feed, or is empty to say that nothing has come for a moment."""
        rest, dropped = b"", 0
        while not stopped():
            if not (self._is_file or os.name == "nt" or select.select([self._descriptor], [], [], POLL)[0]):
                yield b""
            elif piece := os.read(self._descriptor, BLOCK):
                if not self.offset and not rest and piece.startswith((GZIP, BOM_UTF16_LE, BOM_UTF16_BE)):
                    raise InputError(f"{self.path} is compressed, or in UTF-16. Pipe it in as UTF-8 text.")
                whole, feed, rest = (rest + piece).rpartition(b"\n")
                if feed:
                    yield self._handed(whole + feed, len(whole) + 1 + dropped)
                    dropped = 0
                if len(rest) > LONGEST_LINE:  # it will be reported as malformed, without being held
                    rest, dropped = b"\0", dropped + len(rest) - 1
            elif self.follow and self._is_file:
                self._check_unchanged()
                yield b""
                time.sleep(POLL)
            else:
                if rest:
                    yield self._handed(rest + b"\n", len(rest) + dropped)
                return

    def _handed(self, block: bytes, size: int) -> bytes:
        is_first = not self.offset
        self.offset, self.lines = self.offset + size, self.lines + block.count(b"\n")
        return block.removeprefix(BOM_UTF8) if is_first else block

    def _check_unchanged(self) -> None:
        path, opened = Path(self.path).expanduser(), os.fstat(self._descriptor)
        if opened.st_size < self._file.tell() or (path.exists() and not os.path.samestat(path.stat(), opened)):
            raise InputError(f"{self.path} was cut short or replaced. To follow a log that rotates, pipe in tail -F.")
