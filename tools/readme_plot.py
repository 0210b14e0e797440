"""Draw the README's picture: the demo's plot, made smaller. Usage: python -m tools.readme_plot."""

from pathlib import Path

import bimarkov as bm
from examples.demo import EVENTS, TRUTH, plot

if __name__ == "__main__":
    arrivals, phases = TRUTH.simulate(EVENTS, rng=1, states=True)
    figure = plot(bm.fit(arrivals, "mmpp", phases=3).model, arrivals, phases)
    figure.set_size_inches(11, 4.2)
    figure.savefig(Path(__file__).parents[1] / "docs/images/traffic.png", dpi=90)
