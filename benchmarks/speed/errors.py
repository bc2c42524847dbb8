#!/usr/bin/env python3
"""What the prediction of deadlocks, and the search for all errors, add to `analyze` on recorded programs.

Everything runs on one thread, so that no part hides behind another.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from replay import PROGRAMS
from workloads import example

RUNS = 4


def main() -> None:
    os.environ["RAYON_NUM_THREADS"] = "1"
    print(f"Time added to the analysis of {RUNS} runs on 4 ranks: by the prediction, and by all checks for errors")
    for name, program in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as scratch:
            record = ["racetrace", "record", "--runs", str(RUNS), "--no-controls", "--out", "runs", "--"]
            subprocess.run([*record, "mpiexec.openmpi", "-n", "4", *program], cwd=scratch, check=True, timeout=600)
            seconds = json.loads(example("errors", Path(scratch, "runs")))
        rest = seconds["analysis"] - seconds["errors"]
        print(f"  {name:20} {seconds['prediction'] / rest:5.1%} {seconds['errors'] / rest:6.1%} of {rest:.2f} s")


if __name__ == "__main__":
    main()
