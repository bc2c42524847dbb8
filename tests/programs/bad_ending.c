// bad_ending HOW: after 100 round trips, rank 1 ends by `kill`, `abort`, `segfault`, `exit` or `truncate`, or both
// ranks `hang`. Every one of the 200 messages must be in the traces. With `late` rank 1 returns 3 after MPI_Finalize,
// and with `well` nothing goes wrong.
#include "case.h"
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

int main(int argc, char **argv) {
    start();
    const char *how = argv[argc - 1];
    int value = 0, pair[2] = {0};
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (int i = 0; i < 100; i++) {
        if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
        MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
    }
    MPI_Barrier(WORLD);
    if (!strcmp(how, "well") || !strcmp(how, "late")) return MPI_Finalize() + (rank == 1 && *how == 'l' ? 3 : 0);
    if (rank == 1 && !strcmp(how, "kill")) raise(SIGKILL);
    if (rank == 1 && !strcmp(how, "abort")) MPI_Abort(WORLD, 9);
    if (rank == 1 && !strcmp(how, "segfault")) *(volatile int *)NULL = 1;
    if (rank == 1 && !strcmp(how, "exit")) exit(1);
    if (rank == 0 && !strcmp(how, "truncate")) MPI_Send(pair, 2, MPI_INT, 1, 1, WORLD);
    if (rank == 1) fclose(fopen("hanging", "w"));
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 1, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
