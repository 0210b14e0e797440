"""Estimators other than maximum likelihood (6.2, 6.5)."""
