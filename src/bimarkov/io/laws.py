"""Phase-type laws from the fields of a model file. S alone rounds small exits away, so files hold those as well."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.models import checks
from bimarkov.models.discrete_phase_type import DiscretePhaseType
from bimarkov.models.phase_type import PhaseType


def _continuous(alpha: Any, S: Any, exits: Any = None) -> PhaseType:
    if exits is None:
        return PhaseType(alpha, S)
    alpha, S, exits = _checked(alpha, S, exits)
    return PhaseType.from_rates(alpha, checks.off_diagonal(S, "S", exits, "S with its exit"), exits)


def _discrete(alpha: Any, S: Any, exits: Any = None) -> DiscretePhaseType:
    if exits is None:
        return DiscretePhaseType(alpha, S)
    alpha, S, exits = _checked(alpha, S, exits)
    checks.probabilities(np.column_stack([S, exits]), "S with its exit")
    return DiscretePhaseType.from_steps(alpha, S, exits)


def _checked(alpha: Any, S: Any, exits: Any) -> tuple[Floats, Floats, Floats]:
    S = checks.square(S, "S")
    alpha = checks.probabilities(checks.numbers(alpha, "alpha", (len(S),)), "alpha")
    return alpha, S, checks.non_negative(checks.numbers(exits, "exits", (len(S),)), "exits", "An exit")


LAWS: dict[str, Callable[..., Any]] = {"phase-type": _continuous, "discrete-phase-type": _discrete}
