// Two parties take turns through a file, so that their order is certain and MPI knows nothing of it.
// The file `first` names the one that leads, and for how many milliseconds the other waits for it.
#include "case.h"

static int leader, patience;

static inline void read_turns(void) {
    FILE *file = fopen("first", "r");
    if (!file || fscanf(file, "%d %d", &leader, &patience) != 2) exit(3);
    fclose(file);
}

static inline void await_turn(int party) {
    for (int waited = 0; party != leader && waited < patience && access("led", F_OK) != 0; waited++) sleep_ms(1);
}

static inline void end_turn(int party) {
    if (party == leader) fclose(fopen("led", "w"));
}
