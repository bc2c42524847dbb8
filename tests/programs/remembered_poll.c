// remembered_poll HOW: rank 0 only spins on one poll, and acts on how often it had to retry another. 2 ranks.
// Neither ever fails, except with `early`: linked with late_sender.c, the second then fails in every run.
#include "go_ahead.h"
#include <string.h>

static MPI_Request request;

static void post(int is_late) {
    if (rank == 0) MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, &request);
    if (rank == 1 && is_late) await_go_ahead();
    if (rank == 1) MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD);
    if (!is_late) MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
    start();
    const char *how = argv[argc - 1];
    int is_done = rank, failures = 0;
    for (post(0); !is_done;) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);

    for (post(!strcmp(how, "early")), is_done = rank; !is_done; failures += !is_done) {
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE); // races
        if (failures == 50 && !strcmp(how, "give-up")) MPI_Abort(WORLD, 1);
    }
    if (rank == 0 && !strcmp(how, failures ? "abort" : "early")) MPI_Abort(WORLD, 1);
    MPI_Bcast(&failures, 1, MPI_INT, 0, WORLD);
    if (failures && !strcmp(how, "barrier")) MPI_Barrier(WORLD);
    return MPI_Finalize();
}
