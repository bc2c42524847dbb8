// Named senders only: timing differs between runs, the communication does not.
#include "case.h"

int main(void) {
    start();
    int value = rank, next = 0, sum = 0;
    for (int step = 0; step < 10; step++) {
        jitter();
        MPI_Sendrecv(&value, 1, MPI_INT, (rank + 1) % size, 0, &next, 1, MPI_INT,
                     (rank + size - 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
        value = next;
    }
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    return MPI_Finalize();
}
