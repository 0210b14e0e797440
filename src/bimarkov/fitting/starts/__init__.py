"""Starting models drawn from the data, for each family's name."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bimarkov.data.records import Record
from bimarkov.errors import InputError
from bimarkov.fitting.starts import arrivals, discrete, dwells, hidden
from bimarkov.fitting.starts.drawing import Drawer, start_count
from bimarkov.models import checks
from bimarkov.models.base import Model

# Each takes the records, excerpts of them, and the family's own keywords.
FAMILIES: dict[str, Callable[..., Drawer]] = {
    "mmpp": arrivals.mmpp,
    "map": arrivals.map_,
    "bmap": arrivals.bmap,
    "continuous": dwells.continuous,
    "mmmp": dwells.mmmp,
    "phase-type": dwells.phase_type,
    "discrete": discrete.discrete,
    "hidden": hidden.hidden,
}
MOST_STARTS = 10_000


def options_of(family: str) -> list[str]:
    """The keywords by which a user shapes a family."""
    parameters = list(inspect.signature(FAMILIES[family]).parameters.values())[2:]
    return [each.name for each in parameters if each.kind != each.KEYWORD_ONLY]


def require_options(family: str, shape: dict[str, Any]) -> None:
    """Refuse keywords that the family lacks."""
    options = options_of(family)
    for key in shape.keys() - options:
        raise InputError(f"The family {family!r} has no option {key!r}. Its size is set by {', '.join(options)}.")


def draw_starts(
    family: Any,
    records: Sequence[Record],
    sample: Sequence[Record],
    shape: dict[str, Any],
    count: int | None,
    rng: np.random.Generator,
    smaller: Model | None = None,
) -> list[Model]:
    """Some starts, each from a random stream of its own. Keywords in `shape` that are None count as left out.

    A `smaller` model that was fitted to the same records may spare the family a search of its own.
    """
    name = checks.choice(family.lower() if isinstance(family, str) else family, "model", FAMILIES)
    shape = {key: value for key, value in shape.items() if value is not None}
    require_options(name, shape)
    draw = FAMILIES[name](records, sample, **shape, **({"pilot": smaller} if name == "hidden" else {}))
    first = draw(0, rng.spawn(1)[0])
    count = start_count(len(first.links)) if count is None else checks.whole_number(count, "starts", 1, MOST_STARTS)
    return [first, *(draw(number, stream) for number, stream in enumerate(rng.spawn(count - 1), 1))]
