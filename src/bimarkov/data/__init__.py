"""What was observed: arrivals, dwells, counts per interval and sampled series."""

from bimarkov.data.ticks import clock

__all__ = ["clock"]
