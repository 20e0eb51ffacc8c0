"""Runs emitted Verilog in Icarus Verilog, whose unknown values also show any use of RAM that was never written."""

import shutil
import subprocess
from contextlib import closing

from gridfuse.edge_data import EdgeScan
from gridfuse.links.local import LocalLink
from gridfuse_codegen import wire
from gridfuse_codegen.fpga.bench import bench_files
from gridfuse_codegen.fpga.verilog import modules
from hil_tests.devices import need


def simulate(folder, files, *arguments):
    need(shutil.which("iverilog"), "Icarus Verilog")
    for name, text in files.items():
        (folder / name).write_text(text)
    subprocess.run(
        ["iverilog", "-o", "bench", *(name for name in files if name.endswith(".v"))], cwd=folder, check=True
    )
    return subprocess.run(["vvp", "bench", *arguments], cwd=folder, capture_output=True, text=True).stdout


def core_input(reading):
    if isinstance(reading, EdgeScan):
        body = wire.BEAMS.codec.pack(reading.shape, reading.pose, reading.sensor)
        return bytes([wire.BEAMS.kind]) + body + reading.beams.tobytes()
    body = wire.PREPARED.codec.pack(reading.pose, reading.sensor, len(reading.content))
    return bytes([wire.PREPARED.kind]) + body + reading.content.tobytes()


def against_local(folder, design, frames, *arguments):
    """The test bench's verdict on these frames, and `local`'s results."""
    with closing(LocalLink(design.plan.rig, tracking=False)) as local:
        results, prepared = [local.process(frame) for frame in frames], [local.prepare(frame) for frame in frames]
    readings = b"".join(b"".join([*map(core_input, frame.readings), bytes([wire.END.kind])]) for frame in prepared)
    files = bench_files(design, readings, [(result.index.tobytes(), result.ignored) for result in results])
    return simulate(folder, files | modules(design, "core"), *arguments), results
