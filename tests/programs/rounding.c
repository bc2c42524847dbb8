// Ranks gather their process ids and host names. Then rank 1 changes one number of a long array by NUDGE units in
// the last place, and a chaotic map, coupled by a sum, makes that difference grow.
#include "case.h"

#define LENGTH 10000

static void banner(void) {
    int id = getpid(), ids[16];
    char host[64] = "", hosts[16][64];
    gethostname(host, sizeof host - 1);
    MPI_Gather(&id, 1, MPI_INT, ids, 1, MPI_INT, 0, WORLD);
    MPI_Bcast(ids, size, MPI_INT, 0, WORLD);
    MPI_Gather(host, sizeof host, MPI_CHAR, hosts, sizeof host, MPI_CHAR, 0, WORLD);
}

int main(void) {
    static double field[LENGTH], sum[LENGTH];
    start();
    banner();
    for (int i = 0; i < LENGTH; i++) field[i] = 0.3 * rank;
    if (rank == 1) field[77] += atoi(getenv("NUDGE")) * 0x1p-54;
    for (int step = 0; step < 100; step++) {
        MPI_Allreduce(field, sum, LENGTH, MPI_DOUBLE, MPI_SUM, WORLD);
        for (int i = 0; i < LENGTH; i++) field[i] = 4 * sum[i] * (1 - sum[i]) / size;
    }
    return MPI_Finalize();
}
