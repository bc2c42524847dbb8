// For plug_in_host.c. `greet` uses no call that is recorded.
#include <mpi.h>

void exchange(void) { MPI_Barrier(MPI_COMM_WORLD); }

void greet(void) { MPI_Wtime(); }
