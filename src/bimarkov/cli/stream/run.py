"""One run of bimarkov stream: blocks of lines go in, and checkpoints are taken between them."""

import math
import re
import time
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import msgspec
import numpy as np

from bimarkov.cli.outputs import note
from bimarkov.cli.stream.lines import LineReader, Parsed
from bimarkov.cli.stream.reporter import Reporter
from bimarkov.cli.stream.source import Count, Place, Source
from bimarkov.cli.stream.top import has_rows
from bimarkov.errors import InputError
from bimarkov.io import checkpoints
from bimarkov.io.cells import role_of
from bimarkov.io.content import name_of
from bimarkov.io.layout import TOP_LINES
from bimarkov.online import OnlineEM, Stream
from bimarkov.online.event_feed import CoarseClockError
from bimarkov.online.opening import Opening, one_record
from bimarkov.words import counted

MOST_REPORTED = 20  # after so many bad lines, only the 100th, the 1,000th and so on are reported
LONGEST_HOLD = 0.2  # the seconds for which the first rows may wait for more
PREAMBLE = re.compile(r"(?:(?:#.*|[ \t\r]*)\n)*")


@dataclass
class Run:
    """Until the `opening` has given a start, the lines are held, and there is nothing to put in a checkpoint."""

    source: Source
    reader: LineReader
    reporter: Reporter
    symbols: Any  # those that a saved model knows, or None
    opening: Opening | None
    options: dict[str, Any]  # for the learner that follows the opening
    skipped: int = 0
    _held: list[Parsed] = field(default_factory=list)
    _top: str = ""  # the first lines, until they have settled the reader
    _since: float = 0.0  # when they began to come

    def resume(self, path: str, family: str, fresh: Stream) -> None:
        """Go on from a checkpoint, which must be of a stream like the `fresh` one that the command describes."""
        stream, saved = checkpoints.read_checkpoint(path)
        names = ("exponent", "forgetting", "batch")
        found, wanted = ([type(each), *map(each.options.get, names)] for each in (stream, fresh))
        if found != wanted or not getattr(stream, "started", True) or stream.model.family != family:
            raise InputError(f"{path} was made with another model or other options. Give those, or a new checkpoint.")
        try:
            if saved is not None:
                place = msgspec.convert(saved, Place)
                if self.source.go_to(place):
                    self.reader = self.reader.resumed(saved["layout"], place.lines)
                else:
                    self.reader.last_stamp = LineReader().resumed(saved["layout"], place.lines).last_stamp
                self.skipped = msgspec.convert(saved["skipped"], Count)
        except InputError:
            raise
        except (KeyError, ValueError, OSError) as error:
            raise InputError(f"{path}: the checkpoint is damaged ({error!r:.100}). Use an earlier one.") from None
        self.opening = None
        self.reporter.attach(stream)
        note(f"Going on from {path}, after {counted(stream.observations, 'observation')}.")

    def to_the_end(self, signals: list[int], checkpoint: str | None, interval: float, output: str | None) -> None:
        reporter, saved, offset = self.reporter, time.monotonic(), self.source.offset
        for block in self.source.blocks(lambda: bool(signals) or reporter.is_closed):
            self._read(block.decode(errors="replace"))
            if checkpoint and self.source.offset > offset and time.monotonic() - saved >= interval:
                self._save(checkpoint)
                saved, offset = time.monotonic(), self.source.offset
        if not signals:
            self._read("", is_last=True)
        if self.opening and self.opening.pieces and not signals:  # so a later run starts afresh, with more to go on
            self._start(self.opening.fitted(one_record(self.opening.pieces)), self.opening.count)
            checkpoint = None
        if self.opening:
            note(f"Stopped before the start was fitted, after {counted(self.opening.count, 'observation')}.")
            return
        if checkpoint:
            self._save(checkpoint)
        if output:
            reporter.stream.model.save(output)
        note(f"{counted(reporter.stream.observations, 'observation')}; {counted(self.skipped, 'line')} skipped.")
        reporter.flush()
        if reporter.is_closed:
            raise BrokenPipeError

    def _read(self, text: str, is_last: bool = False) -> None:
        """Take whole lines. The first are held until they show the layout, but a live source is not waited for."""
        if not self.reader.width:
            self._since = self._since if self._top else time.monotonic()
            self._top += text
            notes = PREAMBLE.match(self._top)[0].count("\n")  # type: ignore[index]
            lines = [line.removesuffix("\r") for line in self._top.split("\n", notes + TOP_LINES)[:-1]]
            is_live = not text or time.monotonic() - self._since > LONGEST_HOLD
            is_enough = len(lines) == notes + TOP_LINES or (is_live and has_rows(lines, self._is_value))
            if len(lines) == notes or not (is_last or is_enough):
                return
            name = name_of(self.source.path)
            text, self._top = self._top.split("\n", self.reader.settle(lines, name, self._is_value))[-1], ""
        if text:
            self._take(self.reader.parse(text, self.source.lines - text.count("\n"), self._skip))
            self.reporter.flush()

    def _save(self, path: str) -> None:
        if not self.opening and not self._top:
            source = asdict(self.source.place()) | {"skipped": self.skipped, "layout": asdict(self.reader)}
            checkpoints.save(self.reporter.stream, path, source)

    def _is_value(self, cell: str) -> bool:
        """Whether text in the first lines is a label, and not a column's name."""
        if self.symbols is None:
            return self.reader.labels is not False and role_of(cell) is None
        return cell in self.symbols

    def _skip(self, line: int, reason: str) -> None:
        self.skipped += 1
        if self.skipped <= MOST_REPORTED or math.log10(self.skipped).is_integer():
            count = f" That makes {self.skipped:,}, and not all are listed." * (self.skipped >= MOST_REPORTED)
            note(f"Skipped line {line:,}: {reason.rstrip('.')}.{count}")

    def _take(self, parsed: Parsed) -> None:
        if not len(parsed.lines):
            return
        if self.opening:
            self._hold(parsed, self.opening)
            return
        piece = partial(parsed.record, self.reader.kind)

        def refused(at: int, error: InputError) -> None:
            if isinstance(error, CoarseClockError):
                raise error
            if " component" in str(error):  # every line would fail in the same way
                raise InputError(f"{str(error).split('. ')[0]}. Choose the columns with --column.")
            self._skip(int(parsed.lines[at]), str(error).split(". ")[0].replace(" 0 ", " ", 1).replace("[0]", ""))
            if self.reader.kind == "series":
                self.reporter.take(lambda *_: np.full((1, len(parsed.fields)), np.nan), 0, 1, refused)

        self.reporter.take(piece, 0, len(parsed.lines), refused)

    def _hold(self, parsed: Parsed, opening: Opening) -> None:
        """Offer the observations to the opening. Those that it cannot use are reported when they are fed."""
        self._held.append(parsed)
        begin, limit, end = 0, len(parsed.lines), len(parsed.lines)
        while begin < end:
            count = min(limit, end - begin, opening.wanted + 1)
            try:
                piece = opening.checked(parsed.record(self.reader.kind, begin, begin + count))
            except InputError:
                begin, limit = begin + (count == 1), max(count // 2, 1)
                continue
            if start := opening.add(piece):
                self._start(start, opening.wanted)
                return
            begin, limit = begin + count, 2 * count

    def _start(self, start: Any, warm_up: int) -> None:
        self.opening = None
        self.reporter.attach(OnlineEM(start, warm_up=warm_up, **self.options))
        while self._held:
            self._take(self._held.pop(0))
