/* Serves the wire protocol on standard input and output, so that recordings can go through the kernel. */
#define _POSIX_C_SOURCE 200809L

#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "gf_stream.h"

#define TICK_MS 20

static void write_out(void *context, const uint8_t *bytes, size_t size) {
    (void)context;
    fwrite(bytes, 1, size, stdout);
}

static uint32_t time_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint32_t)now.tv_sec * 1000000u + (uint32_t)(now.tv_nsec / 1000);
}

int main(void) {
    static gf_stream stream;
    static gf_cell grid[GF_CELLS];
    const gf_edge_port port = {.send = write_out, .window = 2};
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    gf_stream_init(&stream, &port, grid);
    while (fflush(stdout) == 0) {
        if (poll(&input, 1, TICK_MS) > 0) {
            uint8_t bytes[4096];
            const ssize_t size = read(STDIN_FILENO, bytes, sizeof bytes);
            if (size <= 0) return size < 0;
            gf_stream_receive(&stream, bytes, (size_t)size);
        }
        gf_edge_tick(&stream.edge, time_us());
    }
    return 1;
}
