// tail_calls HOW, on one rank and optimised: each callback ends in a jump to MPI_Send. They are run by
// calls that are not wrapped, or for `nested` by one that is.
#include "case.h"
#include <string.h>

static int send(int tag) { return MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, tag, WORLD); }
static void handle(MPI_Comm *comm, int *code, ...) { send(1); }
static void reduce(void *in, void *out, int *count, MPI_Datatype *type) { send(2); }
static int copy(MPI_Datatype type, int key, void *state, void *in, void *out, int *keep) { return *keep = 0, send(3); }
static int destroy(MPI_Comm comm, int key, void *value, void *state) { return send(4); }

int main(int argc, char **argv) {
    int key, values[2] = {0};
    MPI_Errhandler handler;
    MPI_Datatype type, twin;
    MPI_Op operation;
    start();
    MPI_Comm_create_errhandler(handle, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (!strcmp(argv[1], "nested")) return MPI_Send(NULL, 0, MPI_INT, size, 0, WORLD), MPI_Finalize();
    MPI_Comm_call_errhandler(WORLD, MPI_ERR_OTHER);
    MPI_Op_create(reduce, 1, &operation);
    MPI_Reduce_local(&values[0], &values[1], 1, MPI_INT, operation);
    MPI_Type_create_keyval(copy, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_set_attr(type, key, NULL);
    MPI_Type_dup(type, &twin);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, destroy, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    return MPI_Finalize();
}
