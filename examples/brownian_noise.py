"""Recover a bivariate chain from increments in Brownian noise, at several ratios of signal to noise."""

import sys

import numpy as np

import bimarkov as bm

CHAIN = bm.ContinuousChain([[-2, 2, 0], [0, -2, 2], [2, 0, -2]], phases=[2, 1])
DT = 0.01


def describe(name: str, model: bm.HiddenChain, errors: str = "") -> None:
    stays = [model.dwell(level) for level in (0, 1)]
    figures = *model.channel.levels, model.channel.beta, stays[0].mean(), stays[0].std(), stays[1].mean()
    print(f"{name:>8}", *(f"{figure:8.3f}" for figure in figures), f"{errors:>8}")


def main(samples: int = 500_000) -> None:
    print("The ratio is that of the signal's step to the noise, over the mean stay in level 1.")
    print(*(f"{name:>8}" for name in ("ratio", "h[0]", "h[1]", "beta", "stay 0", "its sd", "stay 1", "errors")))
    for decibels in (20, 15, 10, 5):
        beta = np.sqrt(CHAIN.dwell(1).mean() / 10 ** (decibels / 10))
        truth = bm.HiddenChain(CHAIN, bm.Brownian([0, 1], beta), DT)
        increments, states = truth.simulate(samples, rng=decibels, states=True)
        model = bm.fit(increments, "hidden", phases=[2, 1], channel="brownian", dt=DT).model
        for name, each in ((f"{decibels} dB", model), ("truth", truth)):
            describe(name, each, f"{np.mean(each.decode(increments) != states // 2):.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
