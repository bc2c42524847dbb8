// Threads time their blocks of work, and the ranks append a line each to one log. Only timings and mixing vary.
// The environment's FIRST says which rank writes first.
#include "case.h"
#include <pthread.h>

static double seconds[24];
static int next;

static void *work(void *unused) {
    for (int block; (block = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED)) < 24;) {
        double before = MPI_Wtime();
        usleep(100 + 50 * (block % 5));
        seconds[block] = MPI_Wtime() - before;
    }
    return unused;
}

int main(void) {
    pthread_t threads[3];
    int first = getenv("FIRST") ? atoi(getenv("FIRST")) : 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &size);
    MPI_Comm_rank(WORLD, &rank);
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    for (int block = 0; block < 24 && rank == 0; block++) printf("block %d: %.9f\n", block, seconds[block]);
    for (int turn = 0; turn < 2; turn++, MPI_Barrier(WORLD)) {
        if (rank != (first + turn) % 2) continue;
        FILE *log = fopen("all.log", "a");
        fprintf(log, "rank %d is done\n", rank);
        fclose(log);
    }
    return MPI_Finalize();
}
