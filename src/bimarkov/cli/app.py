"""What happens around every verb: parsing, notices, errors and the exit status."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter
from numba.core import event

from bimarkov.cli import channel, decode, embed, fit, networks, predict, score, sense, show, simulate
from bimarkov.cli.outputs import note
from bimarkov.cli.stream.command import stream
from bimarkov.errors import ConvergenceWarning, InputError, SetAsideWarning

COMMANDS: list[Callable[..., None]] = [
    fit.fit,
    show.show,
    score.score,
    decode.decode,
    predict.predict,
    simulate.simulate,
    stream,
    embed.embed,
    channel.channel,
    sense.sense,
    networks.probes,
    networks.traffic,
]
FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
HELP = """Fit, filter, predict and simulate bivariate Markov processes.

For example:
    bimarkov fit gaps.csv -o model.json
    bimarkov fit --help
"""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command on these arguments, or on the process's own, and return its exit status."""
    if arguments is None:  # searching Numba's many objects for garbage, mostly at exit, is a sixth of a short run
        gc.freeze()
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may not be in the terminal's encoding
    try:
        with warnings.catch_warnings(), event.install_listener("numba:compile", _CompilerNotice()):
            warnings.simplefilter("always", ConvergenceWarning)
            warnings.simplefilter("always", SetAsideWarning)
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            try:
                _app()(sys.argv[1:] if arguments is None else list(arguments))
            finally:
                sys.stdout.flush()
    except CycloptsError as error:
        note(f"Error: {' '.join(str(error).split())} See --help.")
        return BAD_INPUT
    except InputError as error:
        note(f"Error: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        note("Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:  # the reader has all that it wants, as with `| head`
        _abandon_output()
    except MemoryError:
        note("Error: The machine ran out of memory. Use less data or a smaller model.")
        return FAILED
    except OSError as error:
        note(f"Error: {error}.")
        _abandon_output()
        return FAILED
    return 0


def _app() -> App:
    app = App(
        name="bimarkov",
        help=HELP,
        help_format="plaintext",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for place, command in enumerate(COMMANDS):
        app.command(command, sort_key=place)
    return app


def _abandon_output() -> None:
    """Python flushes standard output again as it exits, and would complain."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


class _CompilerNotice(event.Listener):  # type: ignore[misc]
    """Says once why the command is slow. Numba raises this event only for what it cannot find in its cache."""

    said = False

    def on_start(self, _: Any) -> None:
        if not self.said:
            self.said = True
            note("Compiling for this machine, which takes some seconds. Later runs of this kind skip it.")

    def on_end(self, _: Any) -> None:
        """Nothing more needs saying."""
