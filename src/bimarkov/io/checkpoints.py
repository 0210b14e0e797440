"""Checkpoints of streams: versioned JSON that holds a start, the options and the state. Opening one runs no code."""

import os
from typing import Any

import numpy as np

from bimarkov.errors import InputError
from bimarkov.io.json_files import read_json, write_json
from bimarkov.io.model_files import from_document, to_document
from bimarkov.online import (
    CausalStatistics,
    LindgrenHolst,
    OnlineEM,
    RydenRecursion,
    ScoreRecursion,
    Stream,
    StreamFilter,
)
from bimarkov.words import listed

FORMAT, VERSION = "bimarkov checkpoint", 1
STREAMS: dict[str, Any] = {
    cls.name: cls for cls in (OnlineEM, StreamFilter, CausalStatistics, ScoreRecursion, RydenRecursion, LindgrenHolst)
}
REMEDY = "Give a file written by a stream's save, or by bimarkov stream --checkpoint."
NOT_FINITE = {"nan": np.nan, "inf": np.inf, "-inf": -np.inf}  # JSON has no such numbers, so each is {"float": name}


def save(stream: Stream, path: str | os.PathLike[str], source: dict[str, Any] | None = None) -> None:
    """Write a checkpoint, whole or not at all. `source` says how far the stream's input has been read."""
    start, state = stream.snapshot()
    for name, value in stream.options.items():
        if not isinstance(value, str | int | float | list | tuple | np.generic | None):
            raise InputError(f"{name} is a {type(value).__name__}, which a checkpoint cannot hold. Start from a model.")
    document = {
        "format": FORMAT,
        "version": VERSION,
        "stream": stream.name,
        "options": stream.options,
        "start": start if isinstance(start, str) else to_document(start),
        "source": source,
        "state": {name: _spelled(value) for name, value in state.items()},
    }
    write_json(document, path, "checkpoint")


def resume(path: str | os.PathLike[str]) -> Any:
    """The filter or learner in a checkpoint. It goes on exactly as the one that was saved would have."""
    return read_checkpoint(path)[0]


def read_checkpoint(path: str | os.PathLike[str]) -> tuple[Any, Any]:
    """The stream, and the `source` that was saved with it."""
    name = os.fspath(path)
    document = read_json(name, "checkpoint", REMEDY)
    try:
        return _built(document), document.get("source")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{name}: the checkpoint is damaged ({error!r:.100}). Use an earlier one.") from None


def _built(document: dict[str, Any]) -> Any:
    if document.get("format") != FORMAT:
        raise InputError(f'This is not a checkpoint: it lacks "format": "{FORMAT}". {REMEDY}')
    if document["version"] not in range(1, VERSION + 1):
        raise InputError(
            f"The format has version {document['version']!r:.20}, but this bimarkov reads up to {VERSION}. Upgrade it."
        )
    if document["stream"] not in STREAMS:
        raise InputError(f'"stream" is {document["stream"]!r:.60}. Give {listed(STREAMS)}; or upgrade bimarkov.')
    start = document["start"] if isinstance(document["start"], str) else from_document(document["start"])
    state = {name: _unspelled(value) for name, value in document["state"].items()}
    return STREAMS[document["stream"]].restored(start, document["options"], state)


def _spelled(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.dtype.kind != "f" or np.isfinite(value).all():
        return value
    if value.ndim > 1:
        return [np.asarray(_spelled(row)).tolist() for row in value]
    return [number if np.isfinite(number) else {"float": str(number)} for number in value.tolist()]


def _unspelled(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unspelled, value))
    return NOT_FINITE[value["float"]] if isinstance(value, dict) else value
