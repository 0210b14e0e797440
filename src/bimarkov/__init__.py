"""Bivariate Markov processes: fit, filter, predict and simulate."""
