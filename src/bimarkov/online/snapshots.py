"""The part of a workspace that the data have changed. The rest follows from the start and the options."""

from typing import Any

import numpy as np

from bimarkov.engine.workspace import KINDS, Workspace
from bimarkov.errors import InputError

FILTER = ("seen", "law", "low", "high", "log_scale", "scale", "constant", "waited", "level", "recent", "origin")
SUMS = ("table", "ledger", "clock", "weight", "span", "power", "previous", "spacing", "repeats", "ties", "short_wait")
STEPS = (
    "values",
    "due",
    "inverse",
    "average",
    "averaged",
    "suspicion",
    "last_clock",
    "history",
    "history_gap",
    "backlog",
    "anchor",
)
LISTS = ("history", "backlog")  # only their first rows are in use
UNBOUNDED = ("law", "anchor", "recent", "previous", "spacing", "backlog")  # these may hold NaN or an infinity


def _view(w: Workspace, name: str) -> Any:
    """A field, without padding, which depends on the kernels."""
    return w.table[:, : w.size if w.gathers else w.first_sum] if name == "table" else getattr(w, name)


def taken(w: Workspace) -> dict[str, Any]:
    """A copy of each field that has any entries."""
    fields = {name: _view(w, name) for name in FILTER + SUMS + STEPS}
    fields |= {name: fields[name][: getattr(w, f"{name}_count")] for name in LISTS}
    return {name: np.copy(value) if np.ndim(value) else value for name, value in fields.items() if np.size(value)}


def restore(w: Workspace, state: dict[str, Any]) -> None:
    """Put a snapshot into a new workspace. The kernels trust their indices, so it is checked first."""
    state = {"short_wait": 0.0} | state  # a running estimate, which can start afresh
    for name in sorted(taken(w).keys() - state.keys()) + sorted(state.keys() - {*FILTER, *SUMS, *STEPS}):
        raise _damaged(name, "is not expected" if name in state else "is missing")
    for name, value in state.items():
        target = _view(w, name)
        try:
            array = np.array(value, np.float64)
        except (TypeError, ValueError, OverflowError):
            raise _damaged(name, "is not made of numbers") from None
        if name in LISTS and array.ndim == 2:
            target = target[: len(array)]
            setattr(w, f"{name}_count", len(target))
        if array.shape != np.shape(target) or not (name in UNBOUNDED or np.isfinite(array).all()):
            raise _damaged(name, "does not fit the model")
        if array.ndim:
            target[...] = array
        elif KINDS[name] == "float":
            setattr(w, name, float(array))
        elif type(value) is int and -1 <= value < 2**63:
            setattr(w, name, value)
        else:
            raise _damaged(name, "is not a count")
    sound = {
        "low": 0 <= w.low < w.high <= w.n,
        "level": w.level < len(w.edges) - 1,
        "due": w.due > w.seen >= 0,
        "law": np.all(w.law <= 1 + 1e-9) and np.any(w.law > 0),
        "weight": min(w.weight, w.span, w.scale) > 0 and w.waited >= 0,
    }
    for name in [name for name, holds in sound.items() if not holds]:
        raise _damaged(name, "is out of range")


def _damaged(name: str, fault: str) -> InputError:
    return InputError(f'The state\'s "{name}" {fault}. Use an earlier checkpoint, or start afresh.')
