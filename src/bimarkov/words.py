"""Counts, lists and users' labels, as messages and tables word them."""

from collections.abc import Iterable
from typing import Any


def counted(count: int, noun: str) -> str:
    """A count and its noun, which agree.

    >>> counted(1, "gap"), counted(2000, "gap"), counted(2, "batch")
    ('1 gap', '2,000 gaps', '2 batches')
    """
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def listed(words: Iterable[str], last: str = "or") -> str:
    """Words joined as in "a, b or c"; a long list is cut short."""
    *others, final = words
    if len(others) > 11:
        others, final = others[:10], f"{len(others) - 9} more"
    return f"{', '.join(others)} {last} {final}" if others else final


def printable(label: Any) -> str:
    """A user's text, with anything that a terminal would act on spelled out."""
    if (text := str(label)).isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def shortened(label: Any, most: int = 30) -> str:
    """A user's text, printable and with its middle cut out if it is long."""
    text = printable(label)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"
