// request_reply STEPS [FRAMES]: in each step, every rank asks all others and answers them as their requests come.
// Each step has tags of its own. With FRAMES, the calls are made from that deep in the stack.
#include <mpi.h>
#include <stdlib.h>

enum { MOST_RANKS = 64 };

static int rank, size;

static void exchange(int step) {
    MPI_Request pending[2 * MOST_RANKS];
    int answers[MOST_RANKS], question, asking = 2 * step, answering = asking + 1;
    for (int other = 0; other < size - 1; other++) {
        MPI_Irecv(answers + other, 1, MPI_INT, MPI_ANY_SOURCE, answering, MPI_COMM_WORLD, pending + 2 * other);
        MPI_Isend(&rank, 1, MPI_INT, (rank + 1 + other) % size, asking, MPI_COMM_WORLD, pending + 2 * other + 1);
    }
    for (int left = size - 1; left > 0; left--) {
        MPI_Status asker;
        MPI_Probe(MPI_ANY_SOURCE, asking, MPI_COMM_WORLD, &asker);
        MPI_Recv(&question, 1, MPI_INT, asker.MPI_SOURCE, asking, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&question, 1, MPI_INT, asker.MPI_SOURCE, answering, MPI_COMM_WORLD);
    }
    MPI_Waitall(2 * (size - 1), pending, MPI_STATUSES_IGNORE);
    if (step % 10 == 9) MPI_Barrier(MPI_COMM_WORLD);
}

static void descend(int frames, int step) {
    if (frames > 0) descend(frames - 1, step); else exchange(step);
}

int main(int count, char **arguments) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < atoi(arguments[1]); step++) descend(count > 2 ? atoi(arguments[2]) : 0, step);
    return MPI_Finalize();
}
