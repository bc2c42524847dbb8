"""Three time steps with regions, in Python.

racetrace record --runs 3 --out runs -- mpirun -np 4 python3 steps.py
racetrace timing runs
"""

from array import array

from mpi4py import MPI
from racetrace_regions import region, time_step

world = MPI.COMM_WORLD


@region("sum")
def sum_over_ranks(part: float) -> float:
    total = array("d", [0])
    world.Allreduce(array("d", [part]), total)
    return total[0]


total = 0.0
for step in range(1, 4):
    time_step(step)
    with region("solve"):
        total = sum_over_ranks(total + world.rank)
if world.rank == 0:
    print(f"total {total:.0f}")
