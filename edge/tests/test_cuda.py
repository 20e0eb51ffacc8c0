"""The CUDA back end without a GPU: NVIDIA's assembler takes its PTX, and a stand-in driver runs that PTX."""

import importlib.util
import re
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import gridfuse
from edge.tests.builds import COMPILERS, WARNINGS, need, run, write_sources
from edge.tests.ray_casts import rig_of, sensor
from edge.tests.stand_in_gpu import StandIn, ptx_of
from edge.tests.test_sanitizers import EXTREMES, hostile_frames
from gridfuse.edge_data import EdgeFrame, EdgeScan
from gridfuse.links import open_link
from gridfuse.links.child import ChildStream
from gridfuse.links.client import WireLink
from gridfuse.links.local import LocalLink
from gridfuse.links.process import PlainChannel
from gridfuse.links.qemu_user import qemu_user
from gridfuse.session import Session
from gridfuse_codegen import records
from gridfuse_codegen.board import load_board
from gridfuse_codegen.plan import make_plan
from gridfuse_codegen.program import program
from tools import gpu_check
from tools.gpu_check import plan_for

PARTS = ("objects", "dynamic_cells", "static_mass", "empty_mass", "risk")


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    driver = StandIn(tmp_path_factory.mktemp("driver"))
    driver.load()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in driver.environment.items():
            patch.setenv(name, value)
        yield driver


@pytest.fixture(scope="module")
def mixed(stand_in):
    rig, frames = gpu_check.mixed()
    stand_in.offer(plan_for(rig))
    return rig, frames


def bytes_of(result):
    parts = {name: getattr(result.tracking, name).tobytes() for name in PARTS if result.tracking}
    return parts | {"grid": result.index.tobytes(), "ignored": result.ignored}


def assert_same(link, rig, frames):
    """Returns the processor's results."""
    results = []
    with closing(link), closing(LocalLink(rig)) as processor:
        for number, (frame, found) in enumerate(zip(frames, link.exchange(frames), strict=True)):
            results.append(processor.process(frame))
            expected, found = bytes_of(results[-1]), bytes_of(found)
            assert not [name for name in expected if found[name] != expected[name]], f"frame {number}"
            if isinstance(link, LocalLink) and number % 4 == 3:
                assert np.array_equal(link.predict(900), processor.predict(900))
        assert link.health()["vector_path"] == "cuda"
    return results


@pytest.mark.parametrize("arch", [53, 72, 87])
def test_nvidia_assembles_the_kernels(mixed, arch, tmp_path):
    package = importlib.util.find_spec("nvidia.cuda_nvcc")
    (tmp_path / "kernels.ptx").write_text(ptx_of(plan_for(mixed[0])))
    ptxas = Path(package.submodule_search_locations[0], "bin/ptxas")
    flags = [f"--gpu-name=sm_{arch}", "--maxrregcount=128", "--verbose", "--warning-as-error", "--warn-on-spills"]
    report = run(ptxas, *flags, "kernels.ptx", "-o", "kernels.cubin", cwd=tmp_path).stderr.decode()
    assert (tmp_path / "kernels.cubin").read_bytes().startswith(b"\x7fELF")
    assert max(map(int, re.findall(r"(\d+) bytes stack frame", report))) < 1024  # every resident thread has one


def test_the_ptx_suits_old_drivers_and_rounds_as_a_processor_does(mixed):
    ptx = ptx_of(plan_for(mixed[0]))
    assert ptx.startswith(".version 6.3\n.target sm_50\n") and ".extern" not in ptx
    assert not re.findall(r"\S*(?:fma|approx|ftz|\.full)\S*|\b(?:add|sub|mul|mad|div)\.f32", ptx)


def test_scans_and_clouds_give_the_same_bytes(stand_in, mixed):
    (rig, frames), held = mixed, stand_in.count("held")
    results = assert_same(open_link("cuda", rig, threads=3), rig, frames)
    assert any(len(result.tracking.objects) for result in results)
    assert any(result.tracking.risk["alert"][0] for result in results)
    assert stand_in.count("held") == held


def test_a_real_drive_gives_the_same_bytes(stand_in, lidar_data):
    rig, frames = gpu_check.kitti(20)
    stand_in.offer(plan_for(rig))
    assert len(assert_same(open_link("cuda", rig), rig, frames)[-1].tracking.objects)


def test_two_million_particles_give_the_same_bytes_and_stay_on_the_gpu(stand_in):
    rig, frames = gpu_check.large(3)
    stand_in.offer(plan_for(rig))
    link = open_link("cuda", rig)
    before = stand_in.count("bytes_up")
    assert assert_same(link, rig, frames)[-1].tracking.dynamic_cells["particles"].sum() > 2_000_000
    points = sum(frame.readings[0].points.nbytes for frame in frames)
    assert stand_in.count("bytes_up") - before - points < len(frames) * 1_000_000


