// out_of_sight HOW: communicates through a `window`, in a callback of Comm_free (`free`), or in
// a callback of MPI_Finalize (`finalize`).
#include "case.h"
#include <string.h>

static int exchange(MPI_Comm comm, int key, void *value, void *state) {
    int data = 0;
    return MPI_Sendrecv_replace(&data, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    start();
    const char *how = argv[argc - 1];
    int key, *cell;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, exchange, &key, NULL);
    if (!strcmp(how, "finalize")) MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    if (!strcmp(how, "free")) {
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        MPI_Comm_set_attr(comm, key, NULL);
        MPI_Comm_free(&comm);
    }
    if (!strcmp(how, "window")) {
        MPI_Win window;
        MPI_Win_allocate(16, sizeof(int), MPI_INFO_NULL, WORLD, &cell, &window);
        MPI_Win_fence(0, window);
        MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
        MPI_Win_fence(0, window);
        if (*cell != 1 - rank) return 1;
        MPI_Win_free(&window);
    }
    return MPI_Finalize();
}
