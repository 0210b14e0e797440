"""What the manual's site needs to show the pages and the docstrings as they are written."""

import re

import griffe

TEST_MARK = re.compile(r"^( *```\w+) (?:output|no-run)$", re.MULTILINE)
DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


def on_page_markdown(markdown: str, **_: object) -> str:
    """Drop the marks that tests/test_docs.py reads. Python-Markdown would not see a fence in a line that has one."""
    return TEST_MARK.sub(r"\1", markdown)


class FenceDoctests(griffe.Extension):
    """Show a docstring's examples as code. Markdown would take their prompts for quotations."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = DOCTEST.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)
