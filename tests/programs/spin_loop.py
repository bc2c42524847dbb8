"""On two ranks: a loop that only spins, with its first try written out. A file makes that try fail."""

import time
from pathlib import Path

from mpi4py import MPI

world = MPI.COMM_WORLD
go_ahead = Path("go")
if world.rank == 0:
    request = world.Irecv(bytearray(1), source=1, tag=0)
    done = request.Test()
    while not done:
        go_ahead.touch()
        done = request.Test()
    go_ahead.unlink()
else:
    while not go_ahead.exists():
        time.sleep(0.001)
    world.Send(b"x", dest=0, tag=0)
