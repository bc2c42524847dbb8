// Writes the senders to result.dat in the order of arrival, and aborts if rank 2 comes first. 3 ranks.
// It also aborts unless it is the first to make the file "once".
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, sender;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    FILE *file = rank == 0 ? fopen("result.dat", "w") : NULL;
    if (rank == 0 && !fopen("once", "wx")) abort();
    if (rank == 0) {
        for (int turn = 1; turn <= 2; turn++) {
            MPI_Recv(&sender, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            fprintf(file, "%d\n", sender);
            fflush(file);
            if (sender != turn) abort();
        }
    } else {
        // While the file "recording" exists, rank 2 waits for the first line, by an order that MPI knows nothing of.
        struct stat result;
        while (rank == 2 && !access("recording", F_OK) && (stat("result.dat", &result) || !result.st_size)) usleep(1000);
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
