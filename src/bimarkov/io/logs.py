"""What the files of network and radio tools have in common: each knows its own columns, and can pass for a table."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from bimarkov.io.options import Kind
from bimarkov.io.typed_table import Typed


class Log(ABC):
    """A packet capture, the output of ping, or an rtl_power log.

    Attributes:
        name: What messages call its file.
        notes: What was decided on the user's behalf.
    """

    kind: ClassVar[Kind]
    """What its table is read as, unless the user says otherwise."""
    name: str
    notes: Sequence[str]

    @abstractmethod
    def columns(self) -> list[Typed]:
        """The log as a table."""
