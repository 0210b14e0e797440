"""All that settles a fit, so that it can be examined later, or done again on other records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bimarkov.data.records import Record
from bimarkov.fitting.constrained.parametric import Parametric
from bimarkov.fitting.search import Settings
from bimarkov.models.base import Model


@dataclass(frozen=True)
class Job:
    """A fit of one size. See `fit` for the fields. The records' wild samples are already missing."""

    records: Sequence[Record]
    model: str | Model | Parametric
    settings: Settings
    shape: dict[str, Any] = field(default_factory=dict)
    starts: int | None = None
    conditions: tuple[dict[str, Any], ...] = ()

    @property
    def is_sorted(self) -> bool:
        """Whether the fitted states are put in the standard order. Constraints name states, which must stay put."""
        return isinstance(self.model, str) and not self.settings.constraints
