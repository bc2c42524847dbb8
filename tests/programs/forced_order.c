// Ranks 1 and 2 race to rank 0, and the environment's WINNER says who wins. The loser waits for a
// file, which MPI cannot see, so the race is real and yet its outcome is certain.
#include "case.h"

int main(void) {
    start();
    int value = rank;
    if (rank == 0) {
        for (int i = 0; i < 2; i++) {
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE); // source: match-order
            if (i == 0) fclose(fopen("race-is-won", "w"));
            printf("%d\n", value);
        }
        unlink("race-is-won");
    } else {
        while (rank != atoi(getenv("WINNER")) && access("race-is-won", F_OK) != 0) sleep_ms(1);
        MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
    }
    return MPI_Finalize();
}
