"""The HLS, many-core and MicroPython targets give the bytes of `local`, or say what they lack."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from gridfuse import GridfuseError, Rig
from gridfuse.links import open_link
from gridfuse.presets import load_preset
from gridfuse.targets.micropython import find_interpreter
from gridfuse_codegen.board import load_board
from gridfuse_codegen.build import build
from gridfuse_codegen.emit import generate
from hil_tests.devices import assert_healthy, need
from hil_tests.scenes import encoded, room_frames
from tools.instructions.harts import count
from tools.instructions.real_frames import RECORDINGS, planar_scans

BOARDS = ("hls", "rv32-manycore", "micropython")
SCANNER = {"name": "front", "position": [0, 0, 0.3], "layers": 1, "beams": 460, "range": [0.1, 12]}


@pytest.fixture(scope="module", autouse=True)
def emulators():
    need(shutil.which("qemu-system-riscv32"), "QEMU for RISC-V")
    try:
        find_interpreter()
    except GridfuseError:
        need(None, "MicroPython")


def rig_of(size=(72, 56), **tables):
    return Rig.from_dict({"grid": {"resolution": 0.15, "size": list(size)}, "sensor": [SCANNER], **tables})


def assert_same_as_local(rig, frames):
    with closing(open_link("local", rig)) as local:
        expected = [(result.index.copy(), result.ignored) for result in local.exchange(frames)]
    assert expected[-1][0].min() < 0 < expected[-1][0].max()
    for name in BOARDS:
        with closing(open_link(f"emu:{name}", rig)) as link:
            for result, (index, ignored) in zip(link.exchange(frames), expected, strict=True):
                assert np.array_equal(result.index, index) and result.ignored == ignored, name
            assert_healthy(link.health())


def test_a_simulated_room_on_an_oblong_grid():
    assert_same_as_local(rig_of(), encoded(rig_of(), room_frames(4, heading=0.7)))


@pytest.mark.parametrize("recording", RECORDINGS.values())
def test_real_recordings(recording, lidar_data):
    assert_same_as_local(*recording(lidar_data, 3))


def test_the_busiest_of_8_harts_does_a_sixth_of_a_real_scan(lidar_data):
    rig, frames = planar_scans(lidar_data, 3, 110)
    assert count(rig, frames, 1).sum() >= 6 * count(rig, frames, 8).max(axis=1).sum() > 0


@pytest.mark.parametrize("name", BOARDS)
def test_what_a_target_lacks_is_refused_with_the_reason(name, tmp_path):
    refused = {
        "fuses only": rig_of(tracker={"enabled": True}),
        "has no CAN": rig_of(wiring={"can_bitrate": 500_000}),
        "grid.size": rig_of((2048, 2048)),
    }
    for reason, rig in refused.items():
        with pytest.raises(GridfuseError, match=reason):
            generate(rig, load_board(name), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_hls_folder_passes_its_own_test_bench(tmp_path):
    generate(load_preset("zoe"), load_board("hls"), tmp_path, "car")
    assert b"test bench passed" in subprocess.check_output(["make", "check"], cwd=tmp_path)


def test_mpy_cross_compiles_for_each_chip(tmp_path):
    build(load_preset("zoe"), load_board("micropython"), tmp_path)
    architectures = {path.parent.name: path.read_bytes()[2] >> 2 & 15 for path in tmp_path.glob("*/gf_fusion.mpy")}
    assert architectures == {"rp2040": 4, "stm32": 7, "esp32": 10}


def test_the_micropython_modules_agree_with_its_stubs(tmp_path):
    stubs = Path(sys.prefix, "micropython-stubs")
    need(stubs.is_dir(), "micropython-stubs")
    generate(load_preset("zoe"), load_board("micropython"), tmp_path)
    command = [sys.executable, "-m", "mypy", "--custom-typeshed-dir", stubs, "--no-site-packages"]
    command += ["--check-untyped-defs", "main.py", "gf_edge.py", "gf_fusion.py"]
    environment = os.environ | {"MYPYPATH": str(stubs)}
    said = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert "3 source files" in said
    assert [line for line in said.splitlines() if line.startswith(("gf_", "main"))] == []  # the stubs have their own
