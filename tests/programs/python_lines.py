"""Two lines reach MPI through one function, one of them on a thread, and a third uses buffers."""

import threading
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD


def swap() -> None:
    world.Sendrecv_replace(bytearray(3), dest=1 - world.rank, source=1 - world.rank)


swap()
thread = threading.Thread(target=lambda: swap())
thread.start()
thread.join()
gathered = array("i", [0, 0, 0])
world.Allgatherv(array("i", [world.rank + 1] * (world.rank + 1)), (gathered, [1, 2]))
assert list(gathered) == [1, 2, 2]
