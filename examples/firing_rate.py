"""Estimate a neuron's firing rate from its spikes: `python examples/firing_rate.py cockroach-spikes.csv rate.png`.

The logarithm of the rate is an Ornstein-Uhlenbeck process, whose parameters are fitted by maximum likelihood. The
spikes, from a cockroach's antennal lobe, were recorded by A. Chaffiol and come with the R package STAR.
"""

import math
import sys

import numpy as np
from matplotlib import pyplot

import bimarkov as bm


def main(path: str, picture: str) -> None:
    spikes = bm.read(path, kind="times", group="train")[1]
    rate = len(spikes) / spikes.duration
    guess = bm.Diffusion(
        lambda s, pull, level: pull * (level - s),
        lambda _, spread: spread,
        rate=np.exp,
        dt=0.005,
        parameters={"pull": 1.0, "level": math.log(rate), "spread": 1.0},
    )
    fit = guess.fit(spikes)
    print(fit.summary())
    print(f"A constant rate has the log-likelihood {len(spikes) * (math.log(rate) - 1):.2f}")

    figure, ax = pyplot.subplots(figsize=(10, 3.5), layout="constrained")
    fit.model.smooth(spikes).plot(np.exp, ax, label="spikes per second")
    ax.plot(np.cumsum(spikes.gaps), np.full(len(spikes), -15), "k|")
    ax.set(xlim=(0, 5), ylim=(-30, 300), xlabel="seconds")
    figure.savefig(picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
