// callers CASE: races and hangs that lie behind helpers. 3 ranks.
#include "case.h"
#include <stdint.h>
#include <string.h>

static int take(int tag) {
    int value;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE); // at: helper
    return value;
}

static void give(int tag) { MPI_Send(&rank, 1, MPI_INT, 0, tag, WORLD); }

static void harmless(void) {
    for (int i = 0; i < 2 && rank == 0; i++) take(1); // at: harmless
    if (rank > 0) give(1);
    MPI_Barrier(WORLD);
}

// Rank 2 sends once rank 0 has its first message, or at once if that is slow in coming.
static void guilty(void) {
    if (rank == 0) {
        int first = take(2); // at: guilty
        fclose(fopen("taken", "w"));
        if (take(2) < first) MPI_Abort(WORLD, 1);
    } else {
        for (int i = 0; i < 200 && rank == 2 && access("taken", F_OK); i++) sleep_ms(getenv("RACETRACE_PLAN") ? 0 : 100);
        give(2);
    }
    MPI_Barrier(WORLD);
}

static void my_recv(int from) {
    MPI_Recv(NULL, 0, MPI_INT, from, 9, WORLD, MPI_STATUS_IGNORE); // at: wrapper
}

static void stuck(void) {
    if (rank < 2) my_recv(1 - rank); // at: stuck
}

static void descend(int depth) {
    if (depth > 0) descend(depth - 1);
    else harmless();
}

static void deep(int depth) { descend(depth); }

// Its array brings the stack to one depth from any caller, and so covers an earlier caller's return address.
static void level(void) {
    static uintptr_t bottom;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (!bottom) bottom = here - 1024;
    char untouched[here - bottom];
    if (rank > 0) MPI_Send(untouched, 0, MPI_CHAR, 0, 3, WORLD);
    for (int i = 0; i < 2 && rank == 0; i++) MPI_Recv(untouched, 0, MPI_CHAR, MPI_ANY_SOURCE, 3, WORLD, MPI_STATUS_IGNORE);
    harmless();
}

static void large_frame(void) {
    volatile char line[512];
    line[0] = 0;
    level();
}

static void small_frame(void) { level(); }

int main(int argc, char **argv) {
    void (*frames[])(void) = {large_frame, small_frame};
    start();
    if (!strcmp(argv[1], "shared")) {
        for (int step = 0; step < 30; step++) step == 17 ? guilty() : harmless();
    }
    if (!strcmp(argv[1], "stuck")) stuck(); // at: main
    if (!strcmp(argv[1], "deep")) deep(atoi(argv[2]));
    for (int i = 0; i < 2 && !strcmp(argv[1], "frames"); i++) frames[i]();
    return MPI_Finalize();
}
