"""The likelihood as a function of named parameters, and fitting under constraints on them."""
