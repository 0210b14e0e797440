"""Axon's .abf files of raw current, read by pyabf, and its .atf files of text."""

import re
import struct
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.io.content import Text
from bimarkov.io.extras import import_extra
from bimarkov.io.options import option
from bimarkov.words import listed

SIGNATURES = b"ABF ", b"ABF2"
BLOCK, STRINGS = 512, 9  # the section of strings gives its whole size, where the others give an entry's
ATF = re.compile(r"ATF[ \t,]+1\.0[ \t,]*\n *(\d{1,3})[ \t,]+\d+[ \t,]*\n")  # with the count of the notes that follow


class Sweeps(NamedTuple):
    """One input's samples in each sweep, the time between samples in seconds, and what the input is."""

    name: str
    samples: list[Floats]
    dt: float
    description: str


def without_atf_notes(source: Text) -> Text:
    """A text, with empty lines for those above the names of an .atf file's columns."""
    if not (top := ATF.match(source.text)):
        return source
    count = 2 + int(top[1])
    return source._replace(text="\n" * count + "".join(source.text.split("\n", count)[count:]))


def read_abf(content: bytes, name: str, column: object) -> Sweeps:
    """The input that `column` names or numbers. Left out, it is the only input, or the only one in amperes."""
    pyabf = import_extra("pyabf", "abf", name)
    _check_counts(content, name)
    with tempfile.TemporaryDirectory() as folder:  # pyabf takes only a path, and this may have been a pipe
        (path := Path(folder, "copy.abf")).write_bytes(content)
        abf = pyabf.ABF(path)
    names, units = ([each.strip(" \0") for each in texts] for texts in (abf.adcNames, abf.adcUnits))
    if column is None:
        found = [k for k, unit in enumerate(units) if unit.endswith("A") or len(units) == 1]
    else:
        found = [k for k, each in enumerate(names) if str(column) in (each, str(k))]
    if len(found) != 1:
        inputs = listed((f"{k} ({each}, in {units[k]})" for k, each in enumerate(names)), "and")
        raise InputError(f"{name} has the input{'s' * (len(names) > 1)} {inputs}. Choose one with {option('column')}.")
    samples, lengths = abf.data[found[0]].astype(np.float64), np.full(abf.sweepCount, abf.sweepPointCount)
    if content.startswith(b"ABF2") and len(set(abf._synchArraySection.lLength)) > 1 and abf.sweepCount > 1:
        lengths = np.array(abf._synchArraySection.lLength) // abf.channelCount
    if not samples.size or lengths.min() < 1:
        raise InputError(f"{name} has a sweep with no samples. Copy it again.")
    # pyabf's own rate is rounded down to whole hertz.
    microseconds = (
        abf._protocolSection.fADCSequenceInterval
        if content.startswith(b"ABF2")
        else abf._headerV1.fADCSampleInterval * abf.channelCount
    )
    description = f"input {found[0]} in {units[found[0]]}, sampled every {microseconds:g} µs"
    return Sweeps(name, np.split(samples, np.cumsum(lengths)[:-1]), microseconds / 1e6, description)


def _check_counts(content: bytes, name: str) -> None:
    """Refuse a header that promises more than the file holds, since pyabf would make room for it all."""
    if len(content) < BLOCK:
        sections = [(1, 1, 1)]
    elif content.startswith(b"ABF2"):
        sections = list(struct.iter_unpack("<IIq", content[76 : 76 + 16 * 18]))
        block, size, count = sections[STRINGS]
        sections[STRINGS] = block, size, min(count, 1)
        sections += [(0, 8 + size // 64, count), (0, 8, struct.unpack_from("<I", content, 12)[0])]
    else:
        samples, _, sweeps = struct.unpack_from("<IhI", content, 10)
        data, tags, tag_count = struct.unpack_from("<3I", content, 40)
        sections = [(data, 2, samples), (tags, 64, tag_count), (0, 8, sweeps)]
    needed = max(block * BLOCK + max(size, 1) * abs(count) for block, size, count in sections if count)
    if needed > len(content):
        raise InputError(
            f"{name} is truncated or damaged: its header promises {needed:,} bytes, but it has {len(content):,}. "
            "Copy it again."
        )
