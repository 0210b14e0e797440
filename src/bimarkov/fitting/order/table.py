"""The sizes that were tried, and how each did."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from bimarkov.fitting.result import Fit


class Order(NamedTuple):
    """One size. `levels` is None but for a hidden chain, and `held_out` is None unless such data were given."""

    levels: int | None
    phases: int
    parameters: int
    log_likelihood: float
    aic: float
    bic: float
    held_out: float | None
    converged: bool
    fit: "Fit"


class Orders(tuple[Order, ...]):
    """Rows in ascending order of size, which print as a table."""

    obstacle: str | None = None
    """Why some larger size could not be fitted, if that ended the search."""

    @property
    def best(self) -> Order:
        """The row of least BIC, passing over fits that owe their likelihood to a coincidence."""
        return min(self, key=lambda row: (row.fit.is_doubtful, row.bic))

    def __repr__(self) -> str:
        from bimarkov.report.fits import describe_orders

        return describe_orders(self)
