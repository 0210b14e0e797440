"""Filtering and learning from a stream, forward only and in constant memory."""

from bimarkov.online.em import OnlineEM
from bimarkov.online.filtering import CausalStatistics, StreamFilter
from bimarkov.online.gradients import LindgrenHolst, RydenRecursion, ScoreRecursion
from bimarkov.online.learner import History, Learner
from bimarkov.online.stream import Stream, Trace

__all__ = [
    "CausalStatistics",
    "History",
    "Learner",
    "LindgrenHolst",
    "OnlineEM",
    "RydenRecursion",
    "ScoreRecursion",
    "Stream",
    "StreamFilter",
    "Trace",
]
