// Each argument adds one reason for the results to differ from run to run, or one thing that looks like it.
// If WINNER is set, that rank wins each race: the other waits for a file, which MPI cannot see.
#include "case.h"
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/random.h>

static void send_in_turn(int tag) {
    const char *winner = getenv("WINNER");
    while (winner && rank != atoi(winner) && unlink(tag ? "won-1" : "won-0") != 0) sleep_ms(1);
    MPI_Send(&rank, 1, MPI_INT, 0, tag, WORLD);
}

static void release_loser(int tag) {
    if (getenv("WINNER")) fclose(fopen(tag ? "won-1" : "won-0", "w"));
}

static void innocent_race(void) {
    int sum = 0, part;
    for (int i = 0; rank == 0 && i < 2; i++, sum += part) {
        MPI_Recv(&part, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        if (i == 0) release_loser(0);
    }
    if (rank) send_in_turn(0); else printf("sum %d\n", sum);
}

static void race(void) {
    int digits = 0, part;
    for (int i = 0; rank == 0 && i < 2; i++, digits = 10 * digits + part) {
        MPI_Recv(&part, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE); // cause: race
        if (i == 0) release_loser(1);
    }
    if (rank) send_in_turn(1); else printf("digits %d\n", digits);
}

static void timer(void) {
    double before = MPI_Wtime();
    sleep_ms(2);
    printf("%.9f\n", MPI_Wtime() - before);
}

static void stamp(void) {
    char host[256];
    time_t now = time(NULL);
    gethostname(host, sizeof host);
    printf("process %d on %s at %s", getpid(), host, ctime(&now));
}

static void clock_seed(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now); // cause: clock
    printf("time to solution: %.12f s\n", 1.0 / (1 + (now.tv_nsec * 2654435761u + now.tv_sec) % 1000000007 / 1e9));
}

// Both are computed from a duration, and neither is one.
static void steered(int is_seed) {
    double before = MPI_Wtime();
    sleep_ms(2);
    unsigned long long nanos = (MPI_Wtime() - before) * 1e9;
    if (is_seed) for (int i = 1; i < 9; i++) printf("mean %.15f\n", 0.5 + nanos * nanos * i % 1000003 / 3e7);
    else printf("energy %.17g\n", 1 + nanos % 1000003 * 1e-15);
}

static void random_seed(int is_saved) {
    unsigned long long seed, unused;
    getrandom(&unused, sizeof unused, 0);
    getrandom(&seed, sizeof seed, 0); // cause: random
    if (!is_saved) printf("seed %llu\n", seed);
    FILE *file = fopen("state.bin", "w");
    fputc(0, file);
    fwrite(&seed, is_saved ? sizeof seed : 0, 1, file);
    fclose(file);
}

static void earlier_file(void) {
    int count = 0;
    FILE *file = fopen("count", "r"); // cause: files
    if (file && fscanf(file, "%d", &count)) fclose(file);
    fprintf(file = fopen("count", "w"), "%d\n", count + 1);
    fclose(file);
}

// The heap keeps a scrambled address in a block that was freed.
static void unset_memory(void) {
    void *volatile block = malloc(40);
    free(block);
    printf("unset %llx\n", *(volatile unsigned long long *)malloc(40) * 31);
}

// No replay gives back what a file held.
static void out_of_reach(void) {
    char text[64] = "";
    int file = open("/proc/sys/kernel/random/uuid", O_RDONLY);
    if (read(file, text, 36) > 0) puts(text);
}

int main(int count, char **arguments) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    for (char **how = arguments + 1; *how; how++) {
        if (!strcmp(*how, "innocent-race")) innocent_race();
        if (!strcmp(*how, "race")) race();
        if (rank != 0) continue;
        if (!strcmp(*how, "timer")) timer();
        if (!strcmp(*how, "stamp")) stamp();
        if (!strcmp(*how, "clock")) clock_seed();
        if (!strcmp(*how, "seeded-by-duration")) steered(1);
        if (!strcmp(*how, "rounded-by-duration")) steered(0);
        if (!strcmp(*how, "random")) random_seed(0);
        if (!strcmp(*how, "saved-random")) random_seed(1);
        if (!strcmp(*how, "files")) earlier_file();
        if (!strcmp(*how, "addresses")) printf("key %llu\n", (unsigned long long)(uintptr_t)&count * 31);
        if (!strcmp(*how, "heap")) printf("blocks %p %p\n", malloc(8), malloc(3000));
        if (!strcmp(*how, "uninitialised")) unset_memory();
        if (!strcmp(*how, "process")) printf("key %ld\n", getpid() * 1000003L); // cause: process
        if (!strcmp(*how, "unknown")) out_of_reach();
    }
    return MPI_Finalize();
}
