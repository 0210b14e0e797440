"""Networks: synthetic traffic beside the Bellcore trace, and probes of a link that carries that trace.

python examples/networks.py DATA_FOLDER [PICTURE_FOLDER]
"""

import sys
from pathlib import Path

import numpy as np

from bimarkov.applications.networks import Probes, compare_traffic, fit_delay, fit_loss, fit_traffic, read_packets
from bimarkov.report import networks
from bimarkov.report.figures import save_charts

LOAD, BUFFER, BASE_DELAY, PROBE_GAP = 0.6, 50, 10.0, 0.1  # a share, packets, ms and seconds


def probed(gaps: np.ndarray) -> Probes:
    """Probes at Poisson times, too small to add load, of a link that drops what its buffer cannot hold."""
    service, backlog, backlogs = LOAD * gaps.mean(), 0.0, []
    for gap in gaps.tolist():
        backlog = max(backlog - gap, 0.0)
        backlog += service * (backlog <= (BUFFER - 1) * service)
        backlogs.append(backlog)
    arrivals = np.cumsum(gaps)
    times = np.sort(np.random.default_rng(0).uniform(arrivals[0], arrivals[-1], int(arrivals[-1] / PROBE_GAP)))
    last = np.searchsorted(arrivals, times) - 1
    waits = np.maximum(np.array(backlogs)[last] - (times - arrivals[last]), 0)
    return Probes(np.where(waits > (BUFFER - 1) * service, np.nan, BASE_DELAY + 1000 * waits), times)


def show_path(gaps: np.ndarray, pictures: str) -> None:
    probes = probed(gaps)
    loss, delay = fit_loss(probes, range(1, 5)), fit_delay(probes, range(1, 5))
    print(probes, networks.describe_loss(loss, fit_loss(probes, 2)), sep="\n", end="\n\n")
    print(networks.describe_delay(delay, probes, np.array([0.1, 1, 10])), end="\n\n", flush=True)
    save_charts(networks.probe_charts(probes, loss, delay), Path(pictures, "networks-probes.png"))


def main(data: str, pictures: str = ".") -> None:
    packets = read_packets(Path(data, "events", "bellcore-gaps.txt.gz"))
    show_path(packets.gaps, pictures)
    model = fit_traffic(packets)
    profiles = compare_traffic(packets, model)
    print(f"MMPP with {len(model.links)} phases", networks.describe_traffic(profiles), sep="\n")
    save_charts(networks.traffic_charts(profiles), Path(pictures, "networks-traffic.png"))


if __name__ == "__main__":
    main(*sys.argv[1:])
