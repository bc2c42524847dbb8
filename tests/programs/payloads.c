// Moves data in every way on three ranks, amid random bytes that are no part of it. Before each hash
// is due, a rank writes the bytes that it must cover to expected.RANK: "sent" or "received", then hex.
#include "case.h"
#include <float.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

#define IGNORE MPI_STATUS_IGNORE
#define INTS(...) (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__})
#define SENT(...) expect("sent", INTS(__VA_ARGS__))
#define RECEIVED(...) expect("received", INTS(__VA_ARGS__))
// For arguments that MPI ignores.
#define WILD ((void *)8)
#define NO_TYPE MPI_DATATYPE_NULL

static FILE *expected;
static int next, last, out[16], in[16];
static MPI_Request requests[4];

static void expect(const char *direction, const void *data, size_t bytes) {
    fprintf(expected, "%s ", direction);
    for (size_t i = 0; i < bytes; i++) fprintf(expected, "%02x", ((const unsigned char *)data)[i]);
    fprintf(expected, "\n");
}

static void litter(void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) ((char *)data)[i] = random();
}

// Rank r sends 100 r + i from place i.
static int of(int sender, int place) { return 100 * sender + place; }
static int own(int place) { return of(rank, place); }

static void reset(void) {
    litter(in, sizeof in);
    for (int i = 0; i < 16; i++) out[i] = own(i);
}

static void messages(void) {
    reset(), SENT(own(0), own(1)), RECEIVED(of(last, 0), of(last, 1));
    MPI_Sendrecv(out, 2, MPI_INT, next, 0, in, 16, MPI_INT, last, 0, WORLD, IGNORE);
    reset(), SENT(own(0)), RECEIVED(of(last, 0));
    MPI_Sendrecv_replace(out, 1, MPI_INT, next, 0, last, 0, WORLD, IGNORE);
    MPI_Sendrecv(in, 2, MPI_INT, MPI_PROC_NULL, 0, out, 2, MPI_INT, MPI_PROC_NULL, 0, WORLD, IGNORE);

    reset();
    MPI_Recv_init(in, 16, MPI_INT, last, 0, WORLD, &requests[0]);
    MPI_Send_init(out, 1, MPI_INT, next, 0, WORLD, &requests[1]);
    for (int round = 0; round < 2; round++) {
        out[0] = own(round), SENT(own(round)), RECEIVED(of(last, round));
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);

    MPI_Message message;
    reset(), SENT(own(1)), SENT(own(2)), RECEIVED(of(last, 1)), RECEIVED(of(last, 2));
    for (int i = 1; i < 3; i++) MPI_Isend(out + i, 1, MPI_INT, next, 0, WORLD, &requests[i]);
    MPI_Mprobe(last, 0, WORLD, &message, IGNORE);
    MPI_Mrecv(in, 4, MPI_INT, &message, IGNORE);
    MPI_Mprobe(last, 0, WORLD, &message, IGNORE);
    MPI_Imrecv(in, 4, MPI_INT, &message, &requests[0]);
    for (int done = 0; !done;) MPI_Request_get_status(requests[0], &done, IGNORE);
    in[0] = -1;
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);

    MPI_Irecv(in, 1, MPI_INT, last, 99, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], IGNORE);
}

// The receive is over when its buffer becomes unreadable, so only a hash would touch it.
static void unreadable(void) {
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    reset(), SENT(own(0));
    MPI_Irecv(page, 1, MPI_INT, rank, 0, WORLD, &requests[0]);
    MPI_Ssend(out, 1, MPI_INT, rank, 0, WORLD);
    mprotect(page, 4096, PROT_NONE);
    MPI_Wait(&requests[0], IGNORE);
}

static void derived_types(void) {
    MPI_Datatype type;
    MPI_Type_vector(2, 1, 2, MPI_INT, &type), MPI_Type_commit(&type);
    // One and a half items arrive, after the type is freed.
    reset(), SENT(own(0), own(1), own(2)), RECEIVED(of(last, 0), of(last, 1), of(last, 2));
    MPI_Irecv(in, 3, type, last, 0, WORLD, &requests[0]);
    MPI_Type_free(&type);
    MPI_Send(out, 3, MPI_INT, next, 0, WORLD);
    MPI_Wait(&requests[0], IGNORE);

    MPI_Aint places[2];
    MPI_Get_address(&out[5], &places[0]), MPI_Get_address(&out[1], &places[1]);
    MPI_Type_create_hindexed(2, (int[]){1, 2}, places, MPI_INT, &type), MPI_Type_commit(&type);
    reset(), SENT(own(5), own(1), own(2)), RECEIVED(of(last, 5), of(last, 1), of(last, 2));
    MPI_Sendrecv(MPI_BOTTOM, 1, type, next, 0, in, 3, MPI_INT, last, 0, WORLD, IGNORE);
    MPI_Type_free(&type);

    // Long enough to be packed in pieces.
    static int wide[200000], dense[100000];
    litter(wide, sizeof wide);
    for (int i = 0; i < 100000; i++) dense[i] = wide[2 * i] = i;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type), MPI_Type_commit(&type);
    expect("sent", dense, sizeof dense), expect("received", dense, sizeof dense);
    MPI_Sendrecv(wide, 100000, type, 0, 0, dense, 100000, MPI_INT, 0, 0, MPI_COMM_SELF, IGNORE);
    MPI_Type_free(&type);
}

