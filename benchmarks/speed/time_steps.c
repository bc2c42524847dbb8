// time_steps STEPS: each step has ten exchanges in a ring, a racing gather and a sum.
#include <mpi.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    int rank, size;
    double own = 1, other;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (long left = atol(arguments[1]); left > 0; left--) {
        for (int pass = 0; pass < 10; pass++)
            MPI_Sendrecv(&own, 1, MPI_DOUBLE, (rank + 1) % size, 0, &other, 1, MPI_DOUBLE, (rank + size - 1) % size, 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank > 0) MPI_Send(&own, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
        for (int senders = size - 1; rank == 0 && senders > 0; senders--)
            MPI_Recv(&other, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(&own, &other, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
