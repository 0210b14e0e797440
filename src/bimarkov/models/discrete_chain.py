"""The discrete-time chain whose level is observed (chapter 8)."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import Record
from bimarkov.data.series import Series
from bimarkov.engine.stationary import stationary_pullback
from bimarkov.models import checks, levels
from bimarkov.models.channels import Categorical
from bimarkov.models.continuous_chain import ContinuousChain
from bimarkov.models.discrete_phase_type import DiscretePhaseType
from bimarkov.models.domains import PROBABILITIES, Domain, Evidence
from bimarkov.models.encoding import Arrays, Encoding, Findings, Start, wrong_data
from bimarkov.models.level_encodings import GappyEncoding, RunEncoding, StepEncoding, has_gaps
from bimarkov.models.matrices import hollow, reordered
from bimarkov.models.series_encoding import SeriesEncoding
from bimarkov.models.stepped import SteppedModel


class DiscreteChain(SteppedModel):
    """A discrete-time bivariate chain with transition matrix H, in which level a has `phases[a]` phases.

    With no `phases` it is a plain Markov chain. Its data are a series of labels, or `Dwells` in whole steps.

    >>> chain = DiscreteChain([[0.5, 0.5, 0], [0, 0.5, 0.5], [1, 0, 0]], phases=[2, 1], labels=["idle", "busy"])
    >>> chain.dwell("idle").mean()
    4.0
    """

    family = "discrete"

    def __init__(self, H: Any, phases: Any = None, initial: Any = None, labels: Any = None) -> None:
        H = checks.probabilities(checks.square(H, "H"), "H")
        sizes = checks.block_sizes(phases, len(H))
        self._set({"H": H} | checks.start(initial, H), phases=sizes, labels=levels.checked_labels(labels, len(sizes)))

    @classmethod
    def aggregate(cls, P: Any, labels: Any, initial: Any = None) -> Self:
        """The chain seen when state i of the chain P shows only `labels[i]`. The levels follow their labels' order."""
        P = checks.probabilities(checks.square(P, "P"), "P")
        return cls(*levels.aggregated(P, labels, checks.start(initial, P).get("initial")))

    @property
    def H(self) -> Floats:
        """The transition matrix of the states."""
        return self.free["H"]

    @property
    def P(self) -> Floats:
        return self.H

    @property
    def links(self) -> Floats:
        return self.H

    @cached_property
    def channel(self) -> Categorical:  # type: ignore[override]
        """The channel that shows each level's label."""
        return Categorical(np.eye(len(self.phases)), self.labels)

    @cached_property
    def moves(self) -> Floats:
        """H in two parts: the steps that stay in a level, and those that leave it."""
        within = levels.same_level(self.phases)
        return np.array([self.H * within, self.H * ~within])

    @cached_property
    def uniformised(self) -> ContinuousChain:
        """The chain that takes these steps at the events of a unit Poisson process. It enters levels as this does."""
        return ContinuousChain.unchecked({"G": hollow(self.H)}, **self.structure)

    @property
    def entry(self) -> Floats:
        """The long-run law of the state just after a change of level."""
        return self.uniformised.entry

    @property
    def sampled(self) -> Floats:
        """The transition matrix of the state from just after one change of level to just after the next (8.6)."""
        return self.uniformised.sampled

    def dwell(self, level: Any) -> DiscretePhaseType:
        """The long-run law of the number of steps in a stay in a level (8.7)."""
        inside = levels.level_of_states(self.phases) == levels.level_index(self.labels, level)
        entry = self.uniformised.dwell(level).alpha
        return DiscretePhaseType.from_steps(entry, self.H[np.ix_(inside, inside)], self.moves[1][inside].sum(axis=1))

    def level_is_markov(self) -> bool:
        """Whether the level is Markov by itself, whatever the initial law (8.1)."""
        return levels.level_is_markov(self.H, self.phases)

    def phase_is_markov(self) -> bool:
        """Whether the phase is Markov by itself, whatever the initial law (8.1). The levels must be of one size."""
        return levels.phase_is_markov(self.H, self.phases)

    def arguments(self) -> dict[str, Any]:
        return {"H": self.H, "phases": list(self.phases), "initial": self.initial, "labels": list(self.labels)}

    def domains(self) -> dict[str, Domain]:
        return dict.fromkeys(self.free, PROBABILITIES)

    def ordered(self) -> Self:
        """The same process with the phases of each level in ascending order of their chance of leaving it."""
        order = np.lexsort((self.moves[1].sum(axis=1), levels.level_of_states(self.phases)))
        return self.with_free(reordered(self.free, order, {"H": (0, 1)}))

    def encode(self, records: Sequence[Any]) -> Encoding[Any]:
        if isinstance(records[0], Dwells):
            records[0].require_ideal("A discrete chain")
            return RunEncoding(self, records)
        if not isinstance(records[0], Series):
            raise wrong_data(self, records, "an array of levels, or Dwells in whole steps")
        return self.encode_series(records) if has_gaps(records) else StepEncoding(self, self._series(records))

    def encode_series(self, records: Sequence[Record]) -> SeriesEncoding:
        return GappyEncoding(self, self._series(records))

    def _on_rows(self, gradient: Floats) -> Arrays:
        """A gradient for the entries of H, as that for entries whose rows are rescaled to sum to 1."""
        return {"H": gradient - (self.H * gradient).sum(axis=1, keepdims=True)}

    def start_in_time(self) -> Start:
        law = self.stationary
        return Start(law, lambda g: self._on_rows(stationary_pullback(self.H, law, g)))

    def start_at_jump(self) -> Start:
        """The entry law as a start, for records that begin at a change of level."""
        law, pull_back = self.uniformised.start_at_jump()
        return Start(law, lambda g: self._on_rows(pull_back(g)["G"]))

    def chain_findings(self, pull: Floats, last_states: Floats) -> Findings:
        def statistics() -> dict[str, Any]:
            jumps = self.H * pull
            return {"jumps": jumps, "occupation": jumps.sum(axis=1) + last_states}

        return Findings({"H": Evidence.of_probabilities(self.H, pull)}, statistics)

    def decoded(self, states: Integers) -> Any:
        return np.concatenate([np.arange(size) for size in self.phases])[states]

    def _simulate(self, n: int, rng: np.random.Generator, states: bool) -> tuple[Any, Any]:
        path = self._simulate_states(n, rng)
        return np.array(self.labels)[levels.level_of_states(self.phases)][path], path
