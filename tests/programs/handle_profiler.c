// A profiling tool that passes each send on by its plain name, through the library's handle.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    Dl_info library;
    dladdr(dlsym(RTLD_NEXT, "PMPI_Comm_rank"), &library);
    __typeof__(MPI_Send) *send = dlsym(dlopen(library.dli_fname, RTLD_NOW), "MPI_Send");
    puts("profiled");
    return send(data, count, type, to, tag, comm);
}
