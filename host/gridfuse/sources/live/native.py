"""The C that live sources use: the boards' serial decoders, and the UDP receiver. It does not depend on the rig."""

from typing import Any

from gridfuse_codegen import library

_COMPILED = "gf_lidar.c", "gf_ld06.c", "gf_rplidar.c", "gf_receive.c"
_DECLARATIONS = """
typedef struct { uint32_t turns, damaged, samples; } gf_lidar_counters;
size_t gf_lidar_bytes(void);
void gf_lidar_init(void *lidar, int kind, void *memory, uint32_t beams);
uint32_t gf_lidar_command(int kind, int request, void *bytes);
uint32_t gf_lidar_feed(void *lidar, const void *bytes, uint32_t count);
const uint16_t *gf_lidar_turn(const void *lidar);
int gf_receive(int socket, void *state, void *packets, void *arrivals, uint32_t slots, uint32_t stride);
uint64_t gf_received(const void *state);
void gf_stop_receiving(void *state);
"""


def load() -> tuple[Any, Any]:
    """cffi's interface, and the library."""
    return library.load_helper("live", _DECLARATIONS, ("sensors", "ports/live"), _COMPILED)
