// Rank 0 takes a message from each other rank with a wildcard, and prints their order unless it is built with MENDED.
// The rank that SLOW names sends late. Built with UNSTEADY, it also prints something that no replay can repeat.
#include "case.h"

int main(void) {
    start();
    int value = 0;
    MPI_Status status;
    if (getenv("SLOW") && rank == atoi(getenv("SLOW"))) sleep_ms(300);
    if (rank > 0) MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
    for (int i = 1; rank == 0 && i < size; i++) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);
#ifndef MENDED
        printf("from %d\n", status.MPI_SOURCE);
#endif
    }
#ifdef UNSTEADY
    if (rank == 0 && system("cat /proc/sys/kernel/random/uuid") != 0) return 1;
#endif
    return MPI_Finalize();
}
