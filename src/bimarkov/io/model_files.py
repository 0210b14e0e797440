"""Saved models: versioned JSON that holds a family's name and its constructor's keywords. Opening one runs no code."""

import inspect
import os
import re
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from bimarkov.errors import InputError
from bimarkov.io.atomic import replacing
from bimarkov.io.laws import LAWS
from bimarkov.models.arrivals import BMAP, MAP, MMPP
from bimarkov.models.channels import Autoregression, Brownian, Categorical, Gaussian, Poisson
from bimarkov.models.continuous_chain import MMMP, ContinuousChain
from bimarkov.models.described import Described
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.discrete_phase_type import DiscretePhaseType
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.phase_type import PhaseType
from bimarkov.words import listed

FORMAT, VERSION = "bimarkov model", 1
MOST_BYTES = 2**27  # room for the largest BMAP
MOST_LISTS = 2**22  # likewise; each takes 20 times its bytes once parsed
CHAINS: dict[str, Any] = {cls.family: cls for cls in (ContinuousChain, MMMP, DiscreteChain)}
MODELS: dict[str, Any] = {cls.family: cls for cls in (MMPP, MAP, BMAP, HiddenChain, PhaseType)} | CHAINS
MODELS["discrete-phase-type"] = DiscretePhaseType
CHANNELS: dict[str, Any] = {str(cls.family): cls for cls in (Gaussian, Poisson, Categorical, Autoregression, Brownian)}
PARTS = {"chain": CHAINS, "channel": CHANNELS}  # fields that hold a family and its keywords in turn
LIMIT = f"{MOST_BYTES >> 20} MiB or {MOST_LISTS:,} rows"
REMEDY = "Give a file written by model.save or by bimarkov fit -o."


def save(model: Described, path: str | os.PathLike[str]) -> None:
    """Write a model as JSON, whole or not at all."""
    content = to_json(to_document(model)).encode() + b"\n"
    if _too_large(content):
        raise InputError(f"The model's file would pass the limit of {LIMIT}, so it could not be loaded. Shrink it.")
    with replacing(path) as draft:
        draft.write_bytes(content)


def load(path: str | os.PathLike[str]) -> Any:
    """The model in a file written by `model.save`, `bimarkov fit -o` or `bimarkov fit --json`."""
    name = os.fspath(path)
    document = parsed(name)
    if isinstance(document, dict) and "format" not in document:
        document = document.get("model")
    try:
        return from_document(document)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def to_document(model: Described) -> dict[str, Any]:
    """A model as plain dictionaries, lists, numbers and strings."""
    return {"format": FORMAT, "version": VERSION, **_fields(model)}


def from_document(document: Any) -> Any:
    """The inverse of `to_document`. The model is checked as its constructor checks any other."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'This is not a saved model: it lacks "format": "{FORMAT}". {REMEDY}')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f'"version" is {_shown(version)}. Give the version of the format, such as {VERSION}.')
    if version > VERSION:
        raise InputError(f"The format has version {version}, but this bimarkov reads up to {VERSION}. Upgrade it.")
    return _built({key: value for key, value in document.items() if key not in ("format", "version")}, MODELS)


def to_json(value: Any, indent: str = "") -> str:
    """JSON with each row of a matrix on one line. Floats have the fewest digits that give them back exactly."""
    inner = indent + "  "
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict) and value:
        lines = (f"{inner}{to_json(key)}: {to_json(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict | np.ndarray):
        return "[\n" + ",\n".join(inner + to_json(item, inner) for item in value) + f"\n{indent}]"
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def _fields(part: Any) -> dict[str, Any]:
    family = next((name for name, cls in (MODELS | CHANNELS).items() if type(part) is cls), None)
    if family is None:
        raise InputError(
            f"{type(part).__name__} is not one of bimarkov's own classes, so it cannot be saved: a model file holds "
            "no code. Store its parameters yourself. A hidden chain's own chain can be saved, as model.chain."
        )
    arguments = part.arguments() | ({"exits": part.exits} if family in LAWS else {})
    return {"family": family} | {name: _plain(value) for name, value in arguments.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value if value is None or isinstance(value, str | int | float) else _fields(value)


def _built(fields: Any, families: dict[str, Any]) -> Any:
    arguments = dict(fields) if isinstance(fields, dict) else {}
    family = arguments.pop("family", None)
    if not isinstance(family, str) or family not in families:
        raise InputError(f'"family" is {_shown(family)}. Give {listed(families)}; or upgrade bimarkov.')
    build = LAWS.get(family, families[family])
    parameters = inspect.signature(build).parameters
    for name in sorted(arguments.keys() - parameters.keys()):
        raise InputError(f"The family {family} has no field {_shown(name)}. Give only {listed(parameters, 'and')}.")
    for name, parameter in parameters.items():
        if name not in arguments and parameter.default is parameter.empty:
            raise InputError(f'"{name}" is missing, and the family {family} needs it. Add it, or save the model again.')
    for name in arguments.keys() & PARTS:
        try:
            arguments[name] = _built(arguments[name], PARTS[name])
        except InputError as error:
            raise InputError(f'In "{name}": {error}') from None
    try:
        return build(**arguments)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"A field of the {family} has the wrong form ({error}). Save the model again.") from None


def parsed(name: str, noun: str = "model", remedy: str = REMEDY) -> Any:
    """The JSON object in a file."""
    try:
        with Path(name).expanduser().open("rb") as file:
            size = os.fstat(file.fileno()).st_size or MOST_BYTES  # a pipe has none
            content = b"" if size > MOST_BYTES else file.read(size + 1)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    if size > MOST_BYTES or _too_large(content):
        raise InputError(f"{name} is over {LIMIT}, which is more than any {noun} needs. {remedy}")
    content = content.removeprefix(b"\xef\xbb\xbf")  # Windows editors add this mark
    if not content.lstrip().startswith(b"{"):
        raise InputError(f"{name} is {'not a saved ' + noun if content.strip() else 'empty'}. {remedy}")
    try:
        return msgspec.json.decode(content)
    except (ValueError, RecursionError) as error:
        at = re.search(r" \(byte (\d+)\)", str(error))
        line = content.count(b"\n", 0, int(at[1])) + 1 if at else None
        cause = str(error).replace(at[0], "") if at else str(error)
        place = f"{name}, line {line}" if line else name
        raise InputError(f"{place}: the {noun} file is damaged ({cause}). Correct it, or save it again.") from None


def _too_large(content: bytes) -> bool:
    return len(content) > MOST_BYTES or content.count(b"[") + content.count(b"{") > MOST_LISTS


def _shown(value: Any) -> str:
    return "missing" if value is None else repr(value)[:60]
