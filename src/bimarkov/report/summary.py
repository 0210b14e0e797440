"""A fit on one screen: as text, and as HTML in a notebook."""

import textwrap

from bimarkov.fitting.result import Fit
from bimarkov.report.fits import WIDTH
from bimarkov.report.markup import html, paragraphs, tag, titled
from bimarkov.report.review import Review
from bimarkov.report.tables import table


class Summary(str):
    """Text that shows as itself at a prompt, and as tables in a notebook."""

    markup = ""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.markup


def summary(fit: Fit) -> Summary:
    review = Review(fit)
    headline, reasons = review.verdict.headline, [*review.verdict.reasons, *review.coverage]
    tables, ending = [*review.estimates, *review.orders], review.ending
    blocks = [
        review.title,
        f"{headline}\n{textwrap.fill(' '.join(reasons), WIDTH)}",
        *("\n".join(filter(None, [each.title, table(each.columns), each.note])) for each in tables),
        "\n".join(ending),
    ]
    result = Summary("\n\n".join(blocks))
    opening = tag("p", tag("strong", headline), " ", " ".join(reasons))
    result.markup = html(tag("div", tag("h3", review.title), opening, *map(titled, tables), *paragraphs(ending)))
    return result
