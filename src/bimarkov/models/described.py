"""Values that their constructor's arguments describe in full: models, channels and laws."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from bimarkov.data.value import Value


class Described(Value, ABC):
    """An immutable object that prints, compares and hashes as the call that would build it."""

    @abstractmethod
    def arguments(self) -> dict[str, Any]:
        """The keywords with which the constructor builds this model."""

    def __repr__(self) -> str:
        shown = (
            f"{name}={value.tolist() if isinstance(value, np.ndarray) else value!r}"
            for name, value in self.arguments().items()
            if value is not None
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))
