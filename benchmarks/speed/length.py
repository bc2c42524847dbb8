#!/usr/bin/env python3
"""The peak memory of the commands on two recorded runs, and on two that are ten times as long."""

import argparse
import tempfile
from pathlib import Path

from workloads import compiled, racetrace, record

VERBS = ("analyze", "timing", "report", "diff", "export", "replay")
RANKS = 3
EVENTS_PER_STEP = 21 * RANKS + 2 * (RANKS - 1)


def arguments(verb: str, folder: Path) -> list[str | Path]:
    first = folder / "run001"
    special: dict[str, list[str | Path]] = {
        "diff": [first, folder / "run002"],
        "export": [first, "--format", "messages"],
        "replay": [first, "--out", folder.with_name("replays")],
    }
    return special.get(verb, [folder])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000_000, help="in each of the longer runs")
    parser.add_argument("--verbs", nargs="+", choices=VERBS, default=VERBS)
    options = parser.parse_args()
    print("Two runs of time_steps; targets: 200 million events within 2 GiB, ten times the length within 1.5 times")
    for events in (options.events // 10, options.events):
        with tempfile.TemporaryDirectory() as scratch:
            command = [compiled("time_steps.c", Path(scratch)), str(events // EVENTS_PER_STEP)]
            folder = record(Path(scratch), 2, RANKS, command)
            for verb in options.verbs:
                cost = racetrace(verb, *arguments(verb, folder))
                print(
                    f"  {events:11,} events  {verb:8}{cost.seconds:6.1f} s,{cost.peak_bytes / 2**20:6.0f} MiB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
