// windows CASE, on three ranks. Lines that a finding must name end in its case.
#include "turns.h"
#include <string.h>

static MPI_Win win;
static long *cells, got, mine[64];

static void fence(void) { MPI_Win_fence(0, win); }
static void lock(int kind) { MPI_Win_lock(kind, 0, 0, win); }
static void unlock(void) { MPI_Win_unlock(0, win); }

static void print_first_cell(void) {
    MPI_Barrier(WORLD);
    if (rank != 0) return;
    lock(MPI_LOCK_SHARED);
    printf("%ld\n", cells[0]);
    unlock();
}

// Rank 1 writes column 2 of an 8 by 8 matrix, and rank 2 writes three cells of row 5 from `column` on.
static void cross(int column) {
    MPI_Datatype down, across;
    MPI_Type_vector(8, 1, 8, MPI_LONG, &down), MPI_Type_commit(&down);
    MPI_Type_create_subarray(2, (int[]){8, 8}, (int[]){1, 3}, (int[]){5, column}, MPI_ORDER_C, MPI_LONG, &across);
    MPI_Type_commit(&across);
    fence();
    if (rank == 1) MPI_Put(mine, 8, MPI_LONG, 0, 2, 1, down, win); // crossing
    if (rank == 2) MPI_Put(mine, 3, MPI_LONG, 0, 0, 1, across, win); // crossing
    fence();
}

static void crossing(void) { cross(1); }

static void two_puts(void) {
    fence();
    if (rank > 0) MPI_Put(mine, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win); // two_puts
    fence();
    if (rank == 0) printf("%ld\n", cells[0]);
}

static void reused(void) {
    fence();
    if (rank == 1) MPI_Put(mine, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win); // reused
    mine[0]++;
    fence();
}

static void sent_early(void) {
    if (rank == 2) MPI_Recv(&got, 1, MPI_LONG, 1, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank != 1) return;
    lock(MPI_LOCK_SHARED);
    MPI_Get(&got, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win); // sent_early
    MPI_Send(&got, 1, MPI_LONG, 2, 0, WORLD); // sent_early
    unlock();
}

// Each kind of synchronisation in turn, with accesses that would race without it.
static void clean(void) {
    MPI_Group all, target, origin;
    MPI_Request request;
    cross(3);
    MPI_Accumulate(mine, 1, MPI_LONG, 0, 2, 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_get_group(win, &all), MPI_Group_incl(all, 1, (int[]){0}, &target);
    for (int writer = 1; writer <= 2; writer++) {
        MPI_Group_incl(all, 1, &writer, &origin);
        if (rank == 0) MPI_Win_post(origin, 0, win), MPI_Win_wait(win);
        if (rank != writer) continue;
        MPI_Win_start(target, 0, win), MPI_Put(mine, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win), MPI_Win_complete(win);
    }
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    if (rank == 1) {
        MPI_Put(mine, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win), MPI_Win_flush(0, win);
        MPI_Accumulate(mine, 1, MPI_LONG, 0, 63, 1, MPI_LONG, MPI_REPLACE, win), MPI_Win_flush(0, win);
    }
    while (rank == 2 && !got) MPI_Fetch_and_op(NULL, &got, MPI_LONG, 0, 63, MPI_NO_OP, win), MPI_Win_flush(0, win);
    if (rank == 2) MPI_Rget(&got, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(win);
}

static void locked(void) {
    if (rank > 0) {
        await_turn(rank);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win); // locked
        MPI_Put(mine, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win), unlock();
        end_turn(rank);
    }
    print_first_cell();
}

static void counted(void) {
    if (rank > 0) {
        await_turn(rank);
        lock(MPI_LOCK_SHARED);
        MPI_Fetch_and_op(mine, &got, MPI_LONG, 0, 0, MPI_SUM, win); // counted
        unlock();
        end_turn(rank);
    }
    MPI_Barrier(WORLD);
    if (rank == 1) printf("%ld\n", got);
}

static void logged(void) {
    MPI_File file;
    MPI_File_open(WORLD, "log", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    if (rank > 0) {
        await_turn(rank);
        MPI_File_write_shared(file, mine, 1, MPI_LONG, MPI_STATUS_IGNORE); // logged
        end_turn(rank);
    }
    MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file);
    if (rank == 0) MPI_File_read_at(file, 0, &got, 1, MPI_LONG, MPI_STATUS_IGNORE), printf("%ld\n", got);
    MPI_File_close(&file);
}

// The second of two reads sees a change, and yet they wait for nothing.
static void read_twice(void) {
    for (int turn = 0; turn < 2; turn++) {
        if (rank == 1) lock(MPI_LOCK_SHARED), MPI_Fetch_and_op(NULL, &got, MPI_LONG, 0, 0, MPI_NO_OP, win), unlock(); // read_twice
        if (rank == 1 && turn == 0) end_turn(1), sleep_ms(100);
    }
    if (rank != 2) return;
    await_turn(2);
    lock(MPI_LOCK_SHARED), MPI_Accumulate(mine, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, win), unlock();
}

static void nested(void) {
    if (rank == 0) return;
    await_turn(rank);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 3 - rank, 0, win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win); // nested
    MPI_Put(mine, 1, MPI_LONG, 1, rank, 1, MPI_LONG, win), MPI_Put(mine, 1, MPI_LONG, 2, rank, 1, MPI_LONG, win);
    MPI_Win_unlock(1, win), MPI_Win_unlock(2, win);
    end_turn(rank);
}

static void unordered(void) {
    MPI_Info info;
    MPI_Win loose;
    long *cell;
    MPI_Info_create(&info), MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Win_allocate(sizeof(long), 1, info, WORLD, &cell, &loose), MPI_Win_fence(0, loose);
    for (int turn = 0; rank == 1 && turn < 2; turn++)
        MPI_Accumulate(mine + turn, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_REPLACE, loose); // unordered
    MPI_Win_fence(0, loose), MPI_Win_free(&loose);
}

static void asked(void) {
    MPI_File file;
    MPI_Offset offset;
    MPI_File_open(WORLD, "log", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    if (rank == 1) MPI_File_write_shared(file, mine, 1, MPI_LONG, MPI_STATUS_IGNORE); // asked
    if (rank != 1) MPI_File_get_position_shared(file, &offset); // asked
    MPI_File_close(&file);
}

// No trace shows the load.
static void read_early(void) {
    cells[0] = 7;
    fence();
    if (rank == 1) MPI_Get(&got, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win), printf("%ld\n", got); // read_early
    fence();
}

static void read_anytime(void) {
    fence();
    if (rank == 1) MPI_Put(mine, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win); // read_anytime
    if (rank == 0) printf("%ld\n", cells[0]);
    fence();
}

#define CASE(name) if (!strcmp(arguments[1], #name)) name()

int main(int count, char **arguments) {
    start(), read_turns();
    if (rank == 0) unlink("led");
    mine[0] = rank;
    MPI_Win_allocate(sizeof mine, sizeof(long), MPI_INFO_NULL, WORLD, &cells, &win);
    memset(cells, 0, sizeof mine);
    MPI_Barrier(WORLD);
    CASE(crossing); CASE(reused); CASE(sent_early); CASE(clean); CASE(locked); CASE(counted); CASE(logged);
    CASE(read_early); CASE(read_anytime); CASE(read_twice); CASE(nested); CASE(unordered); CASE(asked); CASE(two_puts);
    MPI_Win_free(&win);
    if (rank == 0) unlink("led");
    return MPI_Finalize();
}