static void padded_types(void) {
    struct item {
        char mark;
        long double values[2];
        struct { short value; int index; } pair;
    } items[2], copies[2];
    const size_t stored = sizeof(long double), significant = LDBL_MANT_DIG == 64 ? 10 : stored;
    char packed[2 * sizeof *items] = {0}, *end = packed;
    litter(items, sizeof items);
    for (struct item *item = items; item < items + 2; item++) {
        *end++ = item->mark;
        for (int i = 0; i < 2; i++) memcpy(end, &item->values[i], significant), end += stored;
        memcpy(end, &item->pair.value, 2), memcpy(end + 2, &item->pair.index, 4), end += 6;
    }
    MPI_Datatype two, type;
    MPI_Aint places[] = {offsetof(struct item, mark), offsetof(struct item, values), offsetof(struct item, pair)};
    MPI_Type_contiguous(2, MPI_LONG_DOUBLE, &two);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, places, (MPI_Datatype[]){MPI_CHAR, two, MPI_SHORT_INT}, &type);
    MPI_Type_commit(&type), MPI_Type_free(&two);
    expect("sent", packed, end - packed), expect("received", packed, end - packed);
    MPI_Sendrecv(items, 2, type, rank, 0, copies, 2, type, rank, 0, WORLD, IGNORE);
    MPI_Type_free(&type);
    expect("sent", packed + 1, 2 * stored), expect("received", packed + 1, 2 * stored);
    MPI_Sendrecv(items->values, 2, MPI_LONG_DOUBLE, rank, 0, copies, 2, MPI_LONG_DOUBLE, rank, 0, WORLD, IGNORE);
    expect("sent", end - 6, 6), expect("received", end - 6, 6);
    MPI_Sendrecv(&items[1].pair, 1, MPI_SHORT_INT, rank, 0, copies, 1, MPI_SHORT_INT, rank, 0, WORLD, IGNORE);
}

static int counts[] = {1, 0, 2}, offsets[] = {7, 5, 1};

static void rooted(void) {
    reset(), rank == 1 ? SENT(100, 101) : RECEIVED(100, 101);
    MPI_Bcast(out, 2, MPI_INT, 1, WORLD);
    reset();
    if (rank == 2) {
        in[2] = 200, SENT(200), RECEIVED(0, 100, 200);
        MPI_Gather(MPI_IN_PLACE, -1, NO_TYPE, in, 1, MPI_INT, 2, WORLD);
        reset(), SENT(200, 201), RECEIVED(0, 200, 201);
        MPI_Gatherv(out, 2, MPI_INT, in, counts, offsets, MPI_INT, 2, WORLD);
        SENT(207, 201, 202);
        MPI_Scatterv(out, counts, offsets, MPI_INT, MPI_IN_PLACE, -1, NO_TYPE, 2, WORLD);
        SENT(200, 201, 202), RECEIVED(202);
        MPI_Scatter(out, 1, MPI_INT, in, 1, MPI_INT, 2, WORLD);
        SENT(200), RECEIVED(300);
        MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, 2, WORLD);
    } else {
        SENT(own(0)), MPI_Gather(out, 1, MPI_INT, WILD, 1, NO_TYPE, 2, WORLD);
        expect("sent", out, counts[rank] * sizeof(int));
        MPI_Gatherv(out, counts[rank], MPI_INT, WILD, WILD, WILD, NO_TYPE, 2, WORLD);
        expect("received", (int[]){207}, counts[rank] * sizeof(int));
        MPI_Scatterv(WILD, WILD, WILD, NO_TYPE, in, counts[rank], MPI_INT, 2, WORLD);
        RECEIVED(of(2, rank)), MPI_Scatter(WILD, 1, NO_TYPE, in, 1, MPI_INT, 2, WORLD);
        SENT(own(0)), MPI_Reduce(out, WILD, 1, MPI_INT, MPI_SUM, 2, WORLD);
    }
}

