// out_of_sight HOW: makes a `request` of its own, or communicates in a callback of Comm_free (`free`), or in
// a callback of MPI_Finalize (`finalize`).
#include "case.h"
#include <string.h>

static int exchange(MPI_Comm comm, int key, void *value, void *state) {
    int data = 0;
    return MPI_Sendrecv_replace(&data, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static int succeed(void) { return MPI_SUCCESS; }

int main(int argc, char **argv) {
    start();
    const char *how = argv[argc - 1];
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, exchange, &key, NULL);
    if (!strcmp(how, "finalize")) MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    if (!strcmp(how, "free")) {
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        MPI_Comm_set_attr(comm, key, NULL);
        MPI_Comm_free(&comm);
    }
    if (!strcmp(how, "request")) {
        MPI_Request request;
        MPI_Grequest_start((void *)succeed, (void *)succeed, (void *)succeed, NULL, &request);
        MPI_Grequest_complete(request), MPI_Request_free(&request);
    }
    return MPI_Finalize();
}
