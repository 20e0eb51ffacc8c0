"""Builds harness.c for a plan, and runs frames through it on QEMU."""

import io
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from elftools.elf.elffile import ELFFile

from edge.tests.builds import replay_input
from gridfuse.edge_data import OBJECT_DTYPE, RISK_DTYPE
from gridfuse_codegen import compiler, library, records, sources
from gridfuse_codegen.steering_network import OUTPUT_LOCKS, weight_shapes

HERE = Path(__file__).parent
MACHINES = {"stm32f405": "mps2-an386", "stm32h743": "mps2-an500", "microbit": "microbit"}
"""QEMU's machines with each board's core. The mps2 ones also have room for the baseline's float grid."""
FLAGS = [*compiler.FIRMWARE_FLAGS, *compiler.FIRMWARE_LINK_FLAGS, "-Wl,-T,harness.ld"]
WITH_FPU = ["-target", "thumb-freestanding-eabihf", "-mcpu=cortex_m4+vfp4d16sp", "-ffp-contract=fast"]
RAY_TRACERS = ("FLOAT_STEPS", "BRESENHAM")
FLOAT_STEERING = "FLOAT_STEERING"


class Steered(NamedTuple):
    instructions: int
    record: bytes


@dataclass(frozen=True)
class Counted:
    fusion: int
    index: np.ndarray
    tracking: int = 0
    objects: bytes = b""
    risk: bytes = b""
    steering: Steered | None = None


class Harness:
    def __init__(self, plan, baseline=None):
        """One of RAY_TRACERS stands in for fusion, and FLOAT_STEERING for steering."""
        self.plan = plan
        self.stack_bytes = 0
        """The most that any run has used, with the self-test."""
        rendered = sources.render(plan, library.self_test_digest(plan))
        wanted = {*sources.edge_files("core"), "gf_tables.c", *sources.edge_files("steering"), "gf_steering_tables.c"}
        files = {name: text for name, text in rendered.items() if name in wanted or name.endswith(".h")}
        files |= {n: text for n, text in sources.edge_files("ports/cortex_m").items() if n.startswith("gf_runtime")}
        own, target = ["harness.c", "harness.ld"], compiler.board_flags(plan.board)
        if baseline == FLOAT_STEERING:
            files["float_weights.h"] = _float_weights(plan.rig.steering.load())
            own, target = [*own, "float_steering.c"], [*WITH_FPU, "-fno-math-errno", f"-D{baseline}"]
        elif baseline:
            own, target = [*own, "ray_tracer.c", "ray_tracer.h"], [*WITH_FPU, f"-DRAY_TRACER={baseline}"]
        files |= {name: (HERE / name).read_text(encoding="utf-8") for name in own}
        with tempfile.TemporaryDirectory() as folder:
            compiler.compile_files(files, [*target, *FLAGS], Path(folder, "harness.elf"))
            self.program = Path(folder, "harness.elf").read_bytes()

    @property
    def symbol_sizes(self):
        table = ELFFile(io.BytesIO(self.program)).get_section_by_name(".symtab")
        return {symbol.name: symbol["st_size"] for symbol in table.iter_symbols()}

    def run(self, frames, options=()):
        return self._emulate(frames, (), options)

    def steer(self, retinas):
        return self._emulate((), retinas, ())

    def _emulate(self, frames, retinas, options):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "harness.elf").write_bytes(self.program)
            Path(folder, "frames").write_bytes(replay_input(frames))
            Path(folder, "retinas").write_bytes(b"".join(retina.tobytes() for retina in retinas))
            machine = ["-M", MACHINES[self.plan.board.name], "-icount", "shift=5", "-semihosting"]
            alone = ["-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none"]
            command = ["qemu-system-arm", *machine, *alone, *options, "-kernel", "harness.elf"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
            if done.returncode:
                raise RuntimeError(f"the harness failed its self-test, a reading or a count, or crashed: {done.stderr}")
            return self._parse(io.BytesIO(Path(folder, "results").read_bytes()), len(frames), len(retinas))

    def _parse(self, results, count, retinas):
        def number():
            return struct.unpack("<I", results.read(4))[0]

        def steered():
            return Steered(round(number() * per_tick), results.read(records.STEERING.codec.size))

        plan, per_tick, frames = self.plan, 1e6 / number(), []
        for _ in range(count):
            fusion, tracking = round(number() * per_tick), ()
            index = np.frombuffer(results.read(plan.width * plan.height * plan.cell_bytes), f"<i{plan.cell_bytes}")
            if plan.has_tracker:
                spent, objects = round(number() * per_tick), results.read(number() * OBJECT_DTYPE.itemsize)
                tracking = spent, objects, results.read(RISK_DTYPE.itemsize)
            steering = steered() if plan.steers_by_grid else None
            frames.append(Counted(fusion, index.reshape(plan.height, plan.width), *tracking, steering=steering))
        frames += [steered() for _ in range(retinas)]
        self.stack_bytes = max(self.stack_bytes, number())
        return frames


def _float_weights(network):
    """Flat, and with the hidden units innermost, so that one pass over the retina feeds them all."""
    arrays = {name: getattr(network, name) for name in weight_shapes(network.hidden)}
    arrays |= {"hidden_weights": network.hidden_weights.T, "output_locks": OUTPUT_LOCKS}
    numbers = {name: ", ".join(f"{number!r}f" for number in array.ravel().tolist()) for name, array in arrays.items()}
    return "".join(f"static const float {name}[] = {{{listed}}};\n" for name, listed in numbers.items())
