"""Feed a stream, and write a line for each observation or for each so many."""

import csv
import io
import sys
import time
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from bimarkov.cli.outputs import state_columns
from bimarkov.errors import InputError
from bimarkov.io.model_files import to_document
from bimarkov.models.hidden import HiddenChain
from bimarkov.online import Learner, Stream

LONGEST_DELAY = 0.05  # the seconds for which a line may wait for others


class Reporter:
    """A line's prediction and parameters come from the model that was in force when its observation arrived."""

    stream: Stream
    calls: Callable[[Any, Any, int], dict[str, Any]] | None = None
    """Makes the columns that replace the states, from the model, the filter's rows and the observations so far."""

    def __init__(self, every: int, horizon: float, as_csv: bool, parameters: bool) -> None:
        self.every, self.horizon, self.as_csv, self.parameters = every, horizon, as_csv, parameters
        self.is_closed = self._has_header = False
        self._text, self._flushed = io.StringIO(), time.monotonic()

    def attach(self, stream: Stream) -> None:
        stream.ahead_of(stream.current, stream.state[None], self.horizon)  # to refuse a bad horizon now
        if self.calls:
            self.calls(stream.current, stream.state[None], stream.observations)  # and a model that it cannot use
        self.stream = stream

    def flush(self) -> None:
        """Send the lines. A closed pipe is only noted, so that the block is finished and can be checkpointed."""
        text, self._text, self._flushed = self._text.getvalue(), io.StringIO(), time.monotonic()
        try:
            if not self.is_closed:
                sys.stdout.write(text)
                sys.stdout.flush()
        except BrokenPipeError:
            self.is_closed = True

    def take(
        self, piece: Callable[[int, int], Any], begin: int, end: int, refused: Callable[[int, InputError], None]
    ) -> None:
        """Feed the observations `piece(begin, end)`. Those that the model refuses are found by halving."""
        stream, limit = self.stream, end - begin
        while begin < end:
            unreported = limit if self.is_closed else -(stream.observations + 1) % self.every
            count = unreported or (1 if self.every > 1 else stream.until_step if isinstance(stream, Learner) else limit)
            count = min(count, limit, end - begin)
            try:
                (self._report if not unreported else stream.update)(piece(begin, begin + count))
            except InputError as error:
                if count > 1:
                    limit = count // 2
                    continue
                refused(begin, error)
            begin, limit = begin + count, 2 * limit if limit < end - begin else limit

    def _report(self, data: Any) -> None:
        stream = self.stream
        model, estimate = stream.current, stream.model if self.parameters else None
        trace = stream.trace(data)
        numbers = stream.observations - np.arange(len(trace.states))[::-1]
        columns = {"observations": numbers, "log_likelihood": trace.log_likelihood}
        columns |= (
            self.calls(model, trace.states, stream.observations) if self.calls else self._laws(model, trace.states)
        )
        (self._write_csv if self.as_csv else self._write_json)(columns, estimate)
        if time.monotonic() - self._flushed > LONGEST_DELAY:
            self.flush()

    def _laws(self, model: Any, states: Any) -> dict[str, Any]:
        ahead = self.stream.ahead_of(model, states, self.horizon)
        if not self.as_csv:
            return {"state": states, "prediction": ahead}
        predictions = {f"next_{name}": each for name, each in state_columns(model, ahead).items()}
        return state_columns(model, states) | predictions

    def _write_json(self, columns: dict[str, Any], estimate: Any) -> None:
        extra = {} if estimate is None else {"model": to_document(estimate)}
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        lines = msgspec.json.Encoder().encode_lines([dict(zip(columns, row, strict=True)) | extra for row in rows])
        self._text.write(lines.decode())

    def _write_csv(self, columns: dict[str, Any], estimate: Any) -> None:
        extra = {} if estimate is None else _flattened(estimate)
        writer = csv.writer(self._text, lineterminator="\n")
        if not self._has_header:
            writer.writerow([*columns, *extra])
            self._has_header = True
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        writer.writerows((*row, *extra.values()) for row in rows)


def _flattened(model: Any) -> dict[str, float]:
    """Each number among the constructor's arguments, under a name such as H_0_1."""
    parts = [model.chain, model.channel] if isinstance(model, HiddenChain) else [model]
    arrays = {
        name: value for part in parts for name, value in part.arguments().items() if isinstance(value, np.ndarray)
    }
    return {
        "_".join(map(str, (name, *at))): float(x) for name, array in arrays.items() for at, x in np.ndenumerate(array)
    }
