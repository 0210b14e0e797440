"""HTML as a tree, so that text is escaped in one place and never becomes markup."""

from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element, tostring

from bimarkov.report.tables import TitledTable
from bimarkov.words import counted

MOST_ROWS = 300


def tag(name: str, /, *children: Element | str | None, **attributes: object) -> Element:
    """An element. In attribute names a last underscore is dropped, and others become hyphens."""
    written = {key: f"{value:.5g}" if isinstance(value, float) else str(value) for key, value in attributes.items()}
    element = Element(name, {key.rstrip("_").replace("_", "-"): value for key, value in written.items()})
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element


def html(element: Element) -> str:
    return tostring(element, encoding="unicode", method="html")


def _table(columns: Mapping[str, Sequence[str]]) -> Element:
    """Columns under their names, cut short after `MOST_ROWS`, in a box that scrolls if it is too narrow."""
    rows = list(zip(*columns.values(), strict=True))
    body = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows[:MOST_ROWS]]
    if left_out := len(rows) - len(body):
        body.append(tag("tr", tag("td", f"and {counted(left_out, 'more row')}", colspan=len(columns))))
    head = tag("thead", tag("tr", *(tag("th", name, scope="col") for name in columns)))
    return tag("div", tag("table", head, tag("tbody", *body)), class_="scrolls")


def titled(shown: TitledTable, heading: str = "h4") -> Element:
    note = tag("p", shown.note, class_="aside") if shown.note else None
    return tag("section", tag(heading, shown.title), _table(shown.columns), note)


def paragraphs(lines: Iterable[str]) -> list[Element]:
    return [tag("p", line) for line in lines]
