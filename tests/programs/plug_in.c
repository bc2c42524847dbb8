// For plug_in_host.c. `greet` only reads the clock.
#include <mpi.h>

void exchange(void) { MPI_Barrier(MPI_COMM_WORLD); }

void greet(void) { MPI_Wtime(); }
