// plug_in_host FUNCTION deep|plain close|keep: calls a function of ./plug_in.so.
#define _GNU_SOURCE
#include "case.h"
#include <dlfcn.h>
#include <string.h>

int main(int argc, char **argv) {
    start();
    void *plug_in = dlopen("./plug_in.so", RTLD_LAZY | (strcmp(argv[2], "deep") ? 0 : RTLD_DEEPBIND));
    ((void (*)(void))dlsym(plug_in, argv[1]))();
    if (!strcmp(argv[3], "close")) dlclose(plug_in);
    return MPI_Finalize();
}
