# A wildcard gather through mpi4py, which loads libmpi late and receives with matched probes.
import random
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
for step in range(5):
    if world.rank == 0:
        for _ in range(1, world.size):
            world.recv(source=MPI.ANY_SOURCE)  # source: match-order
    else:
        time.sleep(random.random() * 0.004)
        world.send(step, dest=0)
    world.Barrier()
