"""A fit on one screen: as text, and as HTML in a notebook."""

import re
import textwrap
from xml.etree.ElementTree import Element

from bimarkov.fitting.result import Fit
from bimarkov.report.markup import html, html_table, paragraphs, tag
from bimarkov.report.review import Review, Table
from bimarkov.report.tables import table

WIDTH = 100


class Summary(str):
    """Text that shows as itself at a prompt, and as tables in a notebook."""

    markup = ""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.markup


def summary(fit: Fit) -> Summary:
    review = Review(fit)
    _, headline, reasons = review.verdict
    reasons, tables, ending = [*reasons, *review.coverage], [*review.estimates, *review.orders], review.ending
    blocks = [
        review.title,
        f"{headline}\n{textwrap.fill(' '.join(reasons), WIDTH)}",
        *("\n".join(filter(None, [each.title, table(each.columns), each.note])) for each in tables),
        "\n".join(ending),
    ]
    result = Summary(re.sub(" +$", "", "\n\n".join(blocks), flags=re.MULTILINE))
    opening = tag("p", tag("strong", headline), " ", " ".join(reasons))
    result.markup = html(tag("div", tag("h3", review.title), opening, *map(titled, tables), *paragraphs(ending)))
    return result


def titled(shown: Table, heading: str = "h4") -> Element:
    note = tag("p", shown.note, class_="aside") if shown.note else None
    return tag("section", tag(heading, shown.title), html_table(shown.columns), note)
