"""A fit as one HTML page, with no script and nothing to fetch. Its size does not depend on the records' length."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.resources import files
from itertools import chain, islice
from xml.etree.ElementTree import Element

from bimarkov.analysis.comparison import Comparison
from bimarkov.errors import InputError
from bimarkov.fitting.result import Fit
from bimarkov.io.atomic import replacing
from bimarkov.report import diagnostics
from bimarkov.report.chart import Chart
from bimarkov.report.diagram import diagram
from bimarkov.report.markup import html, paragraphs, tag, titled
from bimarkov.report.review import Review
from bimarkov.report.svg import figure
from bimarkov.report.text import describe
from bimarkov.words import shortened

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
    verdict, shown = review.verdict, dict(islice(review.comparisons.items(), MOST_CONDITIONS))
    estimates = tag("div", *(titled(each, "h2") for each in review.estimates))
    states = tag("section", tag("h2", f"States{shortened(next(iter(shown)), 100)}"), diagram(review.fit.model))
    ending = tag("section", tag("h2", "The fit"), *_lines(" ".join(line.split()) for line in review.ending))
    body = tag(
        "main",
        tag("header", tag("p", name, class_="aside") if name else None, tag("h1", review.title)),
        tag("section", tag("h2", verdict.headline), *paragraphs(verdict.reasons), class_=f"verdict {verdict.grade}"),
        tag("div", estimates, states, class_="beside"),
        *(titled(each, "h2") for each in review.orders),
        *(_plots(condition, comparison, review) for condition, comparison in shown.items()),
        tag("p", f"Only the first {len(shown)} conditions are plotted.") if shown != review.comparisons else None,
        tag("div", titled(review.checks, "h2"), ending, class_="beside"),
        _reading(review.fit, notes),
        tag("details", tag("summary", "The model in tables"), tag("pre", describe(review.fit.model)[:LONGEST_TEXT])),
    )
    return tag("html", head, tag("body", body), lang="en")


def _lines(lines: Iterable[str]) -> list[Element]:
    return paragraphs(shortened(line, LONGEST_LINE) for line in islice(lines, MOST_LINES))


def _reading(fit: Fit, notes: Sequence[str]) -> Element:
    lines = _lines(chain(notes, (f"{record!r}." for record in fit.records)))
    total = tag("p", f"{len(fit.records):,} records in all.") if len(fit.records) > 1 else None
    return tag("section", tag("h2", "How the data were read"), *lines, total)


def _plots(condition: str, comparison: Comparison, review: Review) -> Element:
    figures = []
    for chart in _charts(comparison):
        with suppress(InputError):  # this plot has no meaning for these data
            figures.append(figure(chart()))
    heading = tag("h2", f"Data against model{shortened(condition, 100)}")
    return tag("section", heading, *paragraphs(review.coverage), tag("div", *figures, class_="plots"))


def _charts(comparison: Comparison) -> Iterator[Callable[[], Chart]]:
    worst = [check.part for check in comparison.residuals.test().checks[:1] if check.p_value < 0.01]
    for part in dict.fromkeys([next(iter(comparison.residuals.parts)), *worst]):
        yield partial(diagnostics.residuals, comparison, part)
    yield partial(diagnostics.values, comparison)
    for level in sorted(comparison.busiest_levels(FEWEST_STAYS)[:MOST_LEVELS], key=comparison.model.labels.index):
        yield partial(diagnostics.dwells, comparison, level)
    yield from (
        partial(chart, comparison)
        for chart in (diagnostics.autocorrelation, diagnostics.dispersion, diagnostics.decoded)
    )
    if sum(map(len, comparison.records)) > 2 * diagnostics.SHOWN and len(comparison.model.links) > 1:
        yield partial(diagnostics.shares, comparison)
