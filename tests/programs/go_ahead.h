// One rank holds another back through a file. The order is then certain, and MPI knows nothing of it.
#include "case.h"

static inline void give_go_ahead(void) { fclose(fopen("go", "w")); }

static inline void await_go_ahead(void) {
    while (unlink("go") != 0) sleep_ms(1);
}
