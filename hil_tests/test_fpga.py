"""The FPGA's own protocol logic, in its emulator, with both byte streams held back at random."""

import shutil
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from edge.tests.wire_tools import contents
from gridfuse import Frame, GridfuseError
from gridfuse.edge_data import EdgePrepared
from gridfuse.links import codec
from gridfuse.links.channel import CobsChannel
from gridfuse.links.child import ChildStream
from gridfuse.links.client import WireLink
from gridfuse.links.local import LocalLink
from gridfuse.sources import open_source
from gridfuse_codegen import records, wire
from gridfuse_codegen.board import load_board
from gridfuse_codegen.fpga.design import design_of
from gridfuse_codegen.fpga.tools import emulator
from hil_tests.devices import PATIENCE, assert_healthy, need
from hil_tests.relay import FAULTS, SPACING, FaultyStream, check_results, digest
from hil_tests.scenes import encoded, local_contents, planar_rig, room_frames

RIG = planar_rig("ecp5")
RIG = RIG.model_copy(update={"tracker": RIG.tracker.model_copy(update={"enabled": False})})


@pytest.fixture(scope="module")
def command():
    need(shutil.which("verilator"), "Verilator")
    return [str(emulator(design_of(RIG, load_board("ecp5")))), "40"]


@pytest.fixture
def session(command):
    with closing(WireLink(CobsChannel(ChildStream(command)), RIG, **PATIENCE)) as link:
        yield link


def cloud_frame():
    return encoded(RIG, [Frame({"front": np.random.default_rng(0).uniform(-4, 4, (400, 3))}, 0.0)])[0]


def test_scans_and_clouds_under_back_pressure(session):
    frames = [*encoded(RIG, room_frames(3, heading=0.7)), cloud_frame()]
    frames += [replace(frames[0], readings=()), frames[1]]
    assert list(map(contents, session.exchange(frames))) == local_contents(RIG, frames)
    (unwanted,) = session.exchange([replace(frames[0], wanted=0)])
    assert not unwanted.index.any()
    assert_healthy(health := session.health())
    assert (health["edge_frames_done"], health["edge_stale"]) == (7, 0)


def test_a_real_recording_under_back_pressure(session, lidar_data):
    frames = encoded(RIG, islice(open_source(lidar_data / "carmen/intel.clf.bz2", RIG, "recorded").frames(), 200, 210))
    assert list(map(contents, session.exchange(frames))) == local_contents(RIG, frames)


def test_each_fault_on_the_line_costs_frames_and_never_a_wrong_result(command):
    def restart(relay):
        relay.stream.close()
        relay.stream = ChildStream(command)

    frames = encoded(RIG, room_frames(SPACING * len(FAULTS) + 3, beams=45))
    relay = FaultyStream(ChildStream(command), restart, stall_s=0.02)
    with closing(WireLink(CobsChannel(relay), RIG, timeout=120, retry=0.1)) as link:
        results = list(map(digest, link.exchange(frames)))
        check_results(relay, RIG, frames, results, link.health())


def test_a_bad_reading_is_refused_with_its_reason_and_spoils_no_later_frame(session):
    (good,) = encoded(RIG, room_frames(1))
    (scan,) = good.readings
    with closing(LocalLink(RIG)) as local:
        (cloud,) = local.prepare(cloud_frame()).readings
    level = (16384, 0, 0, 0, 16384, 0)
    cases = [
        ([scan, scan], "'front' has two readings"),
        ([replace(scan, sensor=1)], "no sensor 1"),
        ([replace(scan, pose=records.POSE.codec.pack(64 * 256, 0, *level))], "outside the grid"),
        ([replace(scan, pose=records.POSE.codec.pack(5000, 5000 - 2**24, *level))], "outside the grid"),
        ([replace(scan, pose=records.POSE.codec.pack(5000, 5000, 17000, *level[1:]))], "outside the grid"),
        ([replace(scan, shape=records.SCAN.codec.pack(0, 1, 2, 225))], "more layers"),
        ([replace(scan, shape=records.SCAN.codec.pack(0, 1, 1, 70_000))], "70000 beams, and the edge holds 65535"),
        ([replace(scan, beams=scan.beams.ravel()[:-1])], "do not make a frame"),
        ([replace(scan, beams=np.append(scan.beams, 0))], "do not make a frame"),
        ([replace(cloud, content=cloud.content[:-1])], "impossible shape"),
        ([replace(cloud, content=np.append(cloud.content, np.uint8(0)))], "impossible shape"),
        ([EdgePrepared(0, cloud.pose, np.uint8([0, 1, 0x80, 0x20, 0, *[0] * 256]))], "impossible shape"),
        ([EdgePrepared(0, cloud.pose, np.uint8([0, 0, 0, 1, 9, *[0] * 255]))], "impossible shape"),
    ]
    for readings, reason in cases:
        with pytest.raises(GridfuseError, match=reason):
            list(session.exchange([replace(good, readings=tuple(readings))]))
        assert list(map(contents, session.exchange([good]))) == local_contents(RIG, [good])
    assert session.health()["edge_frames_refused"] == len(cases)


def test_packets_are_counted_as_the_protocol_says(command):
    begin, *_, end = codec.frame_packets(encoded(RIG, room_frames(1))[0], 2, 1, 240)
    packets = [
        codec.pack(wire.POLL, 0),
        codec.pack(wire.HELLO, 2**32 - 2),
        codec.pack(wire.LOOK, 0),
        codec.pack(wire.END, 0, tail=b"too long"),
        begin[:-1],
        bytes(range(1, 256)) * 2,
        begin,  # three frames are missing before it
        end,
        end,
        codec.pack(wire.POLL, 4, 77),
    ]
    with closing(CobsChannel(ChildStream(command))) as channel:
        channel.send(packets)
        answers, deadline = [], time.monotonic() + 120
        while len(answers) < 4:
            received = channel.receive(120)
            answers += map(codec.unpack, received)
            assert time.monotonic() < deadline
    no_session, welcome, lost, health = answers
    assert wire.REASONS[no_session.fields["reason"]] is wire.NO_SESSION
    assert (welcome.fields["rig_hash"], welcome.sequence) == (RIG.digest, 2**32 - 2)
    assert (wire.REASONS[lost.fields["reason"]], lost.sequence) == (wire.LOST, 2)
    counted = {name: value for name, value in health.fields.items() if value}
    assert (counted, health.part) == ({"frames_lost": 6, "corrupt_packets": 2, "skipped_packets": 3, "stale": 1}, 77)
