// Prints what every clock and random source gives, from before MPI_Init until after MPI_Finalize.
// With "waits" it also waits until deadlines, and with "spin" it reads the clock until one has passed.
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

static char text[4096], *end = text;

static void note(long long value) { end += sprintf(end, "%lld\n", value); }

static struct timespec in_a_moment(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    long nanos = now.tv_nsec + 20000000;
    return (struct timespec){now.tv_sec + nanos / 1000000000, nanos % 1000000000};
}

static void *read_all(void *unused) {
    struct timeval day;
    struct rusage usage;
    struct tms ticks;
    long long bytes;
    for (clockid_t clock = 0; clock <= CLOCK_BOOTTIME; clock++) note(in_a_moment(clock).tv_nsec);
    gettimeofday(&day, NULL), note(day.tv_usec);
    getrusage(RUSAGE_SELF, &usage), note(usage.ru_utime.tv_usec), note(usage.ru_maxrss);
    note(time(NULL)), note(clock()), note(times(&ticks)), note(arc4random());
    if (getrandom(&bytes, sizeof bytes, 0) > 0) note(bytes);
    if (getentropy(&bytes, sizeof bytes) == 0) note(bytes);
    if (read(open("/dev/urandom", O_RDONLY), &bytes, sizeof bytes) > 0) note(bytes);
    if (fread(&bytes, sizeof bytes, 1, fopen("/dev/urandom", "r")) > 0) note(bytes);
    return unused;
}

static void wait_for_deadlines(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    pthread_mutex_lock(&mutex);
    struct timespec until = in_a_moment(CLOCK_REALTIME);
    while (pthread_cond_timedwait(&condition, &mutex, &until) == 0) {}
    until = in_a_moment(CLOCK_REALTIME), note(sem_timedwait(&semaphore, &until));
    until = in_a_moment(CLOCK_MONOTONIC), note(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL));
}

int main(int count, char **arguments) {
    const char *how = count > 1 ? arguments[1] : "";
    pthread_t thread;
    long turns = 0;
    if (!*how) read_all(NULL);
    MPI_Init(NULL, NULL);
    double start = MPI_Wtime();
    if (!*how) pthread_create(&thread, NULL, read_all, NULL), pthread_join(thread, NULL);
    if (!strcmp(how, "waits")) wait_for_deadlines();
    if (!strcmp(how, "spin")) while (++turns < 2000000 ? MPI_Wtime() > -1 : MPI_Wtime() < start + 0.05) {}
    // A replay with LONGER set reads the clock more often than its recording did.
    for (double last = 0, until = start + 0.05; getenv("LONGER") && last < until;) {
        double now = MPI_Wtime();
        if (now < last) abort();
        last = now;
    }
    end += sprintf(end, "%ld turns in %.17g\n", turns, MPI_Wtime() - start);
    MPI_Finalize();
    if (!*how) read_all(NULL);
    return fputs(text, stdout) < 0;
}
