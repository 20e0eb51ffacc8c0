"""The test bench's files: a frame for the core, and the cells that the C makes of it."""

import random
from collections.abc import Iterable

from .. import library, records, wire
from ..board import load_board
from ..errors import GridfuseError
from ..plan import BEAM_RANGE_STEPS, make_plan
from .design import Design
from .verilog import filled

_PASSES, _HIT = 1 << 14, 2 << 14
# A turn of 36.9°, so that no beam lies on an axis.
_ROTATION = (13107, -9830, 0, 9830, 13107, 0)


def bench_files(design: Design, readings: bytes, answers: Iterable[tuple[bytes, int]]) -> dict[str, str]:
    """`answers` has each frame's grid, and how many beams and points it ignores."""
    beat = design.lanes * design.plan.cell_bytes
    lines = [
        f"{grid[at : at + beat][::-1].hex()} " + (f"1 {ignored:x}\n" if at + beat == len(grid) else "0 0\n")
        for grid, ignored in answers
        for at in range(0, len(grid), beat)
    ]
    files = {
        "bench.v": filled(design, "bench.v"),
        "readings.hex": readings.hex("\n") + "\n",
        "cells.hex": "".join(lines),
    }
    return {f"gf_{name}": text for name, text in files.items()}


def known_frame(design: Design) -> tuple[bytes, list[tuple[bytes, int]]]:
    """A full scan from every sensor: stretches of wall, gaps and dropouts."""
    plan, rng, ffi = design.plan, random.Random(0), library.ffi()
    c = library.load(make_plan(plan.rig, load_board("host")))
    fuser, grid = library.allocate(c.gf_fuser_bytes()), bytearray(design.cells * plan.cell_bytes)
    c.gf_fuser_init(fuser, ffi.NULL)
    c.gf_begin_frame(fuser, bytes(records.FRAME.codec.size), ffi.from_buffer(grid))
    pose = records.POSE.codec.pack(plan.width * 128 + 77, plan.height * 128 - 31, *_ROTATION)
    readings = bytearray()
    for number, (sensor, fields) in enumerate(zip(plan.rig.sensors, design.sensors, strict=True)):
        step = (fields["view_span"] << 32) // max(sensor.beams, 3)
        scan = records.SCAN.codec.pack(
            ((fields["view_start"] << 32) + step // 2) % 2**64, step, sensor.layers, sensor.beams
        )
        farthest = min(fields["max_range"], BEAM_RANGE_STEPS * 2 // 3)
        walls = [rng.randint(farthest // 4, farthest) for _ in range(16)]
        beams = b"".join(
            (rng.choices((0, _PASSES, _HIT), (1, 4, 20))[0] | walls[16 * beam // sensor.beams]).to_bytes(2, "little")
            for _ in range(sensor.layers)
            for beam in range(sensor.beams)
        )
        if status := c.gf_add_scan(fuser, number, pose, scan, beams):
            raise GridfuseError(f"sensor[{number}]: the test bench's scan was refused with gf_status {status}")
        readings += bytes([wire.BEAMS.kind]) + wire.BEAMS.codec.pack(scan, pose, number) + beams
    return bytes([*readings, wire.END.kind]), [(bytes(grid), c.gf_ignored(fuser))]
