// The choice is made by the probe. The receive after it only follows.
#include "case.h"

int main(void) {
    start();
    char buffer[16] = {0};
    MPI_Status status;
    for (int step = 0; step < 5; step++) {
        if (rank == 0) {
            for (int i = 1; i < size; i++) {
                MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, &status); // source: match-order
                MPI_Recv(buffer, 16, MPI_CHAR, status.MPI_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
            }
        } else {
            jitter();
            MPI_Send(buffer, rank, MPI_CHAR, 0, 0, WORLD);
        }
        MPI_Barrier(WORLD);
    }
    return MPI_Finalize();
}
