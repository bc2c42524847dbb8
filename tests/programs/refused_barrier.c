// Stands in for a kernel that offers membarrier and later refuses it, on which the recorder panics
// when a second thread calls MPI. Link it with -rdynamic. It prints the messages that it gets.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>

static int refuses;

long syscall(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_membarrier) return -refuses;
    return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
}

static void *send(void *value) {
    static MPI_Request request;
    MPI_Isend(value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    return &request;
}

int main(void) {
    int provided, sent = 42, received, more;
    void *request;
    pthread_t thread;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    refuses = 1;
    pthread_create(&thread, NULL, send, &sent);
    pthread_join(thread, &request);
    MPI_Recv(&received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(request, MPI_STATUS_IGNORE);
    MPI_Iprobe(0, 0, MPI_COMM_WORLD, &more, MPI_STATUS_IGNORE);
    printf("%d and %d more\n", received, more);
    return MPI_Finalize();
}
