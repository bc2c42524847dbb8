// Two functions with frames of one size reach MPI_Barrier through one helper, in turn. So the
// barrier's return address and stack pointer are the same for both.
#include "case.h"

#define SEPARATE __attribute__((noipa))

static volatile int work;

SEPARATE static void helper(void) { MPI_Barrier(WORLD), work++; }
SEPARATE static void first(void) { helper(), work++; }
SEPARATE static void second(void) { helper(), work++; }

int main(void) {
    start();
    void (*volatile callers[])(void) = {first, second, second};
    for (volatile int turn = 0; turn < 9; turn++) callers[turn % 3]();
    return MPI_Finalize();
}
