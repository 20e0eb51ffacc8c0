"""Compiles generated folders as a user would, and replays frames through them."""

import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from gridfuse.edge_data import EdgePrepared, EdgeScan
from gridfuse_codegen import library, records, sources

READINGS = Path(__file__).with_name("readings.h")
COMPILERS = {"gcc": ["gcc"], "zig": [sys.executable, "-m", "ziglang", "cc"]}
WARNINGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion"]
SANITIZERS = {
    "gcc": ["-O0", "-march=native", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"],
    "zig": ["-O0", "-DGF_SCALAR", "-fsanitize=undefined,float-cast-overflow", "-fsanitize-trap=all"],
}


def need(*things):
    """Programs and folders that CI installs, and that other machines may lack."""
    for thing in things:
        if not (shutil.which(thing) or (thing.startswith("/") and Path(thing).exists())):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{thing} is not installed")


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=300, **options)
    assert done.returncode == 0, f"{done.returncode}: {done.stderr.decode(errors='replace')[-6000:]}"
    return done


def write_sources(plan, folder):
    """The generated files, without the build of the edge program that the budget needs."""
    for name, text in sources.render(plan, library.self_test_digest(plan)).items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def core_of(folder):
    return [folder / name for name in (*sources.edge_files("core"), "gf_tables.c") if name.endswith(".c")]


def compile_replay(folder, compiler, flags, program):
    """Returns the compiler's warnings."""
    need(COMPILERS[compiler][0])
    files = Path(__file__).with_name("replay.c"), folder / "gf_pool.c", *core_of(folder)
    return run(*COMPILERS[compiler], *flags, f"-I{folder}", *files, "-pthread", "-o", program).stderr.decode()


def replay_input(frames):
    """Edge frames as readings.h reads them."""
    parts = []
    for frame in frames:
        parts += [frame.header, struct.pack("<I", len(frame.readings))]
        for reading in frame.readings:
            if isinstance(reading, EdgeScan):
                shape, stride, data = reading.shape, 0, reading.beams
            elif isinstance(reading, EdgePrepared):
                shape, stride, data = bytes(records.SCAN.codec.size), 1, reading.content
            else:
                shape, stride, data = bytes(records.SCAN.codec.size), reading.points.shape[1], reading.points
            parts += [shape, reading.pose, struct.pack("<3I", reading.sensor, stride, data.nbytes), data.tobytes()]
    return b"".join(parts)
