"""All that settles a fit, so that it can be examined later, or done again on other records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bimarkov.data import Record
from bimarkov.fitting.search import Settings
from bimarkov.models.base import Model


@dataclass(frozen=True)
class Job:
    """A fit of one size. See `fit` for the fields. The records' wild samples are already missing."""

    records: Sequence[Record]
    model: str | Model
    settings: Settings
    shape: dict[str, Any] = field(default_factory=dict)
    starts: int | None = None
