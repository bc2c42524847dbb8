// chatter COUNT: each rank but 0 sends COUNT messages to rank 0, which prints the first line of its
// standard input. With one rank, it sends them to itself.
#include "case.h"

#ifndef EXTRA
#define EXTRA 0
#endif

int main(int argc, char **argv) {
    start();
    int count = atoi(argv[argc - 1]) + EXTRA, value = 0;
    char line[100];
    for (int i = 0; i < count; i++) {
        if (size == 1) MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank > 0) MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
        for (int from = 1; rank == 0 && from < size; from++)
            MPI_Recv(&value, 1, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 0 && getenv("READS_INPUT") && fgets(line, sizeof line, stdin)) printf("read %s", line);
    return MPI_Finalize();
}
