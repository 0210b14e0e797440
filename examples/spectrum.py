"""Spectrum sensing: the monograph's claim on a simulated channel, and then on two real recordings.

python examples/spectrum.py DATA_FOLDER [PICTURE_FOLDER]
"""

import sys
from pathlib import Path

import numpy as np

from bimarkov.applications.spectrum import Scan, compare_detectors, fit_bins, fit_sensor, read_power
from bimarkov.report import spectrum
from bimarkov.report.figures import save_charts

HORIZONS, FALSE_ALARM = (1, 5), 0.05


def simulated(slots: int = 100_000) -> tuple[np.ndarray, np.ndarray]:
    """Idle for 10 to 20 slots and busy for 6 to 12, all equally likely: no chain that is fitted holds this law."""
    rng = np.random.default_rng(0)
    lengths = rng.integers([10, 6], [21, 13], (slots // 16, 2)).ravel()
    busy = np.repeat(np.arange(len(lengths)) % 2, lengths)[:slots]
    return rng.normal(-98 + 6 * busy, 3), busy


def show_detectors(meyer: np.ndarray, scan: Scan, pictures: str) -> None:
    cases = {"Simulated": simulated(), "meyer-heavy.txt": (meyer, None), "nhkfm3.csv": (scan, None)}
    charts = []
    for name, (power, busy) in cases.items():
        for horizon, curves in zip(HORIZONS, compare_detectors(power, HORIZONS, busy), strict=True):
            print(name, spectrum.describe_curves(curves, horizon), sep="\n", end="\n\n", flush=True)
            charts.append(spectrum.curve_chart(curves, f"{name}, {horizon} ahead"))
    save_charts(charts, Path(pictures, "spectrum-detectors.png"))


def show_sensing(meyer: np.ndarray, scan: Scan, pictures: str) -> None:
    sensor = fit_sensor(meyer)
    print(spectrum.describe_channel(sensor, meyer, spectrum.findings(sensor, meyer, 5, FALSE_ALARM), 5, FALSE_ALARM))
    bins = zip(scan.frequencies, fit_bins(scan), scan.power.T, strict=True)
    found = {hertz: spectrum.findings(each, power, 1, FALSE_ALARM) for hertz, each, power in bins}
    print(f"{sum(each['busy'] for each in found.values())} of the scan's {len(found)} bins are called busy.")
    charts = [*spectrum.channel_charts(sensor, meyer, 5), *spectrum.bin_charts(found)]
    save_charts(charts, Path(pictures, "spectrum-sensing.png"))


def main(data: str, pictures: str = ".") -> None:
    meyer, scan = (read_power(Path(data, "series", name)) for name in ("meyer-heavy.txt", "nhkfm3.csv"))
    show_detectors(meyer, scan, pictures)
    show_sensing(meyer, scan, pictures)


if __name__ == "__main__":
    main(*sys.argv[1:])
