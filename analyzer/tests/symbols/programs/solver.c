void print_stack(void);
volatile int steps;

static inline __attribute__((always_inline)) void fetch(void) {
    print_stack();
    steps++;
}

__attribute__((noinline)) void exchange(void) {
    fetch();
    steps++;
}

int main(void) {
    exchange();
    return 0;
}
