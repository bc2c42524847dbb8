// Two wildcard exchanges in a row share a tag, so a fast rank's second message can be taken in a slow
// rank's first round. The work between the rounds hides this in nearly every run.
//
//     mpicc -g exchange.c -o exchange
//     racetrace record --runs 1 --out runs -- mpirun -np 3 ./exchange
//     racetrace confirm runs
//
// `./exchange mended` gives each round its own tag. Messages of one round still arrive in any order,
// which does no harm.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct message {
    int round, cells;
};

static int rank, size;

// Tells every other rank how many cells this one has, and returns the number on all ranks.
static int exchange(int round, int tag, int cells) {
    struct message own = {round, cells}, other;
    MPI_Request *sends = malloc(size * sizeof *sends);
    for (int i = 1; i < size; i++)
        MPI_Isend(&own, 2, MPI_INT, (rank + i) % size, tag, MPI_COMM_WORLD, &sends[i - 1]);

    for (int i = 1; i < size; i++) {
        MPI_Status status;
        MPI_Recv(&other, 2, MPI_INT, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &status);
        if (other.round != round) {
            fprintf(stderr, "rank %d is in round %d, but took rank %d's message of round %d\n", rank, round,
                    status.MPI_SOURCE, other.round);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
        cells += other.cells;
    }
    for (int i = 1; i < size; i++) MPI_Wait(&sends[i - 1], MPI_STATUS_IGNORE);
    free(sends);
    return cells;
}

int main(int argc, char **argv) {
    int mended = argc == 2 && strcmp(argv[1], "mended") == 0;
    if (argc > 1 && !mended) {
        fprintf(stderr, "usage: %s [mended]\n", argv[0]);
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);

    int coarse = exchange(1, 1, 100 + rank);
    usleep(200000); // stands for refining the mesh
    int fine = exchange(2, mended ? 2 : 1, 8 * (100 + rank));

    if (rank == 0) printf("%d cells refined into %d\n", coarse, fine);
    return MPI_Finalize();
}
