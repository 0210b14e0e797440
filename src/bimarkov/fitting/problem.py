"""What a fit climbs on: the likelihood of some records, as a function of a model or of a plain vector."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from bimarkov.arrays import Floats, edges_of
from bimarkov.errors import InputError
from bimarkov.fitting.em import em_step
from bimarkov.models.base import Model
from bimarkov.models.encoding import Arrays, Encoding, Expectation


class Point(NamedTuple):
    """A model, and what the data say about it."""

    model: Model
    expectation: Expectation

    @property
    def log_likelihood(self) -> float:
        return self.expectation.log_likelihood


class Summit(NamedTuple):
    """A model from which no step will be taken."""

    model: Model
    log_likelihood: float


class Problem:
    """The models shaped like `start`, with the parameters named in `held` kept at its values."""

    is_newton = False

    def __init__(self, encoding: Encoding[Any], start: Model, held: Collection[str] = ()) -> None:
        self.encoding, self.start, self.observations = encoding, start, encoding.observations
        self.domains = {name: domain for name, domain in encoding.domains(start).items() if name not in held}
        edges = edges_of([start.free[name].size for name in self.domains]).tolist()
        self._parts = {name: slice(*ends) for name, ends in zip(self.domains, pairwise(edges), strict=True)}

    def evaluate(self, model: Model) -> Point:
        return Point(model, self.encoding.expect(model))

    def first(self) -> Point:
        return self.evaluate(self.start)

    def sure_step(self, point: Point) -> Point:
        return self.evaluate(em_step(self, point))

    def last_step(self, point: Point) -> Summit:
        """The same, without the backward pass that only a further step would need."""
        model = em_step(self, point)
        return Summit(model, self.encoding.log_likelihood(model))

    def flaw(self, point: Point) -> str | None:
        return self.encoding.flaw(point.model)

    def is_doubtful(self, point: Point) -> bool:
        return self.encoding.is_doubtful(point.model)

    def coordinates(self, point: Point) -> Self:
        """The domains' own coordinates serve everywhere."""
        return self

    def attempt(self, vector: Floats) -> Point | None:
        model = self.model(vector)
        if not all(np.abs(values).max() < 1e200 for values in model.free.values()):
            return None
        try:
            return self.evaluate(model)
        except InputError:
            return None

    def _split(self, vector: Floats) -> Arrays:
        return {name: vector[part].reshape(self.start.free[name].shape) for name, part in self._parts.items()}

    def vector(self, point: Point) -> Floats:
        """The point's coordinates. Any real vector stands for a model."""
        model = point.model
        return np.concatenate([domain.coordinates(model.free[name]).ravel() for name, domain in self.domains.items()])

    def model(self, vector: Floats) -> Model:
        """The model at these coordinates."""
        values = {name: self.domains[name].values(part) for name, part in self._split(vector).items()}
        return self.start.with_free(self.start.free | values)

    def pull_back(self, vector: Floats, point: Point) -> Floats:
        gradient = point.expectation.gradient
        parts = self._split(vector).items()
        return np.concatenate([self.domains[name].pull_back(part, gradient[name]).ravel() for name, part in parts])

    def step_sizes(self, point: Point) -> Floats:
        weights = np.concatenate([point.expectation.evidence[name].weight.ravel() for name in self.domains])
        return np.divide(0.25, weights, out=np.zeros(len(weights)), where=weights > 0)
