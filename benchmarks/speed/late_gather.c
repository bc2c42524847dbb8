// Rank 0 gathers in arrival order, and wrongly relies on the last rank, which has more work, not being first.
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) usleep(100000);
    if (rank > 0) MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    for (int i = 1; rank == 0 && i < size; i++) {
        MPI_Status status;
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        if (i == 1 && status.MPI_SOURCE == size - 1) MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return MPI_Finalize();
}
