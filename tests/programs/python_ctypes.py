"""Calls the MPI library at the given path through ctypes, as numba-mpi does."""

import ctypes
import sys

mpi = ctypes.CDLL(sys.argv[1])
world = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))
mpi.MPI_Init(None, None)
mpi.MPI_Barrier(world)
mpi.MPI_Barrier(world)
mpi.MPI_Finalize()
