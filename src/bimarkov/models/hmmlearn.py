"""Conversion to and from hmmlearn's models."""

from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.models.channels import Categorical, Channel, Gaussian, Poisson
from bimarkov.models.discrete_chain import DiscreteChain


def chain_and_channel(model: Any) -> tuple[DiscreteChain, Channel]:
    """The parts of an hmmlearn model. Tied and spherical covariances become full and diagonal ones."""
    kinds = {each.__name__ for each in type(model).__mro__}
    try:
        if kinds & {"GaussianHMM", "VariationalGaussianHMM"}:
            channel: Channel = _gaussian(model)
        elif kinds & {"CategoricalHMM", "VariationalCategoricalHMM"}:
            channel = Categorical(model.emissionprob_)
        elif "PoissonHMM" in kinds and np.size(model.lambdas_) == model.n_components:
            channel = Poisson(np.ravel(model.lambdas_))
        else:
            raise InputError(
                f"This {type(model).__name__} has no counterpart. Give a GaussianHMM, a CategoricalHMM or a "
                "PoissonHMM with one feature, or write a Channel of your own."
            )
        return DiscreteChain(model.transmat_, initial=model.startprob_), channel
    except AttributeError as error:
        raise InputError(f"The hmmlearn model has no {error.name}. Fit it, or set its parameters, first.") from None


def _gaussian(model: Any) -> Gaussian:
    # The public `covars_` needs `n_features`, which a model that was set by hand and never used does not have.
    means, stored = np.asarray(model.means_), np.asarray(model._covars_)
    count, size = means.shape
    if model.covariance_type in ("full", "tied"):
        variances = np.broadcast_to(stored, (count, size, size))
    else:
        variances = np.broadcast_to(stored.reshape(count, -1), means.shape)
    return Gaussian(means, variances) if size > 1 else Gaussian(means.ravel(), variances.ravel())


def estimator(initial: Floats, P: Floats, channel: Channel, options: dict[str, Any]) -> Any:
    """An hmmlearn model that is ready to use. Fitting it goes on from these parameters."""
    from hmmlearn import hmm

    options = {"n_components": len(P), "init_params": ""} | options
    if isinstance(channel, Gaussian):
        full = channel.variances.ndim == 3
        model = hmm.GaussianHMM(covariance_type="full" if full else "diag", **options)
        model.means_ = channel.means.reshape(len(P), -1).copy()
        model.n_features = model.means_.shape[1]
        model.covars_ = channel.variances.copy() if full else channel.variances.reshape(len(P), -1).copy()
    elif isinstance(channel, Categorical):
        model = hmm.CategoricalHMM(n_features=len(channel.symbols), **options)
        model.emissionprob_ = channel.probabilities.copy()
    elif isinstance(channel, Poisson):
        model = hmm.PoissonHMM(**options)
        model.lambdas_, model.n_features = channel.rates[:, None].copy(), 1
    else:
        raise InputError(
            f"hmmlearn has no {type(channel).__name__} channel. Convert a Gaussian, Poisson or categorical one."
        )
    model.startprob_, model.transmat_ = initial.copy(), P.copy()
    return model
