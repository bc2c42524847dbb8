#!/usr/bin/env python3
"""How many runs it takes to expose a rare race, with `record --noise` and without.

`make bench` runs it with the release build of `racetrace` on the PATH. Both programs abort when the
rare order comes. Each noisy trial has its own seed and starts from an empty folder, so its count
includes the first run, which has no races to aim at.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
PROGRAMS = {
    "examples/shared-tag": (HERE.parents[1] / "examples/shared-tag/exchange.c", 3),
    "a gather with one late rank": (HERE / "late_gather.c", 4),
}


def aborts(command: list[str], runs: int, options: list[str]) -> list[bool]:
    """Records `runs` runs into a new folder, and tells for each whether the program aborted."""
    with tempfile.TemporaryDirectory() as out:
        record = ["racetrace", "record", "--runs", str(runs), "--out", out, "--timeout", "60", *options]
        subprocess.run([*record, "--", *command], check=True, capture_output=True)
        manifests = sorted(Path(out).glob("run*/manifest.json"))
        return [json.loads(manifest.read_text())["exit"] == {"code": 1} for manifest in manifests]


def compare(name: str, command: list[str], trials: int, runs: int) -> None:
    quiet = aborts(command, trials * runs, [])
    noisy = [aborts(command, runs, ["--noise", "--seed", str(seed)]) for seed in range(trials)]
    needed = [trial.index(True) + 1 for trial in noisy if any(trial)]
    print(name)
    print(f"  without noise: {sum(quiet)} of {len(quiet)} runs expose the race")
    print(f"  with noise:    {sum(map(sum, noisy))} of {trials * runs} runs, in {len(needed)} of {trials} trials")
    if needed:
        print(f"  runs until the first, in those trials: {median(needed):g} (from {min(needed)} to {max(needed)})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--runs", type=int, default=8, help="in each trial")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name, (source, ranks) in PROGRAMS.items():
            program = f"{scratch}/{source.stem}"
            subprocess.run(["mpicc.openmpi", "-g", source, "-o", program], check=True)
            compare(name, ["mpiexec.openmpi", "-n", str(ranks), program], options.trials, options.runs)


if __name__ == "__main__":
    main()
