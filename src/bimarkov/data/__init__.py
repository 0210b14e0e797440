"""What was observed: arrivals, dwells, counts per interval and sampled series."""

from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import Record, as_records
from bimarkov.data.series import Series
from bimarkov.data.ticks import clock

__all__ = ["Arrivals", "Counts", "Dwells", "Record", "Series", "as_records", "clock"]
