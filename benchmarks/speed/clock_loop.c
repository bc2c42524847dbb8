// clock_loop READINGS LINES: reads the clock so often, and then prints so many lines of 30 bytes, some with a timing.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    long readings = atol(arguments[1]), lines = atol(arguments[2]);
    MPI_Init(&count, &arguments);
    double start = MPI_Wtime(), now = start;
    for (long reading = 0; reading < readings; reading++) now = MPI_Wtime();
    printf("nanoseconds per reading: %.2f\n", (now - start) * 1e9 / readings);
    for (long line = 0; line < lines; line++) {
        if (line % 100) printf("step %7ld energy %9.3f\n", line, line * 0.001);
        else printf("step %7ld took %11.9f\n", line, MPI_Wtime() - start);
    }
    return MPI_Finalize();
}
