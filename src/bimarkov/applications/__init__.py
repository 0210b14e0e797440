"""Thin layers that speak the language of one field each."""
