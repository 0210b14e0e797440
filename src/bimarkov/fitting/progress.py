"""One line on a terminal that says how a long fit is going."""

import sys
import time

QUIET_SECONDS, REFRESH_SECONDS = 0.5, 0.1


class Progress:
    """A line on standard error, rewritten in place. `shown=None` shows it only on a terminal."""

    def __init__(self, shown: bool | None) -> None:
        self.shown = bool(sys.stderr and sys.stderr.isatty()) if shown is None else shown
        self._due = time.monotonic() + QUIET_SECONDS
        self._width = 0
        self.subject = ""
        """What is being fitted, where there are several things."""

    def show(self, stage: str, iteration: int, log_likelihood: float) -> None:
        if self._is_due():
            opening = f"{self.subject}. " if self.subject else ""
            self._write(f"{opening}{stage}, iteration {iteration}: log-likelihood {log_likelihood:,.3f}")

    def count(self, noun: str, done: int, wanted: int) -> None:
        if self._is_due():
            self._write(f"{noun} {done:,} of {wanted:,}")

    def _is_due(self) -> bool:
        if not self.shown or time.monotonic() < self._due:
            return False
        self._due = time.monotonic() + REFRESH_SECONDS
        return True

    def clear(self) -> None:
        if self._width:
            self._write("")

    def _write(self, line: str) -> None:
        # The cursor goes back to the start, so that any other message overwrites the line.
        print(f"\r{line:<{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = len(line)
