"""Packet captures, the output of ping, and rtl_power logs."""

import io
import struct

import dpkt
import numpy as np
import pytest

import bimarkov as bm
from bimarkov.io import read_table
from bimarkov.io.captures import read_capture
from bimarkov.io.pings import read_pings
from bimarkov.io.scans import read_scan

NAN = np.nan
EPOCH = 1_700_000_000


def pcap(order, magic, packets):
    header = struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, 4, 1)
    return header + b"".join(struct.pack(order + "4I", EPOCH, tick, 4, size) + b"data" for tick, size in packets)


def block(order, sort, body):
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", sort) + length + body + length


def section(order, resolutions, packets):
    blocks = [block(order, 0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))]
    blocks += [block(order, 1, struct.pack(order + "HHIHHB3xI", 1, 0, 4, 9, 1, each, 0)) for each in resolutions]
    for interface, ticks, size in packets:
        blocks.append(block(order, 6, struct.pack(order + "5I", interface, *divmod(ticks, 2**32), 4, size) + b"data"))
    return b"".join(blocks)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("magic", "tick"), [(0xA1B2C3D4, 1e-6), (0xA1B23C4D, 1e-9)])
def test_pcap_keeps_every_digit_and_the_length_on_the_wire(tmp_path, order, magic, tick):
    (path := tmp_path / "capture").write_bytes(pcap(order, magic, [(1, 60), (2, 1514), (3, 576), (4, 60)]))
    arrivals = bm.read(path, size="bytes")
    assert arrivals.gaps == pytest.approx([tick] * 3, rel=1e-12)
    assert arrivals.sizes.tolist() == [1514, 576, 60]
    assert isinstance(bm.read(path), bm.Arrivals)


def test_pcapng_has_a_clock_for_each_interface_and_an_order_for_each_section():
    content = section("<", [6, 9], [(0, 5, 60), (1, 7001, 70)]) + section(">", [0x80 + 1], [(0, 3, 80)])
    capture = read_capture(content, "x")
    assert capture.stamps.tolist() == [5000, 7001, 1_500_000_000]
    assert capture.sizes.tolist() == [60, 70, 80]


def test_pcapng_as_dpkt_writes_it():
    writer = dpkt.pcapng.Writer(file := io.BytesIO())
    writer.writepkts([(1.5, bytes(61)), (2.25, bytes(100))])
    capture = read_capture(file.getvalue(), "x")
    assert (capture.stamps.tolist(), capture.sizes.tolist()) == ([1_500_000_000, 2_250_000_000], [61, 100])


@pytest.mark.parametrize(
    "content",
    [pcap("<", 0xA1B2C3D4, [(1, 60), (2, 60)]), section("<", [6], [(0, 1, 60), (0, 2, 60)])],
    ids=["pcap", "pcapng"],
)
def test_cut_and_damaged_captures_get_a_message(tmp_path, content):
    path = tmp_path / "x.pcap"
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(bm.InputError, match=r"x\.pcap"):
            bm.read(path)
    path.write_bytes(content + b"\xff" * 40)  # a record that promises 4 GiB
    with pytest.raises(bm.InputError, match=f"at byte {len(content)} is not whole"):
        bm.read(path)


def test_a_real_capture_is_read_despite_its_backward_stamp(shared_data):
    path = shared_data / "events" / "mptcp-v0.pcap"
    reading = read_table(path, size="bytes")
    with path.open("rb") as file:
        stamps, sizes = np.array([(stamp, len(packet)) for stamp, packet in dpkt.pcap.Reader(file)]).T
    assert (len(stamps), np.count_nonzero(np.diff(stamps) < 0)) == (264, 1)
    assert reading.data.gaps == pytest.approx(np.diff(np.sort(stamps)), abs=5e-7)
    assert reading.data.sizes.sum() == sizes[1:].sum()
    assert "out of order" in reading.description


