"""Packet captures: pcap and pcapng.

dpkt supplies the headers. Its own readers round the stamps to floats, drop the length on the wire, give every
interface the first one's clock, and pass over a truncated end, so the records are walked here.
"""

import struct
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from bimarkov.arrays import Integers
from bimarkov.errors import InputError
from bimarkov.io.extras import import_extra
from bimarkov.io.logs import Log
from bimarkov.io.typed_table import Typed

PCAPNG = b"\x0a\x0d\x0d\x0a"
MAGICS = (0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34)  # microseconds, nanoseconds, and Kuznetzov's longer records
SIGNATURES = (PCAPNG, *(struct.pack(form, magic) for magic in MAGICS for form in ("<I", ">I")))
BILLION = 10**9


@dataclass(frozen=True)
class Capture(Log):
    """Each packet's stamp in nanoseconds since 1970 and its length on the wire, in the file's order."""

    kind = "times"
    name: str
    stamps: Integers
    sizes: Integers
    notes: Sequence[str] = ()

    def columns(self) -> list[Typed]:
        return [Typed("time", self.stamps.view("M8[ns]"), True), Typed("bytes", self.sizes)]


def read_capture(content: bytes, name: str) -> Capture:
    """Room is made only for the packets that are found, whatever a header promises."""
    dpkt = import_extra("dpkt", "pcap", name)
    packets = _blocks(content, name, dpkt.pcapng) if content.startswith(PCAPNG) else _records(content, name, dpkt.pcap)
    numbers = array("q", chain.from_iterable(packets))
    if not numbers:
        raise InputError(f"{name} is a capture with no packets. Capture for longer, or with a wider filter.")
    stamps, sizes = np.frombuffer(numbers, np.int64).reshape(-1, 2).T
    return Capture(name, stamps.copy(), sizes.copy())


def _broken(name: str, at: int) -> InputError:
    return InputError(
        f"{name} is truncated or damaged: the record at byte {at:,} is not whole. Copy the file again, or keep the "
        f"part before it with: head -c {at}"
    )


def _records(content: bytes, name: str, pcap: Any) -> Iterator[tuple[int, int]]:
    """Each packet's stamp and size in a pcap file."""
    if len(content) < (at := pcap.FileHdr.__hdr_len__):
        raise InputError(f"{name} is truncated: it ends inside its header. Copy it again.")
    magic = pcap.FileHdr(content[:at]).magic
    header = struct.Struct(pcap.MAGIC_TO_PKT_HDR[magic].__hdr_fmt__)
    tick = 1 if magic in (pcap.TCPDUMP_MAGIC_NANO, pcap.PMUDPCT_MAGIC_NANO) else 1000
    while at < len(content):
        if at + header.size > len(content):
            raise _broken(name, at)
        seconds, fraction, kept, size = header.unpack_from(content, at)[:4]
        # A file that was padded with zeros would otherwise end in empty packets from 1970.
        if at + header.size + kept > len(content) or fraction * tick > BILLION or not size:
            raise _broken(name, at)
        yield seconds * BILLION + fraction * tick, size
        at += header.size + kept


def _blocks(content: bytes, name: str, ng: Any) -> Iterator[tuple[int, int]]:
    """The same in a pcapng file."""
    at, order = 0, "<"
    clocks: list[tuple[int, int]] = []
    while at < len(content):
        if at + 12 > len(content):
            raise _broken(name, at)
        if content.startswith(PCAPNG, at):  # each section has its own byte order and interfaces
            order, clocks = "<" if content[at + 8] == 0x4D else ">", []
            if struct.unpack_from(order + "I", content, at + 8)[0] != ng.BYTE_ORDER_MAGIC:
                raise InputError(f"{name} has no pcapng section at byte {at:,}. Copy it again, in binary mode.")
        sort, length = struct.unpack_from(order + "II", content, at)
        if length < 12 or content[at + length - 4 : at + length] != content[at + 4 : at + 8]:
            raise _broken(name, at)
        if sort == ng.PCAPNG_BT_IDB:
            clocks.append(_clock(content[at : at + length], order, ng))
        elif sort in (ng.PCAPNG_BT_EPB, ng.PCAPNG_BT_PB):
            form = order + ("5I" if sort == ng.PCAPNG_BT_EPB else "H2x4I")
            if length < 32 or (fields := struct.unpack_from(form, content, at + 8))[0] >= len(clocks):
                raise _broken(name, at)
            interface, high, low, _, size = fields
            per_second, offset = clocks[interface]
            yield (high << 32 | low) * BILLION // per_second + offset * BILLION, size
        elif sort == ng.PCAPNG_BT_SPB:
            raise InputError(f"{name} has a packet without a time stamp at byte {at:,}. Capture with stamps.")
        at += length


def _clock(block: bytes, order: str, ng: Any) -> tuple[int, int]:
    """An interface's ticks in a second, and the seconds to add to its stamps."""
    interface = (ng.InterfaceDescriptionBlockLE if order == "<" else ng.InterfaceDescriptionBlock)(block)
    options = {option.code: option.data for option in interface.opts}
    is_binary, power = divmod(options.get(ng.PCAPNG_OPT_IF_TSRESOL, b"\x06")[0], 128)
    (offset,) = struct.unpack(order + "q", options.get(ng.PCAPNG_OPT_IF_TSOFFSET, bytes(8)))
    return (2 if is_binary else 10) ** power, offset
