#!/usr/bin/env python3
"""The analysis of 10 recorded runs beside GraKeL's kernel, the report beside the analysis, and two threads beside one."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from workloads import BUILD, PROGRAMS, example, racetrace, recorded


def grakel(graphs: str) -> tuple[float, list[list[float]]]:
    environment = BUILD.parent / "grakel"
    if not environment.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([environment / "bin/pip", "install", "--quiet", "grakel==0.1.11"], check=True)
    peer = [environment / "bin/python", Path(__file__).with_name("grakel_kernel.py")]
    result = json.loads(subprocess.run(peer, input=graphs, check=True, stdout=subprocess.PIPE, text=True).stdout)
    return result["seconds"], result["distances"]


def compare(program: str, count: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = recorded(program, Path(scratch), runs=10)
        graphs = example("kernel", folder)
        theirs, their_distances = grakel(graphs)
        kernel = median(json.loads(graphs)["seconds"])
        variants = (("analyze", 0), ("analyze", 1), ("report", 0))
        turns = [[racetrace(verb, folder, threads=threads).seconds for verb, threads in variants] for _ in range(count)]
        analysis = subprocess.run(["racetrace", "analyze", folder, "--json"], check=True, stdout=subprocess.PIPE)
    rows = zip(json.loads(analysis.stdout)["distances"], their_distances, strict=True)
    if not all(math.isclose(a, b, abs_tol=1e-6) for ours, peers in rows for a, b in zip(ours, peers, strict=True)):
        sys.exit("the distances differ from GraKeL's")
    whole, one, report = (median(times) for times in zip(*turns, strict=True))
    print(f"{program}: GraKeL's kernel takes {theirs:.1f} s, and gives the same distances")
    print(f"  racetrace analyze: {whole:.3f} s, {theirs / whole:.0f} times as fast; target for request_reply: 150")
    print(f"  its kernel alone:  {kernel:.3f} s, {theirs / max(kernel, 1e-6):.0f} times as fast")
    print(f"  with one thread:   {one / whole:.2f} times as long")
    print(f"  racetrace report:  {report / whole:.2f} times as long; target: at most 1.5", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PROGRAMS, nargs="+", default=PROGRAMS)
    # The speed of a shared core changes from one second to the next, so one turn settles nothing.
    parser.add_argument("--turns", type=int, default=15)
    options = parser.parse_args()
    for program in options.only:
        compare(program, options.turns)


if __name__ == "__main__":
    main()
