"""A fit as one HTML page, with no script and nothing to fetch. Its size does not depend on the records' length."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.resources import files
from xml.etree.ElementTree import Element

from bimarkov.analysis.comparison import Comparison
from bimarkov.errors import InputError
from bimarkov.fitting.result import Fit
from bimarkov.io.atomic import replacing
from bimarkov.report import charts
from bimarkov.report.chart import Chart
from bimarkov.report.diagram import diagram
from bimarkov.report.markup import html, paragraphs, tag
from bimarkov.report.review import Review
from bimarkov.report.summary import titled
from bimarkov.report.svg import figure
from bimarkov.report.text import describe
from bimarkov.words import counted, shortened

MOST_LEVELS, MOST_CONDITIONS, MOST_LINES, LONGEST_LINE, LONGEST_TEXT = 6, 8, 20, 2000, 50_000
FEWEST_STAYS = 20  # a histogram of fewer would mislead
POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def write_report(fit: Fit, path: str | os.PathLike[str], title: str | None, notes: Sequence[str]) -> None:
    with replacing(path) as draft:
        draft.write_text(f"<!doctype html>\n{html(_page(Review(fit), title, notes))}\n", encoding="utf-8")


def _page(review: Review, title: str | None, notes: Sequence[str]) -> Element:
    name = None if title is None else shortened(title, 200)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("title", f"{name}: {review.title}" if name else review.title),
        tag("style", files(__package__).joinpath("page.css").read_text(encoding="utf-8")),
    )
    grade, headline, reasons = review.verdict
    shown = list(review.comparisons.items())[:MOST_CONDITIONS]
    lines = [shortened(note, LONGEST_LINE) for note in notes] + [
        f"{record!r}." for record in review.fit.records[:MOST_LINES]
    ]
    body = tag(
        "main",
        tag("header", tag("p", name, class_="aside") if name else None, tag("h1", review.title)),
        tag("section", tag("h2", headline), *paragraphs(reasons), class_=f"verdict {grade}"),
        tag(
            "div",
            tag("div", *(titled(each, "h2") for each in review.estimates)),
            tag("section", tag("h2", f"States{shortened(shown[0][0], 100)}"), diagram(review.fit.model)),
            class_="beside",
        ),
        *(titled(each, "h2") for each in review.orders),
        *(_plots(condition, both, review) for condition, both in shown),
        tag("p", f"Only the first {len(shown)} conditions are plotted.")
        if len(review.comparisons) > len(shown)
        else None,
        tag(
            "div",
            titled(review.checks, "h2"),
            tag(
                "section",
                tag("h2", "The fit"),
                *paragraphs(shortened(" ".join(line.split()), LONGEST_LINE) for line in review.ending[:MOST_LINES]),
            ),
            class_="beside",
        ),
        tag(
            "section",
            tag("h2", "How the data were read"),
            *paragraphs(lines[:MOST_LINES]),
            tag("p", f"{counted(len(review.fit.records), 'record')} in all.") if len(review.fit.records) > 1 else None,
        ),
        tag("details", tag("summary", "The model in tables"), tag("pre", describe(review.fit.model)[:LONGEST_TEXT])),
    )
    return tag("html", head, tag("body", body), lang="en")


def _plots(condition: str, both: Comparison, review: Review) -> Element:
    figures = []
    for chart in _charts(both):
        with suppress(InputError):  # this plot has no meaning for these data
            figures.append(figure(chart()))
    heading = tag("h2", f"Data against model{shortened(condition, 100)}")
    return tag("section", heading, *paragraphs(review.coverage), tag("div", *figures, class_="plots"))


def _charts(both: Comparison) -> Iterator[Callable[[], Chart]]:
    worst = [check.part for check in both.residuals.test().checks[:1] if check.p_value < 0.01]
    for part in dict.fromkeys([next(iter(both.residuals.parts)), *worst]):
        yield partial(charts.residuals, both, part)
    yield partial(charts.values, both)
    for level in sorted(both.busiest_levels(FEWEST_STAYS)[:MOST_LEVELS], key=both.model.labels.index):
        yield partial(charts.dwells, both, level)
    yield from (partial(chart, both) for chart in (charts.autocorrelation, charts.dispersion, charts.decoded))
    if sum(map(len, both.records)) > 2 * charts.SHOWN and len(both.model.links) > 1:
        yield partial(charts.shares, both)
