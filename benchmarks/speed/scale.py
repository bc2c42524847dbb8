#!/usr/bin/env python3
"""How the cost per event of `analyze` and `timing` grows with events and with ranks, and the largest sizes."""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from workloads import Cost, generate, racetrace

PARTS = ("growth", "largest", "ranks")
SHAPES = ("mixed", "to-one", "communicators", "requests", "safe", "puts", "counter")
# Runs, ranks and events.
BASE = (2, 64, 100_000)
LARGEST = ((100, 16, 1_000_000), (10, 1024, 200_000), (1000, 8, 1000))
BROWSER_OPTIONS = [
    "--headless",
    "--window-size=1300,900",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    # Chromium does not start as root otherwise.
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


def costs(shape: str, runs: int, ranks: int, events: int, turns: int) -> list[Cost]:
    """Of `analyze` and of `timing`, the best of `turns`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = generate(Path(scratch), shape, runs, ranks, events)
        tries = ([racetrace(verb, folder) for _ in range(turns)] for verb in ("analyze", "timing"))
        return [min(of_verb, key=lambda cost: cost.seconds) for of_verb in tries]


def seconds_to_show(page: Path) -> float:
    """From starting a browser until it has drawn the page, less the same for an empty page; the best of three."""
    browser = shutil.which("chromium") or "chromium-browser"
    empty = page.with_name("empty.html")
    empty.write_text("")

    def show(file: Path) -> float:
        options = [*BROWSER_OPTIONS, f"--screenshot={file}.png"]
        start = time.perf_counter()
        subprocess.run([browser, *options, file.as_uri()], check=True, capture_output=True, timeout=120)
        return time.perf_counter() - start

    return min(show(page) for _ in range(3)) - min(show(empty) for _ in range(3))


def growth(names: list[str]) -> None:
    print("Cost per event at ten times the events, as time and memory over the base; target: at most 1.5")
    print(f"  {'':14}{'events':>11}{'ranks':>6}{'analyze':>14}{'timing':>14}")
    runs, base_ranks, events = BASE
    for shape in names:
        base = costs(shape, runs, base_ranks, events, turns=3)
        for ranks in (base_ranks, 10 * base_ranks):
            pairs = zip(costs(shape, runs, ranks, 10 * events, turns=3), base, strict=True)
            cells = (
                f"{big.seconds / small.seconds / 10:9.2f}{big.peak_bytes / small.peak_bytes / 10:5.2f}"
                for big, small in pairs
            )
            print(f"  {shape:14}{10 * events:11,}{ranks:6}{''.join(cells)}", flush=True)


def largest() -> None:
    print("The largest sizes; targets: within 4 GiB, and a page under 10 MB that opens within 2 s")
    for runs, ranks, events in LARGEST:
        print(f"  {runs:,} x {events:,} events on {ranks:,} ranks")
        with tempfile.TemporaryDirectory() as scratch:
            folder = generate(Path(scratch), "mixed", runs, ranks, events)
            for verb in ("analyze", "timing", "report"):
                cost = racetrace(verb, folder)
                print(f"    {verb:8}{cost.seconds:6.1f} s, {cost.peak_bytes / 2**30:.2f} GiB", flush=True)
            page = folder / "report.html"
            print(f"    the page has {page.stat().st_size / 1e6:.1f} MB, and opens in {seconds_to_show(page):.1f} s")


def many_ranks(names: list[str]) -> None:
    print(
        "On 4,096 ranks, against a tenth of the ranks and events; targets: within 4 GiB, and 1.5 times the cost per event"
    )
    for shape in names:
        # A counter takes over a kilobyte for each event.
        events, cells = 2_000_000 if shape == "counter" else 20_000_000, []
        pairs = zip(costs(shape, 1, 4096, events, turns=1), costs(shape, 1, 410, events // 10, turns=1), strict=True)
        for verb, (big, small) in zip(("analyze", "timing"), pairs, strict=True):
            growth = big.seconds / small.seconds / 10
            cells.append(f"{verb}{big.seconds:5.0f} s,{big.peak_bytes / 2**30:5.1f} GiB,{growth:5.2f} times")
        print(f"  {shape:14}{events:11,} events   {'   '.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--shapes", choices=SHAPES, nargs="+", default=SHAPES)
    options = parser.parse_args()
    if "growth" in options.only:
        growth(options.shapes)
    if "largest" in options.only:
        largest()
    if "ranks" in options.only:
        many_ranks(options.shapes)


if __name__ == "__main__":
    main()
