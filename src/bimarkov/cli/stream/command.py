"""bimarkov stream."""

import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from bimarkov.cli.flags import ModelOutput, Switch, given, one_or_several
from bimarkov.cli.outputs import check_outputs, note_assumed
from bimarkov.cli.stream.lines import LineReader
from bimarkov.cli.stream.reporter import Reporter
from bimarkov.cli.stream.run import Run
from bimarkov.cli.stream.sensing import Calls, ScanReader
from bimarkov.cli.stream.source import Source
from bimarkov.data.dwells import Dwells
from bimarkov.data.series import Series
from bimarkov.errors import InputError
from bimarkov.fitting.starts import FAMILIES
from bimarkov.io.model_files import load
from bimarkov.models import checks
from bimarkov.online import OnlineEM, Stream, StreamFilter
from bimarkov.online.learner import START_AFTER
from bimarkov.online.opening import KINDS, Opening


def stream(
    model: Annotated[str, Parameter(help=f"A saved model to start from, or one of {', '.join(FAMILIES)}.")],
    file: Annotated[
        str, Parameter(help="Text with an observation on each line; - is standard input.", allow_leading_hyphen=True)
    ] = "-",
    /,
    *,
    follow: Annotated[Switch, Parameter(alias="-f")] = False,
    kind: Literal["times", "gaps"] | None = None,
    column: str | None = None,
    decimal: Literal[".", ","] | None = None,
    every: int = 1,
    horizon: float = 1,
    csv: Switch = False,
    parameters: Switch = False,
    fixed: Switch = False,
    phases: str | None = None,
    levels: int | None = None,
    channel: Literal["gaussian", "poisson", "categorical", "autoregression"] | None = None,
    start_after: int = START_AFTER,
    exponent: float | None = None,
    forgetting: float | None = None,
    batch: int | None = None,
    false_alarm: float | None = None,
    busy_above: float | None = None,
    frequency: float | None = None,
    checkpoint: str | None = None,
    checkpoint_every: float = 10,
    output: ModelOutput = None,
) -> None:
    """Learn from data as they arrive, and write the state, a prediction and the likelihood as JSON lines.

    A malformed line is reported and skipped. SIGTERM, Ctrl-C or a closed pipe saves the checkpoint and the model.

    For example:
        bimarkov stream model.json gaps.csv --every 100

    Args:
        follow: At the end of the file, wait for more.
        kind: Whether events come as time stamps or as gaps, if no header says.
        column: The columns to use, by name or by number from 0: as in power, or level,duration.
        decimal: The decimal mark, if the first lines leave it open.
        every: Write a line for each so many observations.
        horizon: How far ahead to predict, in steps or units of time.
        csv: Write CSV rows instead.
        parameters: Add the estimate to each line.
        fixed: Only filter with the saved model, and do not learn.
        phases: For a family: the number of phases in every level, or one for each level, as in 2,3.
        levels: For a hidden chain: the number of levels.
        channel: For a hidden chain: the law of a sample.
        start_after: For a family: how many observations the start is fitted to. Their lines come out after that.
        exponent: Observation t has the share t ** -exponent of the statistics. The default is 0.6.
        forgetting: A factor such as 0.999 by which each observation discounts those before, to follow a change.
        batch: For a large model: learn from batches of this many observations.
        false_alarm: For radio power, write instead the chances of idle, and a call that keeps to this rate.
        busy_above: With that, the mean power beyond which a level is busy. By default only the quietest is idle.
        frequency: The lines are rtl_power's, and this is the bin to use, in Hz.
        checkpoint: The file that keeps the stream's state. If it exists, the stream goes on from it.
        checkpoint_every: The seconds between checkpoints.
        output: The file in which to save the last estimate.
    """
    check_outputs([file], output, checkpoint)
    check_outputs([model], checkpoint)  # the estimate may replace its start
    if not checkpoint_every >= 0:
        raise InputError(f"--checkpoint-every is {checkpoint_every}. Give a number of seconds.")
    shape = given(phases=None if phases is None else one_or_several(phases, "--phases"), levels=levels, channel=channel)
    options = given(exponent=exponent, forgetting=forgetting, batch=batch)
    reporter = Reporter(checks.whole_number(every, "--every", 1), horizon, csv, parameters)
    if false_alarm is not None:
        reporter.calls = Calls(false_alarm, horizon, busy_above)
    elif busy_above is not None:
        raise InputError("--busy-above goes with --false-alarm. Give the share of idle slots that may be called busy.")

    fresh: Stream
    if model.lower() in FAMILIES and not fixed:
        fresh, family, symbols = OnlineEM(model, **options), model.lower(), None
        opening = Opening(family, _usual_shape(family, shape), start_after, 0)
        labels = None if family in ("discrete", "continuous", "mmmp") or channel == "categorical" else False
    elif shape or (fixed and (options or model.lower() in FAMILIES)):
        raise InputError("--phases, --levels and --channel go with a family, and --fixed with a saved model alone.")
    else:
        start: Any = load(model)
        fresh, family, opening = StreamFilter(start) if fixed else OnlineEM(start, **options), start.family, None
        reporter.attach(fresh)
        symbols = getattr(start.channel, "symbols", ()) if hasattr(start, "channel") else start.labels
        labels = any(isinstance(symbol, str) for symbol in symbols)
    if (frequency is not None or false_alarm is not None) and (family != "hidden" or (column and frequency)):
        raise InputError("--false-alarm and --frequency need a hidden chain, and --frequency takes no --column.")
    if frequency is None:
        names = column.split(",") if column else []
        reader = LineReader(_kind(family, kind), names, labels, sizes=family == "bmap", decimal=decimal)
    else:
        reader = ScanReader(columns=[0], frequency=frequency)

    with closing(Source(file, follow)) as source, _signals() as signals:
        run = Run(source, reader, reporter, symbols, opening, options)
        if checkpoint and Path(checkpoint).exists():
            run.resume(checkpoint, family, fresh)
        run.to_the_end(signals, checkpoint, checkpoint_every, output)
    if signal.SIGINT in signals:
        raise KeyboardInterrupt


def _kind(family: str, of_events: str | None) -> str:
    """What the lines hold, or "" if a header must say whether they are times or gaps."""
    if (record := KINDS.get(family)) in (Series, Dwells):
        return "series" if record is Series else "dwells"
    return of_events or ("gaps" if family == "phase-type" else "")


def _usual_shape(family: str, shape: dict[str, Any]) -> dict[str, Any]:
    """Add the sizes that were left out, and say which they are."""
    needs_levels = family == "hidden" and not isinstance(shape.get("phases"), list)
    usual = {"levels": 2, "phases": 2} if needs_levels else {"phases": 2}
    note_assumed({name: value for name, value in usual.items() if name not in shape})
    return usual | shape


@contextmanager
def _signals() -> Iterator[list[int]]:
    """Note signals instead of acting on them, so that the stream stops between blocks."""
    caught: list[int] = []
    numbers = (signal.SIGTERM, signal.SIGINT) * (threading.current_thread() is threading.main_thread())
    before = {number: signal.signal(number, lambda which, _: caught.append(which)) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
