"""The behaviour that all kinds of record share."""

from typing import Any, NoReturn

import numpy as np


class Value:
    """An immutable object that holds read-only arrays, and stays so when pickled or copied."""

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self._hold(**fields)

    def _hold(self, **fields: Any) -> None:
        for field in fields.values():
            if isinstance(field, np.ndarray):
                field.setflags(write=False)
        self.__dict__.update(fields)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} cannot be changed. Make a new one with the {name} that you want.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} cannot be changed.")
