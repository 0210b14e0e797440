"""How often the residual test rejects at the 5% level: `python -m benchmarks.studies.residual_tests [RUNS]`."""

import sys

import bimarkov as bm
from tools.kernel_cache import ROOT

OBSERVATIONS = 500


def main(runs: int = 1000) -> None:
    sys.path.insert(0, str(ROOT / "tests"))
    from situations import SITUATIONS

    print("| Data | True model | Wrong model |\n|---|--:|--:|")
    for name, (truth, wrong, draw) in SITUATIONS.items():
        records = [draw(truth, OBSERVATIONS, seed) for seed in range(runs)]
        shares = [
            sum(bm.residuals(model, each, seed).test().p_value < 0.05 for seed, each in enumerate(records)) / runs
            for model in (truth, wrong)
        ]
        print(f"| {name} | {shares[0]:.1%} | {shares[1]:.1%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