LINUX = """PING example.org (192.0.2.1) 56(84) bytes of data.
[1700000001.000000] no answer yet for icmp_seq=1
[1700000001.010000] 64 bytes from 192.0.2.1: icmp_seq=2 ttl=57 time=10.0 ms
[1700000001.020000] 64 bytes from 192.0.2.1: icmp_seq=2 ttl=57 time=20.0 ms (DUP!)
[1700000003.000000] no answer yet for icmp_seq=3
[1700000003.012500] 64 bytes from 192.0.2.1: icmp_seq=4 ttl=57 time=12,5 ms
[1700000003.500000] 64 bytes from 192.0.2.1: icmp_seq=3 ttl=57 time=1500 ms
[1700000004.100000] From 192.0.2.9 icmp_seq=5 Destination Host Unreachable

--- example.org ping statistics ---
6 packets transmitted, 3 received, +1 duplicates, 50% packet loss, time 5000ms
rtt min/avg/max/mdev = 10.0/385.6/1500.0/643.4 ms
"""
OTHERS = {
    "macOS": "PING a (192.0.2.1): 56 data bytes\nRequest timeout for icmp_seq 0\n"
    "64 bytes from 192.0.2.1: icmp_seq=1 ttl=5 time=0.500 ms\nRequest timeout for icmp_seq 2\n",
    "BusyBox": "PING a (192.0.2.1): 56 data bytes\n64 bytes from 192.0.2.1: seq=1 ttl=5 time=0.500 ms\n"
    "3 packets transmitted, 1 packets received, 66% packet loss\nround-trip min/avg/max = 0.5/0.5/0.5 ms\n",
    "Windows": "\nPinging a [192.0.2.1] with 32 bytes of data:\nRequest timed out.\n"
    "Reply from 192.0.2.1: bytes=32 time<1ms TTL=5\nReply from 192.0.2.9: Destination host unreachable.\n\n"
    "Ping statistics for 192.0.2.1:\n    Packets: Sent = 3, Received = 2, Lost = 1 (33% loss),\n"
    "    Minimum = 0ms, Maximum = 0ms, Average = 0ms\n",
}


def test_lost_late_and_duplicate_replies():
    pings = read_pings(LINUX, "x")
    np.testing.assert_array_equal(pings.delays, [NAN, 10, 1500, 12.5, NAN, NAN])
    assert pings.times == pytest.approx(np.arange(6), abs=1e-6)
    assert (pings.late, pings.duplicates, pings.interval) == (1, 1, 1.0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("system", OTHERS)
def test_other_pings(tmp_path, system, encoding):
    (path := tmp_path / "log").write_text(OTHERS[system], encoding, newline="\r\n")
    np.testing.assert_array_equal(bm.read(path, "series", "rtt_ms"), [NAN, 0.5, NAN])
    assert bm.read(path, "series", "lost").tolist() == [1, 0, 1]


def replies(*numbers):
    return "".join(f"64 bytes from a: icmp_seq={number} ttl=1 time=1 ms\n" for number in numbers)


def test_sequence_numbers_wrap_and_runs_join():
    assert np.isnan(read_pings(replies(65534, 65535, 1, 2), "x").delays).tolist() == [0, 0, 1, 0, 0]
    assert len(read_pings(LINUX + LINUX, "x").delays) == 12
    assert len(read_pings(replies(1, 2) + "64 bytes from a: icmp_seq=3 ttl=1 ti", "x").delays) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINUX.replace("6 packets", "6000000000 packets"), "implies 6,000,000,000 probes"),
        (LINUX + OTHERS["macOS"], "Give each host a file"),
        (replies(1, 2, 3, 1), "line 4: the sequence starts again"),
        ("8 bytes from a: icmp_seq=1 ttl=1\n", "no time"),
        (LINUX.partition("\n")[0] + "\n5 packets transmitted, 5 received\n", "shows no reply"),
    ],
)
def test_pings_that_cannot_be_used(text, message):
    with pytest.raises(bm.InputError, match=message):
        read_pings(text, "x")


SCAN = """2024-05-01, 09:00:00, 1000, 1200, 100.00, 8, -1.00, -2.00, -2.00
2024-05-01, 09:00:00, 1200, 1400, 100.00, 8, -3.00, -inf, -inf
2024-05-01, 09:00:01, 1000, 1200, 100.00, 8, -1.#J, -6.00, -6.00
2024-05-01, 09:00:01, 1200, 1400, 100.00, 8, -7.00, -8.00, -8.00
2024-05-01, 09:00:02, 1000, 1200, 100.00, 8, -9.00, -9.00, -9.00
2024-05-01, 09:00:02, 1200, 1400, 100.00, 8, -7."""


def test_hops_join_into_sweeps(tmp_path):
    scan = read_scan(SCAN, "x")
    assert scan.frequencies.tolist() == [1000, 1100, 1200, 1300]
    np.testing.assert_array_equal(scan.power, [[-1, -2, -3, NAN], [NAN, -6, -7, -8], [-9, -9, NAN, NAN]])
    (path := tmp_path / "scan.csv").write_text(SCAN)
    assert bm.read(path, column="1100 Hz").tolist() == scan.at(1120).tolist() == [-2, -6, -9]
    with pytest.raises(bm.InputError, match="line 6"):
        read_scan(SCAN + "\n", "x")
    with pytest.raises(bm.InputError, match="Give one in Hz"):
        scan.at(1.1)


def test_a_real_scan(shared_data):
    path = shared_data / "series" / "nhkfm3.csv"
    scan = read_scan(path.read_text(), "x")
    np.testing.assert_array_equal(scan.power, np.loadtxt(path, delimiter=",", usecols=range(6, 134)))
    assert scan.frequencies[64] == 88.1e6
