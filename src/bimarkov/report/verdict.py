"""Whether a model fits, in plain words."""

from typing import Literal, NamedTuple

from bimarkov.analysis.goodness import Check, Goodness
from bimarkov.words import counted

LEVEL = 0.05
FEWEST = 30  # residuals; a test of fewer passes nearly anything
SLIGHT = {"shape": 0.01, "memory": 0.02, "clustering": 0.02, "dependence": 0.02, "extremes": 1e-4}

FAULTS = {
    "shape": "The {part} do not follow the law that the model predicts: its chances are off by up to {points}.",
    "memory": "The {part} have memory that the model lacks: its errors are correlated by up to {size:.2g}.",
    "clustering": "The model's surprises come in clusters among the {part}, with a correlation of up to {size:.2g}.",
    "dependence": "The {part} depend on the rest of the observation in a way that the model misses ({size:.2g}).",
    "extremes": "Some {part} are far more extreme than the model allows: {percent} of them.",
}
REMEDY = (
    "The intervals assume a true model, so they may be too narrow. More phases or levels, or another family, may help. "
    "If the record drifts, fit its parts separately."
)


class Verdict(NamedTuple):
    """A headline, and the sentences behind it."""

    grade: Literal["good", "unsure", "bad"]
    headline: str
    reasons: list[str]


def p_value(value: float) -> str:
    return "< 0.0001" if value < 1e-4 else f"{value:.2g}"


def verdict(goodness: Goodness, count: int) -> Verdict:
    """From the test of `count` residuals. A long record rejects any model, so the size of the misfit counts too."""
    overall = f"p {'= ' * (goodness.p_value >= 1e-4)}{p_value(goodness.p_value)}"
    if goodness.p_value >= LEVEL:
        if count < FEWEST:
            return Verdict(
                "unsure", "There are too few data to judge the fit.", [f"They give {counted(count, 'residual')}."]
            )
        reason = f"Its predictions pass every test of the residuals ({overall}). Other models may pass too."
        return Verdict("good", "The model fits: the tests find nothing wrong.", [reason])
    failed = [
        check
        for check in goodness.checks
        if check.p_value <= max(LEVEL / len(goodness.checks), goodness.checks[0].p_value)
    ]
    failed.sort(key=lambda check: -check.size / SLIGHT[check.name])
    faults = [_fault(check) for check in failed[:2]]
    if failed[0].size < SLIGHT[failed[0].name]:
        reason = f"The tests reject it ({overall}), but with this much data they detect even a slight misfit."
        return Verdict("unsure", "The model fits closely, but not exactly.", [reason, *faults])
    if goodness.p_value > LEVEL / 10:
        reason = f"The tests reject it narrowly ({overall}), as they do a true model up to one time in twenty."
        return Verdict("unsure", "The model may not fit.", [reason, *faults])
    return Verdict(
        "bad", "The model does not fit.", [f"The tests of its residuals reject it ({overall}).", *faults, REMEDY]
    )


def _fault(check: Check) -> str:
    percent = f"{100 * check.size:.2g}"
    part = f"values of {check.part}" if check.part.startswith("component") else check.part
    return FAULTS[check.name].format(
        part=part, size=check.size, points=f"{percent} points in 100", percent=f"{percent}%"
    )
