"""What the analysis benchmarks share: generated and recorded runs, and a way to measure a command."""

import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

# The folder of the release build.
BUILD = Path(shutil.which("racetrace") or "racetrace").parent
BALANCE = Path("/usr/share/lammps/examples/balance/in.balance")
PROGRAMS = ("request_reply", "deep_stacks", "in.balance")


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


def example(name: str, *arguments: object) -> str:
    """Runs one of the analyzer's examples, which `make bench` builds beside `racetrace`, and returns its output."""
    program = BUILD / "examples" / name
    return subprocess.run([program, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def generate(folder: Path, shape: str, runs: int, ranks: int, events: int) -> Path:
    example("generate", shape, runs, ranks, events, folder)
    return folder


def compiled(source: str, folder: Path) -> str:
    """One of the C programs beside this file. It is not optimised, so that its frames stay."""
    program = folder / Path(source).stem
    subprocess.run(["mpicc.openmpi", "-g", Path(__file__).with_name(source), "-o", program], check=True)
    return str(program)


def record(folder: Path, runs: int, ranks: int, command: list[str]) -> Path:
    options = ["--runs", str(runs), "--out", "runs", "--no-controls", "--timeout", "600"]
    launch = ["mpiexec.openmpi", "-n", str(ranks), *command]
    subprocess.run(["racetrace", "record", *options, "--", *launch], cwd=folder, check=True, capture_output=True)
    return folder / "runs"


def recorded(program: str, folder: Path, runs: int) -> Path:
    """Runs of one of the `PROGRAMS`."""
    if program == "in.balance":
        (folder / program).write_text(BALANCE.read_text().replace("10000", "1000"))
        return record(folder, runs, 4, ["lmp", "-in", program, "-log", "none", "-screen", "none"])
    frames = "20" if program == "deep_stacks" else "0"
    return record(folder, runs, 16, [compiled("request_reply.c", folder), "110", frames])


def racetrace(*arguments: str | Path, threads: int = 0) -> Cost:
    """With no number of threads, it uses every core."""
    environment = os.environ | {"RAYON_NUM_THREADS": str(threads)}
    start = time.perf_counter()
    process = subprocess.Popen(["racetrace", *arguments], stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(seconds, usage.ru_maxrss * 1024)
