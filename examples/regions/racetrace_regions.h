/* Marks regions and time steps for racetrace, from C or C++. Copy this file into your program.
 *
 * The marks do nothing unless racetrace is recording. Make them between MPI_Init and MPI_Finalize.
 * There is no library to link, except that dlsym needs -ldl before glibc 2.34.
 */
#ifndef RACETRACE_REGIONS_H
#define RACETRACE_REGIONS_H

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

static struct {
    void (*begin)(const char *name, size_t length);
    void (*end)(void);
    void (*step)(uint64_t number);
} racetrace_recorder_;

/* Runs before main, so that threads only ever read the result. Weak symbols would be shorter, but
 * the linker fixes them at null in a program that is not position-independent. */
__attribute__((constructor)) static void racetrace_find_recorder_(void) {
    void *process = dlopen(NULL, RTLD_LAZY);
    void *begin = dlsym(process, "racetrace_begin");
    void *end = dlsym(process, "racetrace_end");
    void *step = dlsym(process, "racetrace_step");
    /* ISO C has no cast from a data pointer to a function pointer. */
    memcpy(&racetrace_recorder_.begin, &begin, sizeof begin);
    memcpy(&racetrace_recorder_.end, &end, sizeof end);
    memcpy(&racetrace_recorder_.step, &step, sizeof step);
}

/* Opens a region on this thread. Regions nest. */
static inline void racetrace_region_begin(const char *name) {
    if (racetrace_recorder_.begin) racetrace_recorder_.begin(name, strlen(name));
}

/* Closes this thread's innermost region. */
static inline void racetrace_region_end(void) {
    if (racetrace_recorder_.end) racetrace_recorder_.end();
}

/* Says that a step of the time loop begins. */
static inline void racetrace_time_step(uint64_t number) {
    if (racetrace_recorder_.step) racetrace_recorder_.step(number);
}

#ifdef __cplusplus
namespace racetrace {

/* A region that lasts until the end of its scope. */
class Region {
public:
    explicit Region(const char *name) { racetrace_region_begin(name); }
    ~Region() { racetrace_region_end(); }
    Region(const Region &) = delete;
    Region &operator=(const Region &) = delete;
};

}
#endif

#endif
