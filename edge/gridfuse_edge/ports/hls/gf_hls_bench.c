/* The test bench: a known scene goes through the kernel, and every cell must be what the ordinary core gave. */
#include <stdio.h>

#include "gf.h"

int main(void) {
    static gf_fuser fuser;
    static gf_cell grid[GF_CELLS];
    gf_fuser_init(&fuser, NULL);
    const int passed = gf_self_test(&fuser, NULL, grid);
    puts(passed ? "test bench passed" : "test bench FAILED");
    return !passed;
}
