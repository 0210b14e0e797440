"""The output of ping, as Linux, BusyBox, macOS, BSD and English Windows print it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bimarkov.arrays import Floats, edges_of
from bimarkov.errors import InputError
from bimarkov.io.logs import Log
from bimarkov.io.typed_table import Typed
from bimarkov.words import counted, listed

SIGNATURE = re.compile(
    rb"^\W*(?:PING6?[ (].*bytes|Pinging .* bytes|Reply from .*bytes=)|bytes from .*seq=\d|no answer yet for icmp_seq",
    re.MULTILINE,
)
HEADER = re.compile(r"(?:PING6\(.*--> |PING6? |Pinging )([^\s(]+)")
SEQUENCE = re.compile(r"\b(?:icmp_seq|icmp_req|seq)[= ](\d{1,9})")
DELAY = re.compile(r"([=<]) ?(\d{1,9}(?:[.,]\d+)?) ?ms\b")
STAMP = re.compile(r"\[(\d{1,12}\.\d+)\]")
TOTAL = re.compile(r"(\d{1,18}) packets transmitted(?:.*time (\d{1,18}) ?ms)?")
UNNUMBERED = re.compile(r"Reply from|Request timed out|General failure|transmit failed|Destination \w+ unreachable")
WRAP, LATEST = 2**16, 2**12  # a number that is more than LATEST behind the newest is ahead of it, after an outage
SPARE, PER_LINE = 100_000, 100  # the most probes that a file may imply without showing them


@dataclass(frozen=True)
class Pings(Log):
    """The probes in the order of sending.

    Attributes:
        delays: The round-trip time of each in ms, or NaN if no reply came.
        times: When each was sent, in seconds from the first, if the lines have stamps.
        interval: The seconds between probes, if the summary gives them.
        late: How many replies came after ping had given up on them, or after that to a later probe.
        duplicates: How many replies were to a probe that already had one.
    """

    kind = "series"
    name: str
    delays: Floats
    times: Floats | None
    interval: float | None
    late: int
    duplicates: int
    notes: Sequence[str]

    def columns(self) -> list[Typed]:
        times = [] if self.times is None else [Typed("time", self.times)]
        return [*times, Typed("rtt_ms", self.delays), Typed("lost", np.isnan(self.delays))]


@dataclass
class _Run:
    """What one run of ping printed. Probes are numbered from 0."""

    first: int | None = None  # the sequence number of probe 0
    count: int = 0
    interval: float | None = None
    delays: dict[int, float] = field(default_factory=dict)
    sent: dict[int, float] = field(default_factory=dict)

    def probe(self, sequence: int) -> int:
        if self.first is None or sequence == self.count == 0:
            self.first = sequence
        return self.count + (sequence - self.first - self.count + LATEST) % WRAP - LATEST


def read_pings(text: str, name: str) -> Pings:
    """A probe is lost if no line answers it. A late reply counts with its delay, and a duplicate does not count."""
    lines = text.replace("\u00a0", " ").split("\n")  # as pasted from a web page
    if "statistics" not in text[-300:] and not text.endswith(("\n", "ms", ")", ".")) and "TTL=" not in lines[-1]:
        lines.pop()  # ping was stopped in the middle of it
    runs, hosts, tally = [_Run()], set(), Counter[str]()
    for number, line in enumerate(lines, 1):
        if header := HEADER.search(line):
            hosts.add(header[1])
            runs.append(_Run(0 if re.search(r"\): \d|PING6\(", line) else 1))
        elif total := TOTAL.search(line):
            sent = int(total[1])
            runs[-1].count = max(runs[-1].count, sent if runs[-1] is not runs[0] else 0)  # the top may be cut off
            runs[-1].interval = int(total[2]) / 1000 / (sent - 1) if total[2] and sent > 1 else None
            runs.append(_Run())
        elif (sequence := SEQUENCE.search(line)) or UNNUMBERED.search(line):
            probe = runs[-1].probe(int(sequence[1])) if sequence else runs[-1].count
            _take(runs[-1], probe, line, tally, f"{name}, line {number}")
    if len(hosts) > 1:
        raise InputError(f"{name} has pings of {listed(sorted(map(repr, hosts)), 'and')}. Give each host a file.")
    runs = [run for run in runs if run.count]
    if (count := sum(run.count for run in runs)) > SPARE + PER_LINE * len(lines):
        raise InputError(f"{name} implies {count:,} probes in {counted(len(lines), 'line')}. Check it, or use ping -O.")
    if not any(run.delays for run in runs):
        raise InputError(f"{name} shows no reply. Give the output of a ping that had some, without -q or -f.")
    return _joined(runs, name, tally)


def _take(run: _Run, probe: int, line: str, tally: Counter[str], place: str) -> None:
    delay, stamp = DELAY.search(line), STAMP.match(line)
    if "bytes from" in line and "ttl=" in line and not delay:
        raise InputError(f"{place}: the reply has no time. Ping with 16 bytes or more.")
    if delay and probe in run.delays and "DUP" not in line and probe < run.count - 1:
        raise InputError(f"{place}: the sequence starts again. Keep each run's PING line, or give each a file.")
    if delay and probe in run.delays:
        tally["duplicate"] += 1
    elif delay and probe >= 0:
        tally["late"] += probe < run.count
        run.delays[probe] = float(delay[2].replace(",", ".")) / (2 if delay[1] == "<" else 1)
        if stamp:
            run.sent[probe] = float(stamp[1]) - run.delays[probe] / 1000
    run.count = max(run.count, probe + 1)


def _joined(runs: list[_Run], name: str, tally: Counter[str]) -> Pings:
    firsts = edges_of([run.count for run in runs])
    delays, sent = np.full((2, firsts[-1]), np.nan)
    for first, run in zip(firsts, runs, strict=False):
        delays[[first + probe for probe in run.delays]] = list(run.delays.values())
        sent[[first + probe for probe in run.sent]] = list(run.sent.values())
    notes = [f"{count:,} {what}" for what, count in {"lost": np.isnan(delays).sum(), **tally}.items() if count]
    notes += [f"{len(runs):,} runs joined"] * (len(runs) > 1)
    return Pings(name, delays, _send_times(sent), runs[0].interval, tally["late"], tally["duplicate"], notes)


def _send_times(sent: Floats) -> Floats | None:
    """Lost probes lie evenly between their neighbours, or at the usual pace beyond the ends."""
    known, probes = np.flatnonzero(~np.isnan(sent)), np.arange(len(sent))
    if len(known) < 2:
        return None
    since = sent[known] - sent[known[0]]
    pace = np.median(np.diff(since) / np.diff(known))
    times = np.interp(probes, known, since) + pace * (probes - probes.clip(known[0], known[-1]))
    return np.maximum.accumulate(times - times[0])  # a long delay is printed with few digits
