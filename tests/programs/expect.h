// Lets a program state what its trace must hold: one line per call, in the file `expected.RANK`.
#include "case.h"
#include <stdarg.h>

static void expect(const char *format, ...) {
    char name[32];
    snprintf(name, sizeof name, "expected.%d", rank);
    FILE *file = fopen(name, "a");
    va_list values;
    va_start(values, format);
    vfprintf(file, format, values);
    va_end(values);
    fputc('\n', file);
    fclose(file);
}

#define REQUIRE(condition) \
    do { \
        if (!(condition)) fprintf(stderr, "line %d: %s\n", __LINE__, #condition), MPI_Abort(WORLD, 1); \
    } while (0)
