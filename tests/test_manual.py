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


# A row of limits.md, and the constants behind its figures, in their order.
LIMITS = {
    "States": ["models.checks:MOST_STATES"],
    "A rate": ["models.checks:FASTEST"],
    "A generator's row sum": ["models.checks:ROW_TOLERANCE"],
    "A BMAP's largest batch": ["models.arrivals:LARGEST_BATCH", "models.arrivals:MOST_ENTRIES"],
    "Symbols of": ["models.channels.discrete:MOST_SYMBOLS"],
    "Components of": ["models.channels.gaussian:MOST_COMPONENTS", "models.channels.gaussian:MOST_CORRELATED"],
    "Lags of": ["models.channels.autoregression:MOST_LAGS"],
    "The order of": ["models.distribution:HIGHEST_MOMENT"],
    "A batch size": ["data.arrivals:MOST_BATCH_SIZE"],
    "A count in": ["data.checks:LARGEST_WHOLE"],
    "Intervals made": ["data.arrivals:MOST_INTERVALS"],
    "The count in one": ["models.count_encoding:LARGEST_COUNT", "models.count_encoding:MOST_WORK"],
    "Different pairs": ["engine.track:MOST_KINDS"],
    "The fastest state's": ["models.waits:MOST_MOVES"],
    "The same rate times a counting": ["engine.counting:MOST_MOVES"],
    "The same rate times a dead": ["models.missed.stays:MOST_MOVES"],
    "Different dead times": ["models.missed.encoding:MOST_DEAD_TIMES"],
    "`starts`": ["fitting.starts:MOST_STARTS"],
    "Parameters, for constraints": ["fitting.constrained.space:MOST_PARAMETERS"],
    "A constraint": ["fitting.constrained.rules:LONGEST", "fitting.constrained.rules:MOST_TERMS"],
    "Bootstrap": ["fitting.uncertainty.bootstrap:MOST_REPLICATES"],
    "Stretches": ["fitting.others.split_time:MOST_STRETCHES"],
    "Observations in one": ["models.base:MOST_SIMULATED"],
    "Paths times": ["models.base:MOST_SIMULATED"],
    "`bimarkov decode": ["cli.decode:MOST_PATHS"],
    "A horizon": [
        "data.checks:LARGEST_WHOLE",
        "models.channels.autoregression:FURTHEST_FORECAST",
        "applications.spectrum.sensor:LONGEST_HORIZON",
    ],
    "A data file": ["io.content:MOST_BYTES"],
    "Entries in": ["io.typed_table:MOST_ENTRIES"],
    "Columns": ["io.layout:MOST_COLUMNS"],
    "A line among": ["io.layout:LONGEST_TOP_LINE"],
    "A label": ["io.table:LONGEST_LABEL"],
    "Growth from": ["io.order:MOST_FILLED", "io.scans:MOST_FILLED"],
    "Probes that": ["io.pings:SPARE", "io.pings:PER_LINE"],
    "A model file": ["io.json_files:MOST_BYTES", "io.json_files:MOST_LISTS"],
    "`lag`": ["online.filtering:LONGEST_LAG"],
    "`batch`": ["online.em:LARGEST_BATCH"],
    "`start_after`": ["online.opening:MOST_HELD"],
    "Parameters, for the score": ["online.gradients:MOST_PARAMETERS"],
    "Steps in": ["models.diffusions.observations:MOST_STEPS"],
    "A grid": ["models.diffusions.mesh:MOST_NODES", "models.diffusions.mesh:MOST_ENTRIES"],
    "Hermite": ["models.diffusions.galerkin:MOST_SIZE"],
    "Particles": ["models.diffusions.particles:MOST_PARTICLES"],
    "Values from": ["models.diffusions.posterior:MOST_DENSITIES"],
    "A mechanism's named": ["applications.ion_channels.mechanism:MOST_RATES"],
    "Ion channels": ["applications.ion_channels.idealising:MOST_CHANNELS"],
    "Patches": ["report.ion_channel_plots:MOST_PATCHES"],
    "Classes": ["applications.networks.traffic:MOST_CLASSES"],
}


def figures(text):
    """The numbers in text such as "2 GiB, 2^22 or 1,000"."""
    parts = re.findall(r"(\d[\d,]*(?:e-?\d+)?)(?:\^(\d+))?( [MG]iB)?", text)
    units = {"": 1, " MiB": 2**20, " GiB": 2**30}
    return [float(base.replace(",", "")) ** int(power or 1) * units[unit] for base, power, unit in parts]


def test_the_stated_limits_are_those_in_force():
    for quantity, limit in found(r"^\| (?!Quantity)(.*) \| (?!See )(.*) \|$", "docs/limits.md"):
        (names,) = (names for start, names in LIMITS.items() if quantity.startswith(start))
        values = [pkgutil.resolve_name(f"bimarkov.{name}") for name in names]
        if quantity.startswith("Different pairs"):
            values[0] -= 1  # one kind of step is taken
        if quantity.startswith("The count in one"):
            largest, work = values
            values = [largest, 1, *(x for phases in (2, 4, 8) for x in (int((work / phases**3) ** 0.5), phases)), work]
        assert figures(limit) == values, quantity
