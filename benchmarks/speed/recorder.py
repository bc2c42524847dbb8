#!/usr/bin/env python3
"""What recording costs, with call stacks on: beside EZTrace on a loop of sends to self, and on LAMMPS.

`make bench` runs it with the release build of `racetrace` on the PATH. The variants take turns, so
that a change in the machine's load touches them alike, and each figure is a median over the turns.
"""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from workloads import PROGRAMS, recorded

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
PARTS = ("self-send", "sizes", "lammps")
RECORD = ["racetrace", "record", "--runs", "1", "--out", "runs", "--"]


def measure(command: list[str], figure: str, folder: Path) -> float:
    """Runs `command` in `folder`, emptied first, and reads the number after `figure` in the program's output."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True, timeout=600).stdout
    output += "".join(path.read_text() for path in folder.glob("runs/*/stdout"))
    return float(re.findall(figure + r" ([0-9.]+)", output)[0])


def size(folder: Path, pattern: str) -> int:
    return sum(path.stat().st_size for path in folder.glob(pattern) if path.is_file())


def spread(values: list[float], unit: str = "") -> str:
    return f"{median(values):.2f}{unit} (from {min(values):.2f} to {max(values):.2f})"


def self_send(scratch: Path, turns: int, rounds: int, frames: int, target: float) -> None:
    program = scratch / "self_send"
    subprocess.run(["mpicc.openmpi", "-O2", "-g", Path(__file__).with_name("self_send.c"), "-o", program], check=True)
    launch, loop = ["mpiexec.openmpi", "-n", "1"], [str(program), str(rounds), str(frames)]
    commands = {
        "plain": launch + loop,
        "racetrace": RECORD + launch + loop,
        "eztrace": [*launch, "eztrace", "-t", "openmpi", *loop],
    }
    times = [
        {name: measure(command, "nanoseconds per call:", scratch / name) for name, command in commands.items()}
        for _ in range(turns)
    ]
    ours = [turn["racetrace"] - turn["plain"] for turn in times]
    theirs = [turn["eztrace"] - turn["plain"] for turn in times]
    calls = 3 * rounds
    our_bytes, their_bytes = size(scratch / "racetrace", "runs/*/*.trace"), size(scratch / "eztrace", "**/*")
    print(f"Irecv, Send and Wait to self, {calls:,} calls from {frames} frames deep, CPU time")
    print(f"  unrecorded: {median(turn['plain'] for turn in times):.0f} ns per call")
    print(f"  racetrace:  {median(ours):.0f} ns more and {our_bytes / calls:.1f} bytes per call")
    print(f"  EZTrace:    {median(theirs):.0f} ns more and {their_bytes / calls:.1f} bytes per call")
    ratios = [our / their for our, their in zip(ours, theirs, strict=True)]
    print(f"  added time, racetrace / EZTrace: {spread(ratios)}; target: at most {target}", flush=True)


def sizes(scratch: Path) -> None:
    print("Bytes of trace per call; target for request_reply: at most 8")
    for program in PROGRAMS:
        folder = recorded(program, Path(tempfile.mkdtemp(dir=scratch)), runs=1)
        timing = subprocess.run(["racetrace", "timing", folder, "--json"], check=True, stdout=subprocess.PIPE)
        calls = sum(site["count"] for site in json.loads(timing.stdout)["runs"][0]["sites"])
        print(f"  {program:14}{calls:9,} calls, {size(folder, '*/*.trace') / calls:.1f} bytes each", flush=True)


def lammps(scratch: Path, turns: int, steps: int) -> None:
    script = scratch / "in.melt"
    script.write_text(re.sub(r"(?m)^run\s+\d+", f"run {steps}", MELT.read_text()))
    plain = ["mpiexec.openmpi", "-n", "2", "lmp", "-in", str(script), "-log", "none"]
    times = [
        [measure(command, "Loop time of", scratch / "lammps") for command in (plain, RECORD + plain, plain)]
        for _ in range(turns)
    ]
    slowdowns = [100 * (2 * during / (before + after) - 1) for before, during, after in times]
    noise = [100 * (after / before - 1) for before, _, after in times]
    print(f"LAMMPS melt, {steps:,} steps on 2 ranks, {median(turn[0] for turn in times):.1f} s unrecorded")
    print(f"  recorded, against the unrecorded runs before and after: {spread(slowdowns, '%')}; target: under 2%")
    print(f"  noise, one of those unrecorded runs against the other:  {spread(noise, '%')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--rounds", type=int, default=1_000_000, help="of the loop of sends to self")
    parser.add_argument("--steps", type=int, default=3000, help="of LAMMPS")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if "self-send" in options.only:
            self_send(Path(scratch), options.turns, options.rounds, frames=0, target=0.4)
            self_send(Path(scratch), options.turns, options.rounds, frames=20, target=0.5)
        if "sizes" in options.only:
            sizes(Path(scratch))
        if "lammps" in options.only:
            lammps(Path(scratch), options.turns, options.steps)


if __name__ == "__main__":
    main()
