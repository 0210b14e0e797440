"""Spectrum sensing (11.2). Power is in dB, and time is in slots, of which each has one reading."""

from bimarkov.applications.spectrum.detectors import Curve, compare_detectors
from bimarkov.applications.spectrum.fitting import fit_bins, fit_sensor
from bimarkov.applications.spectrum.power import read_power
from bimarkov.applications.spectrum.sensor import Chances, Sensor
from bimarkov.io.scans import Scan

__all__ = ["Chances", "Curve", "Scan", "Sensor", "compare_detectors", "fit_bins", "fit_sensor", "read_power"]
