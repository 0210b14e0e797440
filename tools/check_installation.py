"""Install the committed project in clean environments, and run the main job from another folder in each.

It takes some minutes and needs a package index, so it is no part of the tests. Run it before a release.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NOBODY = 65534
EXTRAS = ("abf", "dask", "excel", "matlab", "parquet", "pcap")
TESTS_OF_EXTRAS = [
    "tests/fitting/test_workers.py",
    *(f"tests/io/test_{x}.py" for x in ("formats", "logs", "recordings")),
]
JOB = """
import json, bimarkov as bm
from bimarkov.cli import main
bm.MMPP([[-0.3, 0.3], [0.6, -0.6]], [1, 12]).save("truth.json")
assert not main(["simulate", "truth.json", "-n", "200000", "--seed", "0", "-o", "gaps.csv"])
assert not main(["fit", "gaps.csv", "--model", "mmpp", "--phases", "2", "-o", "fit.json", "--report", "fit.html"])
events = bm.load("fit.json").log_likelihood(bm.read("gaps.csv"))
hidden = bm.HiddenChain(bm.DiscreteChain([[0.9, 0.1], [0.2, 0.8]]), bm.Gaussian([0, 3], 1))
y = hidden.simulate(100_000, rng=0)
learner = bm.OnlineEM(hidden)
learner.update(y[:2000])
numbers = events, bm.fit(y, hidden).log_likelihood, hidden.viterbi(y).sum(), learner.model.channel.means[1]
print(json.dumps(list(map(float, numbers))))
"""


def environment(folder: Path, *requirements: object) -> Path:
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", *map(str, requirements)], check=True)
    return folder


def lowest_versions() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"] + [each for extra in EXTRAS for each in project["optional-dependencies"][extra]]
    return [re.sub(r">=([\d.]+).*", r"==\1", each) for each in declared]


def run_job(installed: Path, user: int | None = None, **settings: str) -> list[float]:
    subprocess.run([installed / "bin/bimarkov", "--help"], check=True, stdout=subprocess.DEVNULL)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        variables = {"PATH": os.defpath, "HOME": folder} | settings
        command = [installed / "bin/python", "-c", JOB]
        done = subprocess.run(command, cwd=folder, env=variables, user=user, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
        from_wheel = environment(folder / "wheel", *folder.glob("*.whl"))
        subprocess.run(["chmod", "-R", "a-w", from_wheel], check=True)
        user = NOBODY if os.geteuid() == 0 else None  # nothing is read-only to root
        results = {
            "a read-only wheel": run_job(from_wheel, user),
            "no home either, and a generic processor": run_job(from_wheel, user, HOME="/", NUMBA_CPU_NAME="generic"),
            "git, lowest versions": run_job(environment(folder / "git", f"git+{ROOT.as_uri()}", *lowest_versions())),
        }
        subprocess.run(["chmod", "-R", "u+w", from_wheel], check=True)
        environment(folder / "git", "pytest", "pandas==2.2.3", "polars==1.20", *lowest_versions())
        subprocess.run([folder / "git/bin/python", "-m", "pytest", "-q", *TESTS_OF_EXTRAS], cwd=ROOT, check=True)
    for case, numbers in results.items():
        print(f"{case}: {numbers}")
    for numbers in zip(*results.values(), strict=True):
        if max(numbers) - min(numbers) > 1e-8 * abs(numbers[0]):
            sys.exit("The results differ.")


if __name__ == "__main__":
    main()
