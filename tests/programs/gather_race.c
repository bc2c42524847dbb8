// Interchangeable senders race to rank 0. Every arrival order gives an isomorphic graph,
// so labels that ignore who sent a message see no difference between the runs.
#include "case.h"

int main(void) {
    start();
    int value = rank;
    for (int step = 0; step < 5; step++) {
        if (rank == 0) {
            for (int i = 1; i < size; i++)
                MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE); // source: match-order
        } else {
            jitter();
            MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
        }
        MPI_Barrier(WORLD);
    }
    return MPI_Finalize();
}
