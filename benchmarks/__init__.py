"""Timings beside the peers, in the same run. `python -m benchmarks --help` lists them."""

from tools.kernel_cache import key_cache_on_engine

key_cache_on_engine()
