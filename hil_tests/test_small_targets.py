"""The HLS, many-core and MicroPython targets give the bytes of `local`, or say what they lack."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from boards.tests.drawn_rigs import drawn_frames, drawn_rig
from gridfuse import GridfuseError, Rig
from gridfuse.edge_data import EdgeCloud
from gridfuse.links import open_link
from gridfuse.presets import load_preset
from gridfuse.targets.micropython import find_interpreter
from gridfuse_codegen.board import load_board
from gridfuse_codegen.build import build
from gridfuse_codegen.emit import generate
from hil_tests.devices import assert_healthy, need
from hil_tests.scenes import encoded, room_frames
from tools.instructions.harts import count
from tools.instructions.real_frames import RECORDINGS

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
    return expected[-1][0]


def test_a_simulated_room_on_an_oblong_grid():
    assert_same_as_local(rig_of(), encoded(rig_of(), room_frames(4, heading=0.7)))


@pytest.mark.parametrize("recording", RECORDINGS.values())
def test_real_recordings(recording, lidar_data):
    assert_same_as_local(*recording(lidar_data, 3))


@pytest.mark.parametrize(("seed", "cell"), [(1, np.int8), (4, np.int16)])
def test_more_than_4_layers_in_cells_of_either_width(seed, cell):
    rig = drawn_rig(seed)
    assert max(sensor.layers for sensor in rig.sensors) > 4
    assert assert_same_as_local(rig, list(drawn_frames(rig, seed, 12))).dtype == cell


def grid_or_refusal(link, frame):
    try:
        return [result.index.tobytes() for result in link.exchange([frame])]
    except GridfuseError as error:
        assert "refused" in str(error)
        return "refused"


@pytest.mark.parametrize("harts", [2, 3, 8])
def test_harts_judge_a_damaged_cloud_as_local_does(harts):
    rig, rng, refused = drawn_rig(4), np.random.default_rng(harts), set()
    frame = next(frame for frame in drawn_frames(rig, 4, 4) if isinstance(frame.readings[-1], EdgeCloud))
    with closing(open_link("local", rig)) as local, closing(open_link("emu:rv32-manycore", rig, harts)) as link:
        *others, cloud = local.prepare(frame).readings
        for _ in range(30):
            content = cloud.content[: len(cloud.content) if rng.random() < 0.8 else rng.integers(1, 300)].copy()
            content[rng.integers(len(content))] ^= 1 << rng.integers(8)
            damaged = replace(frame, readings=(*others, replace(cloud, content=content)))
            expected = grid_or_refusal(local, damaged)
            assert grid_or_refusal(link, damaged) == expected
            refused.add(expected == "refused")
    assert refused == {False, True}


@pytest.mark.parametrize("recording", RECORDINGS.values())
def test_the_busiest_of_8_harts_does_a_sixth_of_the_work(recording, lidar_data):
    rig, frames = recording(lidar_data, 3)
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