@pytest.mark.parametrize("name", ["tiny", "long"])
def test_gpu_check_passes_on_extreme_rigs_and_hostile_input(stand_in, name, tmp_path):
    need("make", "gcc")
    _, grid, sensors, tracker = EXTREMES[name]
    rig = gridfuse.Rig.from_dict({"grid": grid, "sensor": sensors, "tracker": tracker})
    stand_in.offer(plan_for(rig))
    gpu_check.write_folder(tmp_path, {name: (rig, hostile_frames(plan_for(rig), 40))})
    done = run("make", "CC=gcc", "CFLAGS=-O0", f"ROUNDS={int(name == 'tiny')}", cwd=tmp_path)
    assert b"Stand-in, sm_53: the same bytes in 40 frames" in done.stdout

    environment = {**stand_in.environment, "STAND_IN_FAULT": "skip predict_cells_kernel"}
    with (tmp_path / name / "frames").open("rb") as frames:
        done = subprocess.run(
            [tmp_path / name / "gpu_check", "1", "0"], stdin=frames, env=environment, capture_output=True
        )
    assert done.returncode and b"DIFFER in the predicted occupancy" in done.stderr


def test_a_rig_without_a_tracker_and_a_scan_of_many_layers(stand_in):
    rig = rig_of(sensor(layers=9, beams=360), resolution=0.25, size=(96, 80))
    stand_in.offer(plan_for(rig))
    random = np.random.default_rng(0)
    readings = {"lidar": random.uniform(-9, 9, (3000, 3)) * (1, 1, 0.2)}
    expected, found = (gridfuse.Fuser(rig, device=device).fuse(readings).index for device in ("cpu", "cuda"))
    assert (expected < 0).any() and np.array_equal(found, expected)

    frame = Session(rig).encode(gridfuse.Frame(readings, 0.0))[0]
    beams = random.integers(1000, 6000, 9 * 360) | random.choice([0, 0x4000, 0x8000], 9 * 360, p=[0.1, 0.85, 0.05])
    scan = EdgeScan(0, frame.readings[0].pose, records.SCAN.codec.pack(0, 2**64 // 360, 9, 360), beams.astype("u2"))
    (result,) = assert_same(open_link("cuda", rig), rig, [EdgeFrame(frame.header, (scan,))])
    assert len(np.unique(result.index)) == 6  # unknown, hit, and four levels of free


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("cuInit 1", "no GPU can be used: injected"),
        ("cuModuleLoadDataEx 1", "cannot load the kernels"),
        ("cuMemAlloc_v2 1", r"cannot have \d+ MiB of the GPU's memory"),
        ("cuLaunchKernel 90", r"\w+_kernel: injected"),
        ("skip sort_by_digit_kernel", "failed the self-test|cuStreamSynchronize"),
        ("skip add_hits_kernel", r"\(Stand-in, sm_53\) failed the self-test"),
    ],
)
def test_a_gpu_that_cannot_start_is_refused_with_the_cause(stand_in, mixed, monkeypatch, fault, cause):
    held = stand_in.count("held")
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    with pytest.raises(gridfuse.GridfuseError, match=cause):
        gridfuse.Tracker(mixed[0], device="cuda")
    assert stand_in.count("held") <= held


@pytest.mark.parametrize("wait", [1, 3, 4, 7])
def test_a_gpu_that_fails_in_a_frame_gives_no_result_again(mixed, monkeypatch, wait):
    rig, frames = mixed
    with closing(open_link("cuda", rig)) as link:
        link.process(frames[0])
        monkeypatch.setenv("STAND_IN_FAULT", f"cuStreamSynchronize {wait}")
        for frame in frames[1:3]:
            with pytest.raises(gridfuse.GridfuseError, match="cuStreamSynchronize: injected"):
                link.process(frame)
            monkeypatch.setenv("STAND_IN_FAULT", "")


def test_a_gpu_that_cannot_lock_pages_serves_all_the_same(mixed, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "cuMemHostRegister_v2 1")
    assert_same(open_link("cuda", mixed[0]), mixed[0], mixed[1][:3])


def test_an_unknown_device_is_named(mixed):
    with pytest.raises(gridfuse.GridfuseError, match="no device 'gpu'; choose cpu or cuda"):
        gridfuse.Fuser(mixed[0], device="gpu")


def test_the_edge_program_serves_from_the_gpu_and_stops_if_that_fails(mixed, monkeypatch):
    rig, frames = mixed
    command = [str(program(plan_for(rig))), "--plain", "--cuda"]

    def connect():
        return WireLink(PlainChannel(ChildStream(command)), rig)

    assert run(*command, "--self-test").stdout == b"self-test passed (cuda)\n"
    monkeypatch.setattr(WireLink, "checked", False)
    assert_same(connect(), rig, frames[:6])
    monkeypatch.setenv("STAND_IN_FAULT", "cuStreamSynchronize 150")
    with pytest.raises(gridfuse.GridfuseError, match="cuStreamSynchronize: injected"), closing(connect()) as link:
        list(link.exchange(frames))


def test_a_jetson_with_no_driver_says_so(mixed):
    board = load_board("jetson-nano")
    need("qemu-aarch64")
    command = [*qemu_user(board), program(make_plan(mixed[0], board)), "--cuda"]
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 1 and b"CUDA needs an NVIDIA GPU and its driver" in done.stderr


@pytest.mark.parametrize("name", COMPILERS)
def test_no_warnings(mixed, name, tmp_path):
    need(COMPILERS[name][0])
    files = write_sources(plan_for(mixed[0]), tmp_path).glob("*.c")
    run(*COMPILERS[name], *WARNINGS, "-Werror", "-O0", "-c", *files, cwd=tmp_path)
