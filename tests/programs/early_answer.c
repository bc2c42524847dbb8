// early_answer HOW: rank 0 polls for a message that has already been received, so the poll never fails.
// With `spin` it would only poll again, with `wait` it would send another reply, and with `crash` it would abort. 2 ranks.
#include "case.h"
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    start();
    const char *how = argv[argc - 1];
    int is_done = 0;
    MPI_Request request;
    if (rank == 1) {
        MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD);
        MPI_Barrier(WORLD);
        MPI_Recv(NULL, 0, MPI_INT, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
        return MPI_Finalize();
    }
    MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    do MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    while (!is_done && !strcmp(how, "spin"));
    FILE *result = fopen("result", "w");
    fprintf(result, "%d", is_done);
    fclose(result);
    if (!is_done && !strcmp(how, "crash")) abort();
    if (!is_done) MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_INT, 1, is_done, WORLD);
    return MPI_Finalize();
}
