#!/usr/bin/env python3
"""What it costs to record a loop that reads the clock, and to compare long outputs."""

import subprocess
import tempfile
from pathlib import Path

from workloads import racetrace

from recorder import RECORD, measure, size, spread

READINGS = 100_000_000
LINES = 1_000_000
TURNS = 3


def clock_loop(launch: list[str], scratch: Path) -> None:
    plain = [*launch, str(READINGS), "0"]
    figure = "nanoseconds per reading:"
    turns = [[measure(command, figure, scratch / "loop") for command in (plain, RECORD + plain)] for _ in range(TURNS)]
    print(f"{READINGS:,} calls of MPI_Wtime, {turns[0][0]:.0f} ns each unrecorded")
    print(f"  recorded / unrecorded: {spread([recorded / unrecorded for unrecorded, recorded in turns])}")
    print(f"  on disk: {size(scratch / 'loop', 'runs/*/inputs/*') / 1e6:.1f} MB")


def long_output(launch: list[str], scratch: Path) -> None:
    record = ["racetrace", "record", "--runs", "2", "--out", "long", "--", *launch, "1", str(LINES)]
    subprocess.run(record, cwd=scratch, check=True, capture_output=True, timeout=600)
    output, cost = size(scratch, "long/run001/stdout"), racetrace("analyze", scratch / "long")
    print(f"Two outputs of {output / 1e6:.0f} MB, with a timing in every hundredth line")
    print(f"  analyze: {cost.seconds:.2f} s, and {cost.peak_bytes / output:.1f} times one output in memory")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        source, program = Path(__file__).with_name("clock_loop.c"), scratch / "clock_loop"
        subprocess.run(["mpicc.openmpi", "-O2", "-g", source, "-o", program], check=True)
        launch = ["mpiexec.openmpi", "-n", "1", str(program)]
        clock_loop(launch, scratch)
        long_output(launch, scratch)


if __name__ == "__main__":
    main()
