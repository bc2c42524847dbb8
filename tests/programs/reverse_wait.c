// Receives match in the order they were posted, whatever order they are completed in.
// The sizes differ, so a wrong pairing shows as sent bytes != received bytes.
#include "case.h"

int main(void) {
    start();
    char buffers[6][64] = {0};
    MPI_Request requests[6];
    for (int i = 0; i < 6; i++) {
        if (rank == 0)
            MPI_Irecv(buffers[i], 64, MPI_CHAR, 1, i % 2 ? MPI_ANY_TAG : 7, WORLD, &requests[i]);
        else
            MPI_Isend(buffers[i], i + 1, MPI_CHAR, 0, 7, WORLD, &requests[i]);
    }
    for (int i = 5; i >= 0; i--)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
