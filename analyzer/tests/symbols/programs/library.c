/* Stands in for an MPI library and its bindings: prints the stack as "OFFSET MODULE" lines. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>

void print_stack(void) {
    void *frames[64];
    int count = backtrace(frames, 64);
    for (int depth = 0; depth < count; depth++) {
        Dl_info info;
        struct link_map *module;
        if (dladdr1(frames[depth], &info, (void **)&module, RTLD_DL_LINKMAP))
            printf("%lu %s\n", (unsigned long)frames[depth] - module->l_addr, info.dli_fname);
    }
}

void print_stack_(void) { print_stack(); }
