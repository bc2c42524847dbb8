// How often a poll fails is timing, not non-determinism.
#include "case.h"

int main(void) {
    start();
    int value = 0;
    for (int step = 0; step < 5; step++) {
        if (rank == 0) {
            MPI_Request request;
            MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request);
            for (int done = 0; !done;)
                MPI_Test(&request, &done, MPI_STATUS_IGNORE);
            for (int there = 0; !there;)
                MPI_Iprobe(1, 1, WORLD, &there, MPI_STATUS_IGNORE);
            MPI_Recv(&value, 1, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
        } else {
            for (int tag = 0; tag < 2; tag++) {
                jitter();
                MPI_Send(&value, 1, MPI_INT, 0, tag, WORLD);
            }
        }
    }
    return MPI_Finalize();
}
