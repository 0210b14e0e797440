"""Channels: the law of a sample, given the level or state of a hidden chain."""

from bimarkov.models.channels.autoregression import Autoregression
from bimarkov.models.channels.base import Channel
from bimarkov.models.channels.brownian import Brownian
from bimarkov.models.channels.discrete import Categorical, Poisson
from bimarkov.models.channels.gaussian import Gaussian

__all__ = ["Autoregression", "Brownian", "Categorical", "Channel", "Gaussian", "Poisson"]
