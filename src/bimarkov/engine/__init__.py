"""Numba kernels: arrays in, arrays out, and no knowledge of models."""
