// The smallest race: ranks 1 and 2 each send one message, and rank 0 takes them as they come.
//     mpicc -g race.c -o race
//     racetrace run -- mpirun -np 3 ./race
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank, size, sender;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    if (rank == 0) {
        for (int i = 1; i < size; i++) {
            MPI_Recv(&sender, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            printf("heard from rank %d\n", sender);
        }
    } else {
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
