// One race changes what every rank does afterwards, and the busy ring that follows has
// far more events. Only the manager's receive is a source.
#include "case.h"

enum { TASKS = 20, ASK = 1, WORK = 2, STOP = 3 };

static void manage(void) {
    MPI_Status status;
    for (int task = 0; task < TASKS + size - 1; task++) {
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, ASK, WORLD, &status); // source: match-order
        MPI_Send(&task, 1, MPI_INT, status.MPI_SOURCE, task < TASKS ? WORK : STOP, WORLD);
    }
}

static void work(void) {
    MPI_Status status;
    int task;
    do {
        jitter();
        MPI_Send(NULL, 0, MPI_INT, 0, ASK, WORLD);
        MPI_Recv(&task, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, &status);
    } while (status.MPI_TAG == WORK);
}

int main(void) {
    start();
    if (rank == 0) manage(); else work();
    int value = rank;
    for (int step = 0; step < 100; step++)
        MPI_Sendrecv_replace(&value, 1, MPI_INT, (rank + 1) % size, 9, (rank + size - 1) % size, 9,
                             WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
