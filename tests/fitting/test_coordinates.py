import numpy as np

from bimarkov.applications.ion_channels import Mechanism
from bimarkov.fitting.constrained.parametric import Named, Parametric
from bimarkov.fitting.constrained.problem import ConstrainedProblem

CHANNEL = """
open = ["O"]
shut = ["C1", "C2"]
rates = { a = 200, b = 1500, beta = 20000, alpha = 4000 }
transitions = { "C1 <-> C2" = ["a", "b"], "C2 <-> O" = ["beta", "alpha"] }
"""


def test_whitening_makes_the_curvature_about_the_identity():
    channel = Mechanism.parse(CHANNEL)
    parametric = Parametric(lambda **rates: channel.with_rates(rates).chain(), channel.rates)
    space = Named(parametric, [channel.chain().simulate(20_000, rng=0).impose_dead_time(5e-5)], [{}])
    problem = ConstrainedProblem(space, space.region, space.start)
    spot = problem.first()
    coordinates = problem.coordinates(spot)
    gradient = coordinates.pull_back(coordinates.vector(spot), spot)
    falls = [gradient - coordinates.pull_back(move, coordinates.attempt(move)) for move in 0.01 * np.eye(4)]
    np.testing.assert_allclose(np.array(falls) / 0.01, np.eye(4), atol=0.25)
