// ignored_statuses [fatal], on one rank: completes a truncated receive and a sound one in every way
// that ignores their statuses, and prints all that the program can see of it.
#include "case.h"

static int raised;
static void note(MPI_Comm *comm, int *code, ...) { MPI_Error_class(*code, &raised); }

static int complete(int way, MPI_Request *requests) {
    int flag, count, indices[2];
    switch (way) {
    case 0: return MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    case 1: return MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE);
    case 2: return MPI_Waitsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
    case 3: return MPI_Testsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
    case 4: return MPI_Waitany(2, requests, indices, MPI_STATUS_IGNORE);
    case 5: return MPI_Testany(2, requests, indices, &flag, MPI_STATUS_IGNORE);
    case 6: return MPI_Wait(requests, MPI_STATUS_IGNORE);
    default: return MPI_Test(requests, &flag, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv) {
    int out[2] = {0}, in[2][2], class;
    MPI_Errhandler handler;
    MPI_Comm comm;
    start();
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(note, &handler);
    for (int i = 0; i < 3 && argc == 1; i++) MPI_Comm_set_errhandler((MPI_Comm[]){comm, WORLD, MPI_COMM_SELF}[i], handler);
    for (int persistent = 1; persistent >= 0; persistent--) {
        for (int way = 0; way < 16; way++) {
            MPI_Request requests[2];
            int source = way % 2 ? MPI_ANY_SOURCE : 0;
            for (int i = 0; i < 2; i++) {
                (persistent ? MPI_Recv_init : MPI_Irecv)(in[i], 1 + i, MPI_INT, source, i, comm, &requests[i]);
                if (persistent) MPI_Start(&requests[i]);
                MPI_Send(out, 2 - i, MPI_INT, 0, i, comm);
            }
            raised = 0;
            MPI_Error_class(complete(way / 2, requests), &class);
            printf("%d %d: returned %d, raised %d, freed %d %d\n", persistent, way, class, raised,
                   requests[0] == MPI_REQUEST_NULL, requests[1] == MPI_REQUEST_NULL);
            MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
        }
    }
    return MPI_Finalize();
}
