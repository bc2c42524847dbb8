#!/usr/bin/env python3
"""How the cost per event of `analyze` and `timing` grows with events and with ranks, and the largest sizes."""

import tempfile
from pathlib import Path

from workloads import Cost, generate, racetrace

SHAPES = ("mixed", "to-one", "communicators", "requests", "safe")
RUNS, RANKS, EVENTS = 2, 64, 100_000
LARGEST = ((100, 16, 1_000_000), (1, 4096, 20_000_000), (1000, 8, 1000))


def costs(shape: str, runs: int, ranks: int, events: int, verbs: tuple[str, ...], turns: int) -> list[Cost]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = generate(Path(scratch), shape, runs, ranks, events)
        return [min((racetrace(verb, folder) for _ in range(turns)), key=lambda it: it.seconds) for verb in verbs]


def growth() -> None:
    print(f"Cost per event at ten times {EVENTS:,} events, as time and memory over the base; target: at most 1.5")
    print(f"  {'':14}{'ranks':>6}{'analyze':>14}{'timing':>14}")
    for shape in SHAPES:
        base = costs(shape, RUNS, RANKS, EVENTS, ("analyze", "timing"), turns=3)
        for ranks in (RANKS, 10 * RANKS):
            pairs = zip(costs(shape, RUNS, ranks, 10 * EVENTS, ("analyze", "timing"), turns=2), base, strict=True)
            cells = (
                f"{big.seconds / small.seconds / 10:9.2f}{big.peak_bytes / small.peak_bytes / 10:5.2f}"
                for big, small in pairs
            )
            print(f"  {shape:14}{ranks:6}{''.join(cells)}", flush=True)


def largest() -> None:
    print("The largest sizes; target: within 4 GiB")
    verbs = ("analyze", "timing", "report")
    for runs, ranks, events in LARGEST:
        measured = zip(verbs, costs("mixed", runs, ranks, events, verbs, turns=1), strict=True)
        cells = (f"{verb} {cost.seconds:.1f} s, {cost.peak_bytes / 2**30:.2f} GiB" for verb, cost in measured)
        print(f"  {runs:,} x {events:,} events on {ranks:,} ranks: {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    growth()
    largest()
