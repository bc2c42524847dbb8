// Ranks 0 and 1 wait for each other, and rank 2 waits for both at the barrier.
#include "case.h"

int main(void) {
    start();
    int value = 0;
    if (rank < 2) {
        int other = 1 - rank;
        MPI_Recv(&value, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&value, 1, MPI_INT, other, 0, WORLD);
    }
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
