"""The edge's ISO-TP against the can-isotp package and ISO 15765-2, and its reports as cantools reads them."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from edge.tests.can_node import QUEUE_FRAMES, CanNode, compile_node
from edge.tests.steering_networks import ON_GRID, random_network, rig_with
from edge.tests.wire_tools import contents
from gridfuse.links import codec
from gridfuse.links.client import WireLink
from gridfuse.session import scenes
from gridfuse_codegen import records, wire
from hil_tests.reports import assert_agrees, assert_says_nothing
from hil_tests.scenes import encoded, local_contents, planar_rig, room_frames

FIRST, CONSECUTIVE, FLOW = 1, 2, 3
PROCEED, WAIT, OVERFLOW = (bytes([0x30 + status, 0, 0]) for status in range(3))
HELLO, POLL = codec.pack(wire.HELLO, 0), codec.pack(wire.POLL, 0)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    return rig_with(random_network(ON_GRID), tmp_path_factory.mktemp("network"), planar_rig("host"))


@pytest.fixture(scope="module")
def new_node(rig, tmp_path_factory):
    library = compile_node(rig, tmp_path_factory.mktemp("node"))
    return lambda **settings: CanNode(library, rig, **settings)


def ask(node, *packets):
    node.send(packets)
    return [codec.unpack(packet) for packet in node.receive()]


def faults_counted(node):
    (health,) = ask(node, POLL)
    return health.fields["corrupt_packets"], health.fields["skipped_packets"]


def kind_of(data):
    return data[0] >> 4


@pytest.mark.parametrize("settings", [{}, {"blocksize": 3}, {"fd": True}], ids=["classic", "blocks", "fd"])
def test_results_equal_the_local_ones(new_node, rig, settings):
    node, frames = new_node(**settings), encoded(rig, room_frames(3, heading=0.6))
    assert [contents(result) for result in WireLink(node, rig).exchange(frames)] == local_contents(rig, frames)
    lengths = {len(data) for _, data in node.answers}
    assert 64 in lengths <= {8, 12, 16, 20, 24, 32, 48, 64} if "fd" in settings else lengths == {8}


@pytest.mark.parametrize("fd", [False, True])
def test_a_request_of_any_length_arrives_whole(new_node, fd):
    """A hello may have any tail. The lengths lie around those where ISO-TP changes its form."""
    node, random = new_node(fd=fd), np.random.default_rng(0)
    for length in (12, 13, 14, 62, 63, 125, 126, 4095, 4096, 5000):
        (welcome,) = ask(node, codec.pack(wire.HELLO, length, tail=random.bytes(length - len(HELLO))))
        assert (welcome.message, welcome.sequence) == (wire.WELCOME, length)
    assert {data[1] for _, data in node.answers if kind_of(data) == FLOW} == {QUEUE_FRAMES // 2}


@pytest.mark.parametrize(("code", "gap_us"), [(2, 2000), (0xF5, 500)])
def test_the_host_s_separation_time_is_kept(new_node, code, gap_us):
    node = new_node(stmin=code, blocksize=3)
    assert ask(node, HELLO)[0].message is wire.WELCOME
    gaps = np.diff([time for time, data in node.answers if kind_of(data) == CONSECUTIVE])
    assert len(gaps) > 3 and gap_us <= gaps.min() <= gaps.max() < gap_us + 200


def test_a_frame_that_the_bus_repeats_does_no_harm(new_node):
    node = new_node()
    node.up = lambda data: [data] * (2 if kind_of(data) == CONSECUTIVE else 1)
    assert ask(node, codec.pack(wire.HELLO, 0, tail=bytes(200)))[0].message is wire.WELCOME
    assert faults_counted(node) == (0, 0)


@pytest.mark.parametrize(
    ("frames", "corrupt"),
    [
        (["1014aaaaaaaaaaaa", "22aaaaaaaaaaaaaa"], 1),
        (["1014aaaaaaaaaaaa"], 1),
        (["03aaaaaa"], 1),
        (["07aaaa"], 1),
        (["00aaaaaaaaaaaaaa"], 1),
        (["1003aaaaaaaaaaaa"], 1),
        (["21aaaaaaaaaaaaaa", "1014aa", "40aaaaaaaaaaaaaa", "10"], 0),
    ],
    ids=["one-missing", "cut-short", "no-packet", "single-too-long", "empty", "first-too-short", "stray"],
)
def test_broken_requests_are_counted_and_the_next_is_served(new_node, frames, corrupt):
    node = new_node()
    ask(node, HELLO)
    node.inject(*map(bytes.fromhex, frames))
    assert node.receive() == []
    assert faults_counted(node) == (corrupt, 0)


def test_a_request_beyond_the_buffer_is_refused_by_flow_control(new_node):
    node = new_node()
    node.inject(bytes.fromhex("100000010000aaaa"))
    node.poll()
    assert [data[0] for _, data in node.answers] == [OVERFLOW[0]]


@pytest.mark.parametrize(
    ("flow", "is_answered"),
    [([WAIT] * 7 + [PROCEED], True), ([WAIT] * 8 + [PROCEED], False), ([OVERFLOW], False), ([PROCEED[:2]], False)],
    ids=["waits", "waits-too-often", "overflow", "cut-short"],
)
def test_an_answer_heeds_flow_control(new_node, flow, is_answered):
    node = new_node()
    node.up = lambda data: flow if kind_of(data) == FLOW else [data]
    assert len(ask(node, HELLO)) == is_answered
    node.up = lambda data: [data]
    assert faults_counted(node) == (0, 0)


@pytest.mark.parametrize("fault", ["silent host", "full bus"])
def test_an_answer_that_cannot_leave_costs_one_second(new_node, rig, fault):
    node, (frame,) = new_node(), encoded(rig, room_frames(1))
    *start, end = codec.frame_packets(frame, 1, wire.EVERY_RESULT, wire.SMALL_CHUNK_BYTES)
    ask(node, HELLO, *start)
    sent, began = len(node.answers), node.now_us
    if fault == "silent host":
        node.up = lambda data: [] if kind_of(data) == FLOW else [data]
    else:
        node.has_room = lambda: len(node.answers) < sent + 2  # flow control, and the answer's first frame
    assert ask(node, end) == []
    assert 1e6 <= node.now_us - began < 1.1e6


def test_reports_agree_with_the_scene_though_the_bus_is_often_full(new_node, rig):
    node, turns = new_node(), itertools.cycle([True, False])
    *_, scene = scenes(rig, WireLink(node, rig), room_frames(16, heading=0.6))
    assert len(scene.objects) == 1
    assert_agrees(node.reports.all[-1], scene)

    node = new_node()
    *frames, last = (replace(frame, wanted=0) for frame in encoded(rig, room_frames(16, heading=0.6)))
    link = WireLink(node, rig)
    assert all(link.exchange(frames))
    node.has_room = lambda: next(turns)
    assert all(link.exchange([last]))
    for _ in range(8):
        node.poll()
    assert_agrees(node.reports.all[-1], scene)


def test_steering_is_reported_until_frames_stop(new_node, rig):
    node, (frame,) = new_node(), encoded(rig, room_frames(1, heading=0.6))
    (result,) = WireLink(node, rig).exchange([replace(frame, wanted=wire.STEERING.bit)])
    micro, of_lock, confidence = records.STEERING.codec.unpack(result.steering)
    sent = node.reports.all[-1]["steering"]
    assert micro and (sent["curvature"], sent["of_lock"]) == pytest.approx((micro / 1e6, of_lock / 32767), abs=2e-5)
    assert sent["confidence"] == pytest.approx(confidence / 65535, abs=0.004)
    node.poll(seconds_later=0.4)
    assert_says_nothing(node.reports.all[-1])
    assert node.reports.all[-1]["steering"]["curvature"] == node.reports.all[-1]["steering"]["confidence"] == 0


def test_a_board_that_takes_over_from_its_host_starts_afresh(new_node, rig):
    node, (*frames, own) = new_node(), encoded(rig, room_frames(17))
    assert all(WireLink(node, rig).exchange(replace(frame, wanted=0) for frame in frames))
    assert node.reports.all[-1]["status"]["tracked"] == 1
    node.poll(seconds_later=4.9)
    assert node.library.node_has_host()
    node.poll(seconds_later=0.2)
    assert not node.library.node_has_host()
    node.library.node_finish_own_frame(own.header)
    node.poll()
    assert (node.reports.all[-1]["status"]["stale"], node.reports.all[-1]["status"]["tracked"]) == (0, 0)
    assert wire.REASONS[ask(node, POLL)[0].fields["reason"]] is wire.NO_SESSION
