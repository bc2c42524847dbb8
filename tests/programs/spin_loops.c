// On two ranks: ways to write a loop that only spins. The first poll of each fails.
#include "go_ahead.h"

static int value, flag, place, is_released;
static MPI_Request request;
static MPI_Status status;

static void post(void) { MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request); }

static void release(void) {
    if (!is_released++) give_go_ahead();
}

static void plain(void) {
    for (post(), flag = 0; !flag; release()) MPI_Testany(1, &request, &place, &flag, &status);
}

static void first_try_written_out(void) {
    post();
    MPI_Test(&request, &flag, &status);
    while (!flag) {
        release();
        MPI_Test(&request, &flag, &status);
    }
}

static void first_try_without_status(void) {
    post();
    MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    while (flag == 0) {
        release();
        MPI_Test(&request, &flag, &status);
    }
}

static void both_tries_in_a_for(void) {
    post();
    for (MPI_Test(&request, &flag, &status); !flag;
         MPI_Test(&request, &flag, &status))
        release();
}

// As a compiler peels a loop: two calls, both on the line that uses the macro.
#define PEELED(poll) for (poll; !flag; poll) release()

static void peeled(void) {
    PEELED(MPI_Iprobe(1, 0, WORLD, &flag, &status));
    MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, &status);
}

static void unrolled(void) {
    post();
#pragma GCC unroll 4
    for (long tries = 0; tries < 1L << 40; tries++) {
        MPI_Test(&request, &flag, &status);
        if (flag) break;
        release();
    }
}

static int has_arrived(void) {
    MPI_Request_get_status(request, &flag, &status);
    return flag;
}

static void through_a_helper(void) {
    post();
    while (!has_arrived()) release();
    MPI_Wait(&request, &status);
}

int main(void) {
    void (*rounds[])(void) = {plain, first_try_written_out, first_try_without_status, both_tries_in_a_for,
                              peeled, unrolled, through_a_helper};
    start();
    for (size_t round = 0; round < sizeof rounds / sizeof *rounds; round++) {
        if (rank == 0) {
            is_released = 0;
            rounds[round]();
        } else {
            await_go_ahead();
            MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
        }
    }
    return MPI_Finalize();
}
