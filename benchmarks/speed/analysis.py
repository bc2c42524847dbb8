#!/usr/bin/env python3
"""The analysis beside GraKeL's kernel, on 10 runs of 100,000 events over 16 ranks; and two threads beside one."""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from workloads import BUILD, example, generate, racetrace

# The speed of a shared core changes from one second to the next, so a few turns settle nothing.
TURNS = 75


def grakel(graphs: str) -> tuple[float, list[list[float]]]:
    environment = BUILD.parent / "grakel"
    if not environment.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([environment / "bin/pip", "install", "--quiet", "grakel==0.1.11"], check=True)
    peer = [environment / "bin/python", Path(__file__).with_name("grakel_kernel.py")]
    result = json.loads(subprocess.run(peer, input=graphs, check=True, stdout=subprocess.PIPE, text=True).stdout)
    return result["seconds"], result["distances"]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = generate(Path(scratch), "mixed", runs=10, ranks=16, events=100_000)
        graphs = example("kernel", folder)
        theirs, their_distances = grakel(graphs)
        kernel = median(json.loads(graphs)["seconds"])
        turns = [[racetrace("analyze", folder, threads=n).seconds for n in (0, 1, 2)] for _ in range(TURNS)]
        analysis = subprocess.run(["racetrace", "analyze", folder, "--json"], check=True, stdout=subprocess.PIPE)
    rows = zip(json.loads(analysis.stdout)["distances"], their_distances, strict=True)
    if not all(math.isclose(a, b, abs_tol=1e-6) for ours, peers in rows for a, b in zip(ours, peers, strict=True)):
        sys.exit("the distances differ from GraKeL's")
    whole, one, two = (median(times) for times in zip(*turns, strict=True))
    print(f"GraKeL's kernel:   {theirs:.1f} s, and the same distances")
    print(f"racetrace analyze: {whole:.3f} s, {theirs / whole:.0f} times as fast; target: 100")
    print(f"its kernel alone:  {kernel:.3f} s, {theirs / kernel:.0f} times as fast; target: 400")
    print(f"two threads:       {two:.3f} s, {one / two:.2f} times as fast as one; target: 1.7")


if __name__ == "__main__":
    main()
