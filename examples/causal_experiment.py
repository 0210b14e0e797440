"""The experiment of Ephraim and Mark's 2015 paper: causal recursive estimation against batch EM.

This follows the paper's protocol with our own numbers. The paper's model and results are not reproduced.

    python examples/causal_experiment.py [--runs 50] [--samples 100000] [--output causal_experiment.png]
"""

import argparse

import numpy as np

import bimarkov as bm

# Two levels of three phases. Stays in level 0 have a peaked law, and those in level 1 a long tail.
H = np.array(
    [
        [0.60, 0.38, 0.01, 0.01, 0.00, 0.00],
        [0.01, 0.60, 0.37, 0.01, 0.01, 0.00],
        [0.01, 0.01, 0.60, 0.19, 0.11, 0.08],
        [0.45, 0.03, 0.02, 0.46, 0.02, 0.02],
        [0.17, 0.02, 0.01, 0.02, 0.76, 0.02],
        [0.05, 0.01, 0.00, 0.01, 0.01, 0.92],
    ]
)
BATCH_SAMPLES, BATCH_ITERATIONS = 2000, 50
METHODS = {"causal, plain sums": {"exponent": 1}, "causal, default": {}}
BATCH = f"batch, {BATCH_ITERATIONS} × {BATCH_SAMPLES:,}"
STAYS = np.arange(1, 31)


def hidden(H, means=(0, 2), variances=(1, 0.5)):
    return bm.HiddenChain(bm.DiscreteChain(H, phases=3), bm.Gaussian(means, variances))


TRUTH = hidden(H)


def near(rng, H=H, share=0.2):
    return hidden((1 - share) * H + share * rng.dirichlet(np.ones(6), 6), [-0.3, 2.3], [1.3, 0.65])


def far(rng):
    return hidden(rng.dirichlet(np.ones(6), 6), [-1, 4], [3, 3])


def run(start, y):
    """Each method's estimate, and the causal methods' histories."""
    learners = {name: bm.OnlineEM(start, **options) for name, options in METHODS.items()}
    for learner in learners.values():
        learner.update(y)
    batch = bm.fit(y[:BATCH_SAMPLES], start, method="em", max_iter=BATCH_ITERATIONS, tol=0, initial="estimate")
    models = {BATCH: batch.model} | {name: learner.model for name, learner in learners.items()}
    return models, {name: learner.history for name, learner in learners.items()}


def quantities(model):
    """What the data can settle. The entries of H are not among them: other matrices give the same process."""
    return np.array([*model.channel.means, *model.channel.variances, *(model.dwell(level).mean() for level in (0, 1))])


def print_table(title, estimates):
    names = ["mean 0", "mean 1", "variance 0", "variance 1", "mean stay 0", "mean stay 1"]
    print(f"\n{title} start: mean (mean squared error)\n\n| | {' | '.join(names)} |\n|---{'|--:' * 6}|")
    print(f"| truth | {' | '.join(f'{value:.3f}' for value in quantities(TRUTH))} |")
    for method, models in estimates.items():
        found = np.array([quantities(model) for model in models])
        pairs = zip(found.mean(axis=0), ((found - quantities(TRUTH)) ** 2).mean(axis=0), strict=True)
        print(f"| {method} | {' | '.join(f'{mean:.3f} ({error:.1e})' for mean, error in pairs)} |")


def draw(panels, title, estimates, histories):
    """The first run's paths, and the dwell laws averaged over the runs."""
    colours = dict(zip(estimates, ("#999999", "#E69F00", "#0072B2"), strict=True))
    for axes, name in zip(panels[:2], ("means", "variances"), strict=True):
        for method, history in histories.items():
            axes.plot(history.observations / 1000, history.path(name), color=colours[method])
        axes.hlines(TRUTH.free[name], 0, history.observations[-1] / 1000, "black", "dotted")
        axes.set(title=f"{title} start: {name}", xlabel="thousands of samples")
        axes.set_ylim(TRUTH.free[name].min() - 0.3, TRUTH.free[name].max() + 0.3)
    for level, axes in enumerate(panels[2:]):
        axes.plot(STAYS, TRUTH.dwell(level).pmf(STAYS), "k.", label="truth", zorder=3)
        for method, models in estimates.items():
            laws = [model.dwell(level).pmf(STAYS) for model in models]
            axes.plot(STAYS, np.mean(laws, axis=0), color=colours[method], label=method)
        axes.set(title=f"{title} start: law of a stay in level {level}", xlabel="samples")


def main(arguments=None):
    from matplotlib.figure import Figure

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--samples", type=int, default=100_000)
    parser.add_argument("--output", default="causal_experiment.png")
    options = parser.parse_args(arguments)
    figure = Figure(figsize=(15, 6.5), layout="constrained")
    for panels, (title, start) in zip(figure.subplots(2, 4), {"Near": near, "Far": far}.items(), strict=True):
        streams = np.random.default_rng(0).spawn(options.runs)
        results = [run(start(rng), TRUTH.simulate(options.samples, rng)) for rng in streams]
        estimates = {method: [models[method] for models, _ in results] for method in results[0][0]}
        print_table(title, estimates)
        draw(panels, title, estimates, results[0][1])
    figure.legend(*panels[-1].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(options.output, dpi=100)


if __name__ == "__main__":
    main()
