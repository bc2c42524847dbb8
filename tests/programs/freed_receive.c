// freed_receive named|seen: a receive is freed before the steps, and takes the first message of their channel.
#include "case.h"
#include <dlfcn.h>

int main(int count, char **arguments) {
    start();
    void (*mark)(unsigned long) = dlsym(RTLD_DEFAULT, "racetrace_step");
    static int first;
    int value = 0, is_named = !strcmp(arguments[count - 1], "named");
    if (rank == 0) {
        MPI_Request request;
        MPI_Irecv(&first, 1, MPI_INT, is_named ? 1 : MPI_ANY_SOURCE, 0, WORLD, &request);
        for (int is_done = is_named; !is_done;) MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    } else {
        MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
    }
    for (int step = 0; step < 8; step++) {
        mark(step);
        if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
        else MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
    }
    return MPI_Finalize();
}
