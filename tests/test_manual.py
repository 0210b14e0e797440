"""The manual keeps up with the package. `make docs` checks its links, and test_docs.py runs its examples."""

import pkgutil
import re
from pathlib import Path

import pytest

import bimarkov as bm

ROOT = Path(__file__).parents[1]


def found(pattern, page):
    matches = set(re.findall(pattern, (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE))
    assert matches
    return matches


def test_the_api_page_has_every_public_name():
    assert found(r"^::: bimarkov\.(\w+)$", "docs/api.md") >= set(bm.__all__)


def test_the_readme_lists_every_page():
    assert found(r"^\| \[.*\]\(docs/(.*\.md)\)", "README.md") == {page.name for page in (ROOT / "docs").glob("*.md")}


@pytest.mark.parametrize("page", ["docs/papers.md", "docs/contributing.md"])
def test_source_files_that_a_page_names_exist(page):
    paths = found(r"`(?!site/)(\w+/[\w/]*(?:\.py)?)`", page)
    assert not [path for path in paths if not (ROOT / path).exists() and not (ROOT / "src/bimarkov" / path).exists()]


def test_the_papers_lead_to_names_that_exist():
    for name in found(r"`((?:[A-Z]\w+|model|applications)\.[\w.]+)`", "docs/papers.md"):
        pkgutil.resolve_name("bimarkov." + name.replace("model.", "ContinuousChain.", 1))
