#!/usr/bin/env python3
"""How long a replay takes beside the run that it repeats, on as many ranks as there are cores.

`make bench` runs it with the release builds of `racetrace` and `racetrace-bench` on the PATH. Each
turn records a run and replays it at once. The times are those of the command, from the manifests,
and so leave out the making of the plans; the last column has the whole of `racetrace replay` over
the whole of `racetrace record`.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

BALANCE = "/usr/share/lammps/examples/balance/in.balance"
# Enough iterations that the start of MPI is a small part of a run.
PROGRAMS = {
    "message-race": ["racetrace-bench", "message-race", "--iterations", "500000"],
    "amg": ["racetrace-bench", "amg", "--iterations", "200000"],
    "mesh": ["racetrace-bench", "mesh", "--iterations", "300000"],
    "particles": ["racetrace-bench", "particles", "--iterations", "10000"],
    "lammps-balance": ["lmp", "-in", BALANCE, "-log", "none"],
}


def timed(arguments: list[str], run: Path) -> tuple[float, float]:
    """The seconds that the MPI command took, and those that racetrace took."""
    start = time.monotonic()
    ended = subprocess.run(
        ["racetrace", *arguments], cwd=run.parents[1], check=False, capture_output=True, text=True, timeout=1800
    )
    whole = time.monotonic() - start
    if ended.returncode != 0:
        raise SystemExit(ended.stderr)
    manifest = json.loads((run / "manifest.json").read_text())
    if manifest["exit"] != {"code": 0}:
        raise SystemExit(f"{manifest['command']} failed: {(run / 'stderr').read_text()}")
    return manifest["seconds"], whole


def turn(command: list[str]) -> tuple[float, float, float]:
    """The recorded run's seconds, and the replay's ratio to it: for the command, and in all."""
    with tempfile.TemporaryDirectory() as scratch:
        runs = Path(scratch) / "runs"
        recorded = timed(["record", "--runs", "1", "--out", "runs", "--", *command], runs / "run001")
        replayed = timed(["replay", "runs/run001", "--out", "runs"], runs / "run002")
    return recorded[0], replayed[0] / recorded[0], replayed[1] / recorded[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(PROGRAMS))
    parser.add_argument("--turns", type=int, default=21, help="single turns differ widely on a shared machine")
    options = parser.parse_args()
    ranks = max(2, len(os.sched_getaffinity(0)))
    print(f"Replay time / recorded time on {ranks} ranks, median of {options.turns} turns; target: under 1.2")
    for name in [options.only] if options.only else PROGRAMS:
        command = ["mpiexec.openmpi", "-n", str(ranks), *PROGRAMS[name]]
        seconds, ratios, wholes = zip(*(turn(command) for _ in range(options.turns)), strict=True)
        print(
            f"  {name:<15}{median(ratios):.2f} (from {min(ratios):.2f} to {max(ratios):.2f}) "
            f"of {median(seconds):.1f} s; with planning and checking {median(wholes):.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
