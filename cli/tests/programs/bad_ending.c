// bad_ending HOW: after 100 round trips, rank 1 ends by `kill`, `abort` or `segfault`, or both
// ranks `hang`. Every one of the 200 messages must be in the traces.
#include "case.h"
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

int main(int argc, char **argv) {
    start();
    const char *how = argv[argc - 1];
    int value = 0;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (int i = 0; i < 100; i++) {
        if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
        MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
    }
    MPI_Barrier(WORLD);
    if (rank == 1 && !strcmp(how, "kill")) raise(SIGKILL);
    if (rank == 1 && !strcmp(how, "abort")) MPI_Abort(WORLD, 9);
    if (rank == 1 && !strcmp(how, "segfault")) *(volatile int *)NULL = 1;
    if (rank == 1) fclose(fopen("hanging", "w"));
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 1, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
