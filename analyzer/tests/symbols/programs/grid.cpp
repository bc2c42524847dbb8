#include <functional>

extern "C" void print_stack();

namespace mesh {
struct Grid {
    void halo(int) { print_stack(); }
};
}

int main() {
    mesh::Grid grid;
    std::invoke(&mesh::Grid::halo, grid, 1);
}
