"""Run some or all of the benchmarks, and print a Markdown table for each."""

import argparse
import importlib
from pathlib import Path

from benchmarks.harness import Unavailable, print_table

NOT_BENCHMARKS = {"__init__", "__main__", "harness", "peers", "shapes"}


def main() -> None:
    names = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - NOT_BENCHMARKS)
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(names)}; the default is all")
    chosen = parser.parse_args().names or names
    if unknown := set(chosen) - set(names):
        parser.error(f"there is no benchmark {unknown.pop()!r}")
    for name in chosen:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"\n## {module.__doc__.splitlines()[0].rstrip('.')}\n")
        try:
            module.report() if hasattr(module, "report") else print_table(module.rows())
        except Unavailable as reason:
            print(f"Skipped: {reason}")


if __name__ == "__main__":  # worker processes import this module too
    main()
