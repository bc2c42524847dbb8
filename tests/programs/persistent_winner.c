// Rank 1 always wins a race to rank 0, with the second start of a persistent send. The loser waits
// for a file, which MPI cannot see.
#include "case.h"

int main(void) {
    start();
    int value = rank;
    if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < 2; i++) {
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
            if (i == 0) fclose(fopen("race-is-won", "w"));
        }
        unlink("race-is-won");
    } else if (rank == 1) {
        MPI_Request request;
        MPI_Send_init(&value, 1, MPI_INT, 0, 0, WORLD, &request);
        for (int i = 0; i < 2; i++) MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    } else {
        while (access("race-is-won", F_OK) != 0) sleep_ms(1);
        MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
    }
    return MPI_Finalize();
}
