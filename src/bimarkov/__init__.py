"""Bivariate Markov processes: fit, filter, predict and simulate."""

from bimarkov.data import Arrivals, Counts, Dwells
from bimarkov.errors import ConvergenceWarning, FitError, ImpossibleDataError, InputError
from bimarkov.fitting.fit import fit
from bimarkov.fitting.result import Fit
from bimarkov.io import read
from bimarkov.models.arrivals import BMAP, MAP, MMPP
from bimarkov.models.base import Model
from bimarkov.models.continuous_chain import MMMP, ContinuousChain
from bimarkov.models.encoding import Statistics
from bimarkov.models.phase_type import PhaseType

__all__ = [
    "BMAP",
    "MAP",
    "MMMP",
    "MMPP",
    "Arrivals",
    "ContinuousChain",
    "ConvergenceWarning",
    "Counts",
    "Dwells",
    "Fit",
    "FitError",
    "ImpossibleDataError",
    "InputError",
    "Model",
    "PhaseType",
    "Statistics",
    "fit",
    "read",
]
