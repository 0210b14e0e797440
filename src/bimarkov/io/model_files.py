"""Saved models: versioned JSON that holds a family's name and its constructor's keywords. Opening one runs no code."""

import inspect
import os
from typing import Any

import numpy as np

from bimarkov.errors import InputError
from bimarkov.io.json_files import read_json, write_json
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
CHAINS: dict[str, Any] = {cls.family: cls for cls in (ContinuousChain, MMMP, DiscreteChain)}
MODELS: dict[str, Any] = {cls.family: cls for cls in (MMPP, MAP, BMAP, HiddenChain, PhaseType)} | CHAINS
MODELS["discrete-phase-type"] = DiscretePhaseType
CHANNELS: dict[str, Any] = {str(cls.family): cls for cls in (Gaussian, Poisson, Categorical, Autoregression, Brownian)}
PARTS = {"chain": CHAINS, "channel": CHANNELS}  # fields that hold a family and its keywords in turn
REMEDY = "Give a file written by model.save or by bimarkov fit -o."


def save(model: Described, path: str | os.PathLike[str]) -> None:
    """Write a model as JSON, whole or not at all."""
    write_json(to_document(model), path, "model")


def load(path: str | os.PathLike[str]) -> Any:
    """The model in a file written by `model.save`, `bimarkov fit -o` or `bimarkov fit --json`."""
    name = os.fspath(path)
    document = read_json(name, "model", REMEDY)
    try:
        return from_document(document if "format" in document else document.get("model"))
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


def _shown(value: Any) -> str:
    return "missing" if value is None else repr(value)[:60]
