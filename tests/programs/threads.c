// Four threads per rank call MPI at once, each on its own tag.
#include "case.h"
#include <pthread.h>

static void *exchange(void *argument) {
    int tag = (int)(long)argument;
    char buffer[256] = {0};
    for (int i = 0; i < 200; i++) {
        MPI_Request request;
        if (rank == 0)
            MPI_Isend(buffer, 1 + i, MPI_CHAR, 1, tag, WORLD, &request);
        else
            MPI_Irecv(buffer, 256, MPI_CHAR, 0, tag, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return NULL;
}

int main(void) {
    int provided;
    pthread_t threads[4];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    for (long t = 0; t < 4; t++) pthread_create(&threads[t], NULL, exchange, (void *)t);
    for (int t = 0; t < 4; t++) pthread_join(threads[t], NULL);
    return MPI_Finalize();
}
