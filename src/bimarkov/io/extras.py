"""Libraries that only some formats need."""

import importlib
from typing import Any

from bimarkov.errors import InputError


def import_extra(module: str, extra: str, name: str) -> Any:
    """The module that the file `name` needs, which comes with bimarkov's `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        remedy = f"In your clone of bimarkov, run: pip install '.[{extra}]'"
        raise InputError(f"Reading {name} needs {package}. {remedy}") from None
