"""Bivariate Markov processes: fit, filter, predict and simulate."""

from bimarkov.analysis.canonical import CanonicalForm, canonical_form, minimal_order
from bimarkov.analysis.embedding import Embedding, embed
from bimarkov.analysis.equivalence import equivalent
from bimarkov.analysis.residuals import Residuals, residuals
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.series import Series
from bimarkov.errors import (
    ConstraintError,
    ConvergenceWarning,
    FitError,
    ImpossibleDataError,
    InputError,
    SetAsideWarning,
)
from bimarkov.fitting.constrained.parametric import Parametric
from bimarkov.fitting.fit import fit
from bimarkov.fitting.order.ratio_test import likelihood_ratio_test
from bimarkov.fitting.others.alternating import fit_alternating
from bimarkov.fitting.others.estimation import Estimation
from bimarkov.fitting.others.moments import match_moments
from bimarkov.fitting.others.split_time import fit_split_time, split_time_log_likelihood
from bimarkov.fitting.result import Fit
from bimarkov.fitting.transition_counts import GeneratorFit, fit_generator
from bimarkov.fitting.uncertainty.estimates import Estimate
from bimarkov.io import read
from bimarkov.io.checkpoints import resume
from bimarkov.io.model_files import load
from bimarkov.models.arrivals import BMAP, MAP, MMPP
from bimarkov.models.base import Model
from bimarkov.models.channels import Autoregression, Brownian, Categorical, Channel, Gaussian, Poisson
from bimarkov.models.channels.base import Forecast
from bimarkov.models.continuous_chain import MMMP, ContinuousChain
from bimarkov.models.diffusions.model import Diffusion
from bimarkov.models.diffusions.posterior import Posterior
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.discrete_phase_type import DiscretePhaseType
from bimarkov.models.encoding import Statistics
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.phase_type import PhaseType
from bimarkov.models.superposition import superpose
from bimarkov.online import CausalStatistics, LindgrenHolst, OnlineEM, RydenRecursion, ScoreRecursion, StreamFilter
from bimarkov.report.plots import (
    plot_autocorrelation,
    plot_decoded,
    plot_dispersion,
    plot_dwells,
    plot_residuals,
    plot_shares,
    plot_values,
)

__all__ = [
    "BMAP",
    "MAP",
    "MMMP",
    "MMPP",
    "Arrivals",
    "Autoregression",
    "Brownian",
    "CanonicalForm",
    "Categorical",
    "CausalStatistics",
    "Channel",
    "ConstraintError",
    "ContinuousChain",
    "ConvergenceWarning",
    "Counts",
    "Diffusion",
    "DiscreteChain",
    "DiscretePhaseType",
    "Dwells",
    "Embedding",
    "Estimate",
    "Estimation",
    "Fit",
    "FitError",
    "Forecast",
    "Gaussian",
    "GeneratorFit",
    "HiddenChain",
    "ImpossibleDataError",
    "InputError",
    "LindgrenHolst",
    "Model",
    "OnlineEM",
    "Parametric",
    "PhaseType",
    "Poisson",
    "Posterior",
    "Residuals",
    "RydenRecursion",
    "ScoreRecursion",
    "Series",
    "SetAsideWarning",
    "Statistics",
    "StreamFilter",
    "canonical_form",
    "embed",
    "equivalent",
    "fit",
    "fit_alternating",
    "fit_generator",
    "fit_split_time",
    "likelihood_ratio_test",
    "load",
    "match_moments",
    "minimal_order",
    "plot_autocorrelation",
    "plot_decoded",
    "plot_dispersion",
    "plot_dwells",
    "plot_residuals",
    "plot_shares",
    "plot_values",
    "read",
    "residuals",
    "resume",
    "split_time_log_likelihood",
    "superpose",
]
