"""Libraries that only some formats and flags need."""

import importlib
from typing import Any

from bimarkov.errors import InputError


def import_extra(module: str, extra: str, user: str) -> Any:
    """A module that comes with bimarkov's `extra`. `user` is the file or flag that needs it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        remedy = f"In your clone of bimarkov, run: pip install '.[{extra}]'"
        raise InputError(f"{user} needs {package}. {remedy}") from None
