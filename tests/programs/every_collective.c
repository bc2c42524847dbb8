// Every collective in every form, on three ranks. Arguments that MPI ignores are rubbish.
#include "expect.h"
#if OMPI_MAJOR_VERSION == 4
#include <mpi-ext.h>
#define PERSISTENT(name) MPIX_##name##_init
#else
#define PERSISTENT(name) MPI_##name##_init
#endif

#define NO_TYPE MPI_DATATYPE_NULL
#define NO_ARRAY ((void *)8)
#define ALL "all"

static int out[64], in[64], offsets[] = {0, 8, 16}, byte_offsets[] = {0, 32, 64};
static MPI_Request request;

#define SAYS(name, root, bytes, hears) expect("%s root=%d bytes=%d hears=%s", name, root, bytes, hears)
// Makes the blocking, nonblocking and persistent call, and says what each must be recorded as.
#define FORMS(name, nonblocking, root, bytes, hears, ...) \
    SAYS("MPI_" #name, root, bytes, hears); \
    MPI_##name(__VA_ARGS__); \
    SAYS("MPI_" #nonblocking, root, bytes, hears); \
    MPI_##nonblocking(__VA_ARGS__, &request); \
    MPI_Wait(&request, MPI_STATUS_IGNORE); \
    SAYS("MPI_" #name "_init", root, bytes, hears); \
    PERSISTENT(name)(__VA_ARGS__, MPI_INFO_NULL, &request); \
    MPI_Start(&request); \
    MPI_Wait(&request, MPI_STATUS_IGNORE); \
    MPI_Request_free(&request)

static void on_the_world(void) {
    int counts[] = {2, 0, 1}, own = counts[rank], root = rank == 2;
    FORMS(Barrier, Ibarrier, -1, 0, ALL, WORLD);
    FORMS(Bcast, Ibcast, 2, 12, ALL, out, 3, MPI_INT, 2, WORLD);
    FORMS(Gather, Igather, 2, 8, ALL, out, 2, MPI_INT, in, 2, root ? MPI_INT : NO_TYPE, 2, WORLD);
    FORMS(Gatherv, Igatherv, 2, 4 * own, root ? "0,2" : ALL, root ? MPI_IN_PLACE : out, own, root ? NO_TYPE : MPI_INT, in,
          root ? counts : NO_ARRAY, root ? offsets : NO_ARRAY, MPI_INT, 2, WORLD);
    FORMS(Scatter, Iscatter, 2, 8, ALL, out, 2, MPI_INT, root ? MPI_IN_PLACE : in, root ? 9 : 2, MPI_INT, 2, WORLD);
    FORMS(Scatterv, Iscatterv, 2, 4 * own, own ? ALL : "", out, root ? counts : NO_ARRAY, root ? offsets : NO_ARRAY,
          MPI_INT, in, own, MPI_INT, 2, WORLD);
    FORMS(Allgather, Iallgather, -1, 8, ALL, MPI_IN_PLACE, 9, NO_TYPE, in, 2, MPI_INT, WORLD);
    FORMS(Allgatherv, Iallgatherv, -1, 4 * own, "0,2", out, own, MPI_INT, in, counts, offsets, MPI_INT, WORLD);
    FORMS(Alltoall, Ialltoall, -1, 24, ALL, out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
    int to_each[] = {own, own, own};
    FORMS(Alltoallv, Ialltoallv, -1, 12 * own, "0,2", out, to_each, offsets, MPI_INT, in, counts, offsets, MPI_INT, WORLD);
    MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_INT}, mine[] = {types[rank], types[rank], types[rank]};
    int ones[] = {1, 1, 1};
    FORMS(Alltoallw, Ialltoallw, -1, 7, ALL, out, ones, byte_offsets, types, in, ones, byte_offsets, mine, WORLD);
    FORMS(Reduce, Ireduce, 1, 8, ALL, out, in, 2, MPI_INT, MPI_SUM, 1, WORLD);
    FORMS(Allreduce, Iallreduce, -1, 8, ALL, MPI_IN_PLACE, in, 2, MPI_INT, MPI_SUM, WORLD);
    FORMS(Scan, Iscan, -1, 4, ALL, out, in, 1, MPI_INT, MPI_SUM, WORLD);
    FORMS(Exscan, Iexscan, -1, 4, ALL, out, in, 1, MPI_INT, MPI_SUM, WORLD);
    FORMS(Reduce_scatter, Ireduce_scatter, -1, 12, own ? ALL : "", out, in, counts, MPI_INT, MPI_SUM, WORLD);
    FORMS(Reduce_scatter_block, Ireduce_scatter_block, -1, 24, ALL, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    SAYS("MPI_Allreduce", -1, 0, "");
    MPI_Allreduce(out, in, 0, MPI_INT, MPI_SUM, WORLD);
#if MPI_VERSION >= 4
    MPI_Count large[] = {2, 0, 1};
    MPI_Aint far[] = {0, 8, 16};
    SAYS("MPI_Allgatherv", -1, 4 * own, "0,2");
    MPI_Allgatherv_c(out, own, MPI_INT, in, large, far, MPI_INT, WORLD);
#endif
}

static void among_neighbors(void) {
    MPI_Comm line, arrow, star;
    MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &line);
    const char *beside = rank == 1 ? "0,2" : "1";
    int ones[] = {1, 1};
    FORMS(Neighbor_allgather, Ineighbor_allgather, -1, 4, beside, out, 1, MPI_INT, in, 1, MPI_INT, line);
    FORMS(Neighbor_allgatherv, Ineighbor_allgatherv, -1, 4, beside, out, 1, MPI_INT, in, ones, offsets, MPI_INT, line);
    FORMS(Neighbor_alltoall, Ineighbor_alltoall, -1, 8, beside, out, 1, MPI_INT, in, 1, MPI_INT, line);

    int before = (rank + 2) % 3, after = (rank + 1) % 3, count = rank ? 2 : 0, heard = before ? 2 : 0;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &before, ones, 1, &after, ones, MPI_INFO_NULL, 0, &arrow);
    const char *behind[] = {"2", "", "1"};
    FORMS(Neighbor_alltoallv, Ineighbor_alltoallv, -1, 4 * count, behind[rank], out, &count, offsets, MPI_INT, in, &heard,
          offsets, MPI_INT, arrow);

    MPI_Graph_create(WORLD, 3, (int[]){2, 3, 4}, (int[]){2, 1, 0, 0}, 0, &star);
    MPI_Datatype types[] = {MPI_SHORT, MPI_SHORT};
    MPI_Aint places[] = {0, 8};
    FORMS(Neighbor_alltoallw, Ineighbor_alltoallw, -1, rank ? 2 : 4, rank ? "0" : "2,1", out, ones, places, types, in, ones,
          places, types, star);
}

// Ranks 0 and 1 face rank 2, and rank 1 is the root.
static void between_groups(void) {
    MPI_Comm side, bridge;
    MPI_Comm_split(WORLD, rank / 2, 0, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank < 2 ? 2 : 0, 0, &bridge);
    int root = (int[]){MPI_PROC_NULL, MPI_ROOT, 1}[rank];
    SAYS("MPI_Bcast", rank ? 1 : -1, rank ? 8 : 0, rank ? ALL : "");
    MPI_Bcast(out, 2, MPI_INT, root, bridge);
    SAYS("MPI_Gather", rank ? 1 : -1, rank == 2 ? 8 : 0, rank ? ALL : "");
    MPI_Gather(out, 2, MPI_INT, in, 2, MPI_INT, root, bridge);
    SAYS("MPI_Alltoall", -1, rank == 2 ? 8 : 4, ALL);
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, bridge);
}

int main(void) {
    start();
    on_the_world();
    among_neighbors();
    between_groups();
    return MPI_Finalize();
}
