"""Clouds that the host prepares give, on a board without floats, the bytes that `local` gives for the points."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from edge.tests.builds import need, run, write_sources
from edge.tests.ray_casts import sensor
from edge.tests.wire_tools import contents
from gridfuse import Frame, GridfuseError, Rig
from gridfuse.edge_data import EdgeFrame
from gridfuse.links.channel import CobsChannel
from gridfuse.links.child import ChildStream
from gridfuse.links.client import WireLink
from gridfuse.links.local import LocalLink
from gridfuse.session import Session
from gridfuse.sim import make_scenario
from gridfuse.sources.kitti import find_drive
from gridfuse_codegen.board import Board
from gridfuse_codegen.plan import make_plan

GRID = {"resolution": 0.2, "size": (256, 256)}
SENSORS = [sensor("roof", spin="cw"), sensor("bumper", (2, 0.3, 0.4), 1, 540, fov_deg=(-135, 135))]
RIG = Rig.from_dict({"grid": GRID, "sensor": SENSORS, "tracker": {"particles": 4096, "max_occupied": 2048}})
PLAN = make_plan(RIG, Board(name="small", description="", clouds=False, vectors=False, particles=256))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    need("gcc")
    folder = write_sources(PLAN, tmp_path_factory.mktemp("small"))
    run("gcc", "-O1", *folder.glob("*.c"), "-pthread", "-lm", "-o", folder / "edge")
    return folder / "edge"


@pytest.fixture
def link(program):
    with closing(WireLink(CobsChannel(ChildStream([str(program)])), RIG)) as link:
        yield link


def encoded(frames):
    session = Session(RIG)
    return [session.encode(frame)[0] for frame in frames]


def simulated(name, count):
    return encoded(frame for frame, _ in zip(make_scenario(name).simulation(RIG).frames(), range(count), strict=False))


def assert_same_as_local(link, frames):
    local = LocalLink(RIG)
    expected = [local.process(frame) for frame in frames]
    assert all((result.index < 0).sum() > 3000 and (result.index > 0).sum() > 100 for result in expected)
    assert link.edge.max_points == 0
    assert list(map(contents, link.exchange(frames))) == list(map(contents, expected))


@pytest.mark.parametrize("scenario", ["street", "vegetation"])
def test_simulated_clouds_beside_a_scan(link, scenario):
    frames = simulated(scenario, 8)
    frames[1::2] = [replace(frame, readings=frame.readings[::-1]) for frame in frames[1::2]]
    assert_same_as_local(link, frames)


def test_real_clouds(link, lidar_data):
    files = sorted((find_drive(lidar_data / "kitti-raw-0005") / "velodyne_points/data").glob("*.bin"))[::5]
    frames = encoded(Frame({"roof": np.fromfile(f, np.float32).reshape(-1, 4)}, n / 10) for n, f in enumerate(files))
    assert_same_as_local(link, frames)
    local = LocalLink(RIG, tracking=False)
    sizes = [len(local.prepare(frame).readings[0].content) for frame in frames]
    print(f"{np.mean(sizes):.0f} bytes a cloud, at most {max(sizes)}; there is room for {PLAN.max_prepared}")
    assert max(sizes) < PLAN.max_prepared * 0.6


def test_preparing_does_not_depend_on_threads_and_counts_ignored_points():
    frame = encoded([Frame({"roof": np.array([[5, 1, -1], [np.nan, 0, 0], [500, 0, 0]] * 400)}, 0)])[0]
    one, three = (LocalLink(RIG, threads).prepare(frame) for threads in (1, 3))
    assert one.readings[0].content.tobytes() == three.readings[0].content.tobytes()
    assert LocalLink(RIG).process(one).ignored == 800


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (bytes(PLAN.max_prepared + 1), f"'roof' has a cloud of {PLAN.max_prepared + 1} bytes"),
        (bytes([0, 0x81, 0x40]) + bytes([1] * 8193) + bytes(1025), "'roof' hits more than the 8192 cells"),
        (bytes(3 + 1023), "impossible shape"),
        (bytes([0, 0, 0, 1, 8 + 1]) + bytes(1023), "impossible shape"),
    ],
    ids=["too long", "too many hits", "a bin short", "a stretch without an end"],
)
def test_what_the_board_cannot_take_is_refused(link, content, cause):
    frame = LocalLink(RIG).prepare(simulated("street", 1)[0])
    reading = replace(frame.readings[0], content=np.frombuffer(content, np.uint8))
    with pytest.raises(GridfuseError, match=cause):
        list(link.exchange([EdgeFrame(frame.header, (reading,))]))


def test_the_plan_says_how_to_track_as_the_board_does():
    assert PLAN.same_bytes_note == ""
    note = make_plan(Rig.from_dict({"grid": GRID, "sensor": SENSORS}), PLAN.board).same_bytes_note
    assert "particles = 256 and max_occupied = 128" in note
