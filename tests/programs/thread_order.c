// thread_order CASE, on two ranks. Lines that a finding must name end in its case.
#include "turns.h"
#include <omp.h>
#include <pthread.h>
#include <string.h>

static void *send_own_number(void *party) {
    int number = (long)party;
    await_turn(number);
    MPI_Send(&number, 1, MPI_INT, 1, 0, WORLD); // one_channel
    end_turn(number);
    return NULL;
}

static void two_senders(int overlap) {
    pthread_t threads[2];
    int numbers[2];
    for (long party = 0; rank == 0 && party < 2; party++) {
        pthread_create(threads + party, NULL, send_own_number, (void *)(party + 1));
        if (!overlap) pthread_join(threads[party], NULL);
    }
    for (int party = 0; party < 2; party++) {
        if (rank == 0 && overlap) pthread_join(threads[party], NULL);
        if (rank == 1) MPI_Recv(numbers + party, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 1) printf("%d %d\n", numbers[0], numbers[1]);
}

static void one_channel(void) { two_senders(1); }
static void joined(void) { patience = 0, two_senders(0); }

// Another thread makes each step's call, and which one depends on the leader.
static void relay(void) {
#pragma omp parallel num_threads(3)
    for (int step = 0; step < 4; step++) {
        int out = step, in;
        if (omp_get_thread_num() == step * leader % 3)
            MPI_Sendrecv(&out, 1, MPI_INT, 1 - rank, 0, &in, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
#pragma omp barrier
    }
}

static void exchange(int out) {
    int in;
    MPI_Sendrecv(&out, 1, MPI_INT, 1 - rank, 0, &in, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (in != out) MPI_Abort(WORLD, 4);
}

// The creator sleeps, so that other threads take its tasks.
static void tasks(void) {
#pragma omp parallel num_threads(3)
    {
#pragma omp single
        for (int step = 0; step < 9; step += 4) {
            exchange(step);
#pragma omp task
            exchange(step + 1);
            sleep_ms(leader);
#pragma omp taskwait
#pragma omp taskgroup
            {
#pragma omp task depend(out : step)
                exchange(step + 2);
#pragma omp task depend(in : step)
                exchange(step + 3);
                sleep_ms(leader);
            }
        }
#pragma omp single
#pragma omp task
        exchange(20);
#pragma omp master
        exchange(21);
    }
}

#define CASE(name) if (!strcmp(arguments[1], #name)) name()

int main(int count, char **arguments) {
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &size);
    MPI_Comm_rank(WORLD, &rank);
    read_turns();
    CASE(one_channel); CASE(joined); CASE(relay); CASE(tasks);
    if (rank == 0) unlink("led");
    return MPI_Finalize();
}
