// A profiling tool of the user's own, to preload or to link in. It reports each send.
#include <mpi.h>
#include <stdio.h>

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    puts("profiled");
    return PMPI_Send(data, count, type, to, tag, comm);
}
