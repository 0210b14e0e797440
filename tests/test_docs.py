"""Run the examples in README.md, in every page under docs/, and in the source's docstrings.

The fenced blocks of a page run in order, in an empty folder of their own, so a page must make the files that it uses.

- `python` blocks share one namespace. A block with `>>>` prompts, or a `pycon` block, is a doctest.
- In `sh`, `bash` and `shell` blocks every command must succeed; in `console` blocks, those after "$ ". Commands that
  set up, test or time a checkout (`make`, `pip`, `git` and the others in SET_UP) are passed over.
- A `text output` block shows what the block before it printed. Its lines must appear in that order, with numbers
  equal to 1%. A line may end in "..." to leave the rest open.
- A block with `no-run` after its language is not run, and nor is one in any other language.
- A block that uses `../shared` runs only where that folder lies beside the checkout, and ends the page elsewhere.
"""

import doctest
import importlib
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from bimarkov.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "src").rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]
FENCE = re.compile(r"^ *```(?P<info>.*)\n(?P<body>(?:.*\n)*?) *```$", re.MULTILINE)
SET_UP = re.compile(r"(?:make|pip|pipx|uv|git|cd|source|micromamba|conda|pytest|\.\S*|python3?(?! -m bimarkov| -c)) ")
NUMBER = re.compile(r"(-?\d(?:[\d,]*\d)?(?:\.\d+)?(?:e[-+]?\d+)?)")


def run_page(page, capture):
    """Run a page's blocks in the current folder."""
    text, namespace, printed = page.read_text(encoding="utf-8"), {"__name__": "__main__"}, ""
    for block in FENCE.finditer(text):
        info, body = block["info"].split() or [""], textwrap.dedent(block["body"])
        line = text.count("\n", 0, block.start("body"))
        if "no-run" in info:
            continue
        if info == ["text", "output"]:
            check_shown(body, printed, f"{page.name}, line {line}")
            continue
        if "../shared" in body and info[0] not in ("", "text") and not Path("../shared").exists():
            pytest.skip("the rest of the page needs the real data sets in ../shared")
        if info[0] == "pycon" or (info[0] == "python" and body.startswith(">>>")):
            test = doctest.DocTestParser().get_doctest(body, namespace, page.name, str(page), line)
            assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False).failed
            namespace.update(test.globs)
        elif info[0] == "python":
            exec(compile("\n" * line + body, str(page), "exec"), namespace)
        elif info[0] in ("sh", "bash", "shell", "console"):
            for command in body.replace("\\\n", " ").splitlines():
                if info[0] != "console" or command.startswith("$ "):
                    run_command(command.removeprefix("$ ").strip())
        captured = capture.readouterr()
        printed = captured.err + captured.out


def run_command(command):
    if not command or command.startswith("#") or SET_UP.match(command):
        return
    if command.startswith("bimarkov ") and not re.search(r"[|<>;&$*]", command):
        assert main(shlex.split(command, comments=True)[1:]) == 0, command
        return
    python = shlex.quote(sys.executable)
    prelude = f'set -o pipefail; python() {{ {python} "$@"; }}; bimarkov() {{ python -m bimarkov "$@"; }}'
    subprocess.run(["bash", "-c", f"{prelude}; {command}"], check=True, stdin=subprocess.DEVNULL)


def check_shown(shown, printed, place):
    lines = iter(printed.splitlines())
    for wanted in filter(str.strip, shown.splitlines()):
        assert any(is_like(wanted, line) for line in lines), f"{place}: {wanted!r} is not in\n{printed}"


def is_like(wanted, line):
    def parts(text):
        pieces = NUMBER.split(re.sub(r",(?=\d+(?:[.,]|$))", ", ", text) if " " not in text.strip() else text)
        return [float(piece.replace(",", "")) if i % 2 else piece.split() for i, piece in enumerate(pieces)]

    want, got = parts(wanted.removesuffix("...")), parts(line)
    if wanted.endswith("..."):
        got = got[: len(want)]
        got[-1] = got[-1][: len(want[-1])]
    return got == [pytest.approx(part, rel=0.01) if isinstance(part, float) else part for part in want]


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    if (ROOT.parent / "shared").is_dir():
        (tmp_path / "shared").symlink_to(ROOT.parent / "shared")
    (tmp_path / "page").mkdir()
    monkeypatch.chdir(tmp_path / "page")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "src"), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, capfd):
    run_page(page, capfd)


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    outcome = doctest.testmod(importlib.import_module(name), optionflags=doctest.ELLIPSIS)
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize(
    "text",
    [
        "```python\nassert 1 == 2\n```",
        "```pycon\n>>> 1\n2\n```",
        "```sh\nbimarkov show absent.json\n```",
        "```console\n$ false | cat\n```",
        "```python\nprint('rate 1.5')\n```\n\n```text output\nrate 1.6\n```",
        "```python\nprint('rate 1.5')\n```\n\n```text output\nmean ...\n```",
    ],
)
def test_a_broken_example_is_caught(text, capfd):
    Path("page.md").write_text(text)
    with pytest.raises((AssertionError, subprocess.CalledProcessError)):
        run_page(Path("page.md"), capfd)
