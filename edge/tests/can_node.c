/* An edge on a bus and a clock that can_node.py provides. */
#include "gf_can.h"

static gf_edge edge;
static gf_can can;
static gf_cell grid[GF_CELLS];

void node_start(const gf_can_port *bus) {
    const gf_edge_port no_uart = {0};
    gf_edge_init(&edge, &no_uart, grid);
    gf_can_init(&can, bus, &edge);
}

void node_poll(uint32_t now_us) {
    gf_edge_tick(&edge, now_us);
    gf_can_poll(&can);
}

/* What a board does with a turn of its own scanner, here one that saw nothing. */
void node_finish_own_frame(const gf_frame *frame) {
    gf_begin_frame(&edge.fuser, frame, grid);
    gf_edge_finish(&edge, frame);
}

int node_has_host(void) { return gf_edge_has_host(&edge); }
