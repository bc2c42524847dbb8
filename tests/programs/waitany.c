// No wildcard, yet the order of completion differs.
#include "case.h"

int main(void) {
    start();
    int values[3] = {0}, index;
    MPI_Request requests[3];
    for (int step = 0; step < 5; step++) {
        if (rank == 0) {
            for (int i = 0; i < 3; i++)
                MPI_Irecv(&values[i], 1, MPI_INT, i + 1, 0, WORLD, &requests[i]);
            for (int i = 0; i < 3; i++)
                MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE); // source: completion-order
        } else {
            jitter();
            MPI_Send(values, 1, MPI_INT, 0, 0, WORLD);
        }
        MPI_Barrier(WORLD);
    }
    return MPI_Finalize();
}
