// library_handle PATH: loads the MPI library at PATH locally, and takes every function from its handle.
// It is not linked with the library.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#define FIND(name) ((__typeof__(name) *)dlsym(library, #name))
#define REQUIRE(condition) \
    if (!(condition)) return fprintf(stderr, "line %d\n", __LINE__), 1

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    REQUIRE(library && FIND(MPI_Send) && !dlerror());
    REQUIRE(!dlsym(library, "MPI_Nothing") && dlerror());
    // No wrapper of `dlvsym` is needed while this holds.
    REQUIRE(!dlvsym(library, "MPI_Send", "Base") && dlerror());
    // The recorder comes after the executable, so only a search that starts from the right caller finds it.
    REQUIRE(dlsym(RTLD_NEXT, "racetrace_step") && dlsym(dlopen(NULL, RTLD_NOW), "MPI_Send") == dlsym(RTLD_DEFAULT, "MPI_Send"));
#ifdef OPEN_MPI
    MPI_Comm world = dlsym(library, "ompi_mpi_comm_world");
    MPI_Datatype type = dlsym(library, "ompi_mpi_int");
#else
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype type = MPI_INT;
#endif
    int rank, value = 0;
    FIND(MPI_Init)(NULL, NULL);
    FIND(MPI_Comm_rank)(world, &rank);
    if (rank == 0) FIND(MPI_Send)(&value, 1, type, 1, 0, world);
    if (rank == 1) FIND(PMPI_Recv)(&value, 1, type, MPI_ANY_SOURCE, 0, world, MPI_STATUS_IGNORE);
    return FIND(MPI_Finalize)();
}
