// Each rank prints a line. The environment's FIRST says which rank begins: the other waits until the launcher has
// passed that line on. With "swapped", rank 0 prints both lines itself, in that order.
#include "case.h"

int main(int count, char **arguments) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    int first = getenv("FIRST") ? atoi(getenv("FIRST")) : -1;
    if (count > 1) {
        if (rank == 0) printf("rank %d is done\nrank %d is done\n", first == 1, first != 1);
        return MPI_Finalize();
    }
    while (first >= 0 && rank != first && system("test -s \"$RACETRACE_RUN/stdout\"") != 0) sleep_ms(1);
    printf("rank %d is done\n", rank);
    fflush(stdout);
    return MPI_Finalize();
}
