// Rank 0's loop fails in every run and then succeeds, but would give up after 100 tries. 2 ranks.
#include "go_ahead.h"

int main(void) {
    start();
    int is_there = 0;
    if (rank == 1) {
        await_go_ahead();
        MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
        fclose(fopen("sent", "w"));
        return MPI_Finalize();
    }
    for (int tries = 0; !is_there && tries < 100; tries++) {
        MPI_Iprobe(1, 0, WORLD, &is_there, MPI_STATUS_IGNORE); // races
        if (tries > 0) continue;
        give_go_ahead();
        while (unlink("sent") != 0) sleep_ms(1);
    }
    if (!is_there) MPI_Abort(WORLD, 1);
    MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
