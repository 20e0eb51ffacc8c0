"""Faults on the way cost frames, never a wrong result."""

import errno
import time
from contextlib import closing
from dataclasses import replace

import can

from edge.tests.wire_tools import contents
from gridfuse.links.can import IsoTpChannel, bus_opener
from gridfuse.links.channel import CobsChannel
from gridfuse.links.child import ChildStream
from gridfuse.links.client import WireLink
from gridfuse.links.serial import SerialStream
from gridfuse_codegen import wire
from gridfuse_codegen.build import cached_program
from hil_tests.devices import PATIENCE, assert_healthy, only_on
from hil_tests.relay import FAULTS, SPACING, FaultyBus, FaultyStream, check_results, digest
from hil_tests.scenes import encoded, local_contents, planar_rig, room_frames


def test_ten_thousand_frames_through_the_relay_to_the_linux_edge(record_testsuite_property):
    rig = planar_rig("host")
    frames, command = encoded(rig, room_frames(10_002, beams=180)), [str(cached_program(rig))]

    def restart(relay):
        relay.stream.close()
        relay.stream = ChildStream(command)

    relay = FaultyStream(ChildStream(command), restart, stall_s=0.02)
    with closing(WireLink(CobsChannel(relay), rig, timeout=120, retry=0.005)) as link:
        results = list(map(digest, link.exchange(frames)))
        record_testsuite_property("lost", check_results(relay, rig, frames, results, link.health()))
        record_testsuite_property("faults", len(relay.faults))


@only_on(lambda target: target.runs_on != "renode" and target.on_serial)
def test_each_fault_on_a_board_s_uart(board, target, rig):
    with closing(board.connect(target, rig)) as link:
        port, baud = board.link_spec(target).partition(":")[2].partition("@")[0], link.line.baud
    frames = encoded(rig, room_frames(SPACING * len(FAULTS) + 3, beams=90))
    relay = FaultyStream(SerialStream(port, baud), board.emulator and (lambda _: board.emulator.reset()), stall_s=1)
    with closing(WireLink(CobsChannel(relay), rig, **PATIENCE)) as link:
        results = list(map(digest, link.exchange(frames)))
        check_results(relay, rig, frames, results, link.health())


@only_on(lambda target: target.on_can)
def test_faults_on_the_can_bus(board, target, rig):
    frames = [replace(frame, wanted=wire.GRID.bit) for frame in encoded(rig, room_frames(20, beams=90))]
    open_bus, line = bus_opener(board.link_spec(target).partition(":")[2], rig)
    bus = FaultyBus(open_bus(), spacing=131 if line.data_bitrate else 701)
    channel = IsoTpChannel(lambda: bus, rig.can.base_id, bool(line.data_bitrate), patience=5)
    with closing(WireLink(channel, rig, **PATIENCE)) as link:
        results, lost = list(link.exchange(frames)), link.health()["frames_lost"]
    for result, (_, arrays) in zip(results, local_contents(rig, frames), strict=True):
        assert result is None or result.index.tobytes() == arrays[0][2]
    assert bus.faults >= 3
    assert results.count(None) == lost <= 2 * bus.faults


@only_on(lambda target: target.runs_on == "renode")
def test_a_reset_costs_a_frame_and_starts_the_tracker_afresh(board, target, rig):
    frames = encoded(rig, room_frames(3))
    with closing(board.connect(target, rig)) as link:
        assert all(link.exchange(frames[:1]))
        board.emulator.reset()
        deadline = time.monotonic() + 120
        while "edge_frames_done" in link.health() and time.monotonic() < deadline:
            time.sleep(0.1)
        assert list(link.exchange(frames[1:2])) == [None]
        assert list(map(contents, link.exchange(frames[2:]))) == local_contents(rig, frames[2:])
        assert link.health()["resets"] == 1


class ShortQueue:
    """Like a driver's send queue, it refuses a burst until some time has passed."""

    def __init__(self, bus):
        self._bus, self._room, self._drained_at, self.refusals = bus, 0, 0.0, 0
        self.recv, self.shutdown = bus.recv, bus.shutdown

    def send(self, frame, timeout):
        if not self._room and time.monotonic() >= self._drained_at:
            self._room = 3
        if not self._room:
            self.refusals += 1
            raise can.CanOperationError("No buffer space available", errno.ENOBUFS)
        self._room, self._drained_at = self._room - 1, time.monotonic() + 0.01
        self._bus.send(frame, timeout)


@only_on(lambda target: target.on_can)
def test_a_send_queue_that_fills_loses_nothing(board, target, rig):
    frames = encoded(rig, room_frames(2))
    open_bus, line = bus_opener(board.link_spec(target).partition(":")[2], rig)
    bus = ShortQueue(open_bus())
    channel = IsoTpChannel(lambda: bus, rig.can.base_id, bool(line.data_bitrate), patience=30)
    with closing(WireLink(channel, rig, **PATIENCE)) as link:
        assert list(map(contents, link.exchange(frames))) == local_contents(rig, frames)
        assert_healthy(link.health())
    assert bus.refusals > 0


@only_on(lambda target: target.on_can)
def test_an_adapter_that_fails_is_opened_again(board, target, rig):
    frames = [replace(frame, wanted=wire.GRID.bit) for frame in encoded(rig, room_frames(3, beams=90))]
    open_bus, line = bus_opener(board.link_spec(target).partition(":")[2], rig)
    opened = []

    def open_and_note():
        opened.append(open_bus())
        return opened[-1]

    def unplugged(*_):
        raise can.CanOperationError("No such device", errno.ENODEV)

    channel = IsoTpChannel(open_and_note, rig.can.base_id, bool(line.data_bitrate), patience=30)
    with closing(WireLink(channel, rig, **PATIENCE)) as link:
        assert all(link.exchange(frames[:1]))
        opened[0].recv = unplugged
        assert [result is not None for result in link.exchange(frames[1:])] == [False, True]
        assert (len(opened), link.health()["outages"]) == (2, 1)