static void rootless(void) {
    reset(), memcpy(in + offsets[rank], out, counts[rank] * sizeof(int));
    expect("sent", out, counts[rank] * sizeof(int)), RECEIVED(0, 200, 201);
    MPI_Iallgatherv(MPI_IN_PLACE, -1, NO_TYPE, in, counts, offsets, MPI_INT, WORLD, &requests[0]);
    MPI_Wait(&requests[0], IGNORE);
    reset(), SENT(own(0), own(1), own(2)), RECEIVED(of(0, rank), of(1, rank), of(2, rank));
    MPI_Alltoall(MPI_IN_PLACE, -1, NO_TYPE, out, 1, MPI_INT, WORLD);
    int ones[] = {1, 1, 1}, place = offsets[rank];
    reset(), SENT(own(7), own(5), own(1)), RECEIVED(of(0, place), of(1, place), of(2, place));
    MPI_Alltoallv(out, ones, offsets, MPI_INT, in, ones, offsets, MPI_INT, WORLD);
    MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT};
    reset(), SENT(own(7), own(5), own(1)), RECEIVED(of(0, place), of(1, place), of(2, place));
    MPI_Alltoallw(out, ones, (int[]){28, 20, 4}, types, in, ones, (int[]){0, 8, 16}, types, WORLD);
    reset(), SENT(own(0), own(1)), RECEIVED(300, 303);
    MPI_Allreduce(MPI_IN_PLACE, out, 2, MPI_INT, MPI_SUM, WORLD);
    reset(), SENT(own(0), own(1), own(2));
    expect("received", rank ? (int[]){303, 306} : (int[]){300}, counts[rank] * sizeof(int));
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
    SENT(own(0), own(1), own(2)), RECEIVED(300 + 3 * rank);
    MPI_Reduce_scatter_block(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, WORLD);
    reset(), SENT(own(0)), RECEIVED(own(0)), MPI_Scan(out, in, 1, MPI_INT, MPI_MAX, WORLD);
    SENT(own(0));
    if (rank > 0) RECEIVED(of(last, 0));
    MPI_Exscan(out, in, 1, MPI_INT, MPI_MAX, WORLD);
}

static void other_communicators(void) {
    MPI_Comm line, half, between;
    MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line);
    size_t skipped = rank == 0, bytes = (rank == 1 ? 2 : 1) * sizeof(int);
    reset(), SENT(own(0)), expect("received", (int[]){of(last, 0), of(next, 0)} + skipped, bytes);
    MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, line);
    MPI_Datatype types[] = {MPI_INT, MPI_INT};
    MPI_Aint places[] = {12, 4};
    reset(), expect("sent", (int[]){own(3), own(1)} + skipped, bytes);
    expect("received", (int[]){of(last, 1), of(next, 3)} + skipped, bytes);
    MPI_Neighbor_alltoallw(out, (int[]){1, 1}, places, types, in, (int[]){1, 1}, places, types, line);

    MPI_Comm_split(WORLD, rank == 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == 2 ? 0 : 2, 0, &between);
    reset();
    if (rank == 0) RECEIVED(200);
    if (rank == 2) SENT(200);
    MPI_Gather(out, 1, MPI_INT, in, 1, MPI_INT, (int[]){MPI_ROOT, MPI_PROC_NULL, 0}[rank], between);
}

#if MPI_VERSION >= 4
static void newer_calls(void) {
    MPI_Datatype type;
    MPI_Type_vector_c(2, 1, 2, MPI_INT, &type), MPI_Type_commit(&type);
    reset(), SENT(own(0), own(2)), RECEIVED(of(last, 0), of(last, 2));
    MPI_Sendrecv_c(out, 1, type, next, 0, in, 2, MPI_INT, last, 0, WORLD, IGNORE);
    MPI_Type_free(&type);

    MPI_Allreduce_init(out, in, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
    for (int round = 1; round < 3; round++) {
        out[0] = round, SENT(round), RECEIVED(3 * round);
        MPI_Start(&requests[0]), MPI_Wait(&requests[0], IGNORE);
    }
    MPI_Request_free(&requests[0]);

    MPI_Psend_init(out, 2, 1, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, 2, 1, MPI_INT, last, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    out[0] = 41, out[1] = 42, SENT(41, 42), RECEIVED(41, 42);
    MPI_Pready_range(0, 1, requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}
#endif

int main(void) {
    start();
    char name[32];
    sprintf(name, "expected.%d", rank);
    expected = fopen(name, "w");
    next = (rank + 1) % size, last = (rank + size - 1) % size;
    messages(), unreadable(), derived_types(), padded_types(), rooted(), rootless(), other_communicators();
#if MPI_VERSION >= 4
    newer_calls();
#endif
    fclose(expected);
    return MPI_Finalize();
}
