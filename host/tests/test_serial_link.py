"""The serial link, with the Linux edge program behind a pseudo-terminal. hil_tests has the boards."""

import json
import os
import re
import subprocess
import threading
import time
import tty
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader

import gridfuse
from edge.tests.wire_tools import TRACKING_RIG as RIG
from edge.tests.wire_tools import contents, edge_frames
from gridfuse import Frame, GridfuseError, Scan
from gridfuse.links import codec, open_link
from gridfuse.links.outbox import Outbox
from gridfuse.links.serial import SerialLink
from gridfuse.result_choice import ResultChoice
from gridfuse.session import scenes
from gridfuse_codegen import wire
from gridfuse_codegen.build import cached_program
from gridfuse_codegen.lines import CanLine, SerialLine
from hil_tests.scenes import room_frames


class Board:
    """Its port is a link to the terminal, which exists only while it is plugged in."""

    def __init__(self, port):
        self.port = port
        self.plug_in()

    def plug_in(self, greeting=b"bootloader 1.2\r\n\xff\xfe"):
        theirs, self._ours = os.openpty()
        tty.setraw(self._ours)
        command = ["sh", "-c", 'head -c 20 >/dev/null; cat "$1"; exec "$0"', cached_program(RIG), f"{self.port}.noise"]
        self.port.with_suffix(".noise").write_bytes(greeting)  # as if opening the port had reset it
        self._child = subprocess.Popen(command, stdin=theirs, stdout=theirs)
        os.close(theirs)
        self.port.symlink_to(os.ttyname(self._ours))

    def close(self):
        self.port.unlink(missing_ok=True)
        if self._child.poll() is None:
            self._child.kill()
            os.close(self._ours)
        self._child.wait()


@pytest.fixture
def board(tmp_path):
    with closing(Board(tmp_path / "port")) as board:
        yield board


class Room:
    rig, frame_count, notes = RIG, 20, ()

    def frames(self):
        return room_frames(20, beams=360)


def test_a_board_that_prints_noise_when_opened_gives_the_bytes_of_local(board):
    frames = edge_frames(5)
    with closing(open_link(f"Serial:{board.port}@921600", RIG)) as link, closing(open_link("local", RIG)) as local:
        assert list(map(contents, link.exchange(frames))) == list(map(contents, local.exchange(frames)))
        assert link.line == SerialLine(921_600)


def test_a_port_that_comes_back_costs_two_frames_and_gives_objects_new_ids(board):
    def frames():
        for number, frame in enumerate(room_frames(40, beams=360)):
            if number == 20:
                board.close()
                threading.Timer(0.2, board.plug_in).start()
            yield frame

    with closing(SerialLink(RIG, str(board.port), retry=0.02)) as link:
        results = list(scenes(RIG, link, frames()))
        health = link.health()
    assert 1 <= results.count(None) == health["frames_lost"] <= 2
    assert (health["resets"], health["outages"]) == (1, 1)
    assert results[-1].objects[0].id > results[18].objects[0].id


def test_a_port_that_stays_away_is_named(board):
    with closing(SerialLink(RIG, str(board.port), retry=0.02)) as link:
        link._inbox._timeout = 0.2
        board.close()
        with pytest.raises(GridfuseError, match=r"not answered.*port: there is no such serial port"):
            list(link.exchange(edge_frames(3)))


def test_a_silent_port_says_what_to_check():
    theirs, ours = os.openpty()
    with pytest.raises(GridfuseError, match=r"gridfuse flash.*2000000 or 115200 baud"):
        SerialLink(RIG, os.ttyname(ours), timeout=0.2, retry=0.02)
    os.close(theirs), os.close(ours)


def test_a_port_has_one_user(board):
    with closing(open_link(f"serial:{board.port}", RIG)), pytest.raises(GridfuseError, match="another program"):
        open_link(f"serial:{board.port}", RIG)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("serial", "is written serial:PORT"),
        ("local:x", "is written local"),
        ("serial:{folder}/none", "no such serial port"),
        ("serial:{folder}/none@fast", "baud rate"),
        ("serial:{folder}", "cannot open it as a serial port"),
        ("can:can0", "as in can:socketcan/can0"),
        ("can:soketcan/can0", "no interface 'soketcan'.*socketcan"),
        ("can:slcan/{folder}/none,bitrate=500k", "whole number"),
        ("can:slcan/{folder}/none", "cannot open it"),
    ],
)
def test_bad_addresses_name_the_cause(spec, message, tmp_path):
    with pytest.raises(GridfuseError, match=message):
        open_link(spec.format(folder=tmp_path), RIG)


def test_a_mismatch_gives_the_command_for_a_derived_rig(board, tmp_path):
    log = tmp_path / "a room.clf"
    log.write_text("".join(f"FLASER 180 {'2.0 ' * 180}0 0 0 0 0 0 {n} h {n}\n" for n in range(3)))
    command = f"gridfuse init '{log}' --out rig.toml && gridfuse build rig.toml --board host --out edge"
    with pytest.raises(GridfuseError, match=re.escape(command)):
        gridfuse.run(log, tmp_path / "out", link=f"serial:{board.port}")


def test_chosen_results_are_the_same_on_every_link_and_the_others_are_absent(board, tmp_path):
    outputs = []
    for number, link in enumerate(("local", f"serial:{board.port}")):
        out = tmp_path / str(number)
        summary = gridfuse.run(Room(), out, link=link, results="Objects/2, risk,grid/10", inputs=False)
        with (out / "run.mcap").open("rb") as file:
            topics = [channel.topic for _, channel, _ in make_reader(file).iter_messages()]
        outputs.append((summary.grid_sha256, (out / "objects.jsonl").read_text(), topics))
    assert outputs[0] == outputs[1]
    counts = {topic: topics.count(topic) for topic in topics}
    assert counts == {"/tf": 20, "/gridfuse/grid": 2, "/gridfuse/objects": 10, "/gridfuse/risk": 20}
    lines = list(map(json.loads, outputs[0][1].splitlines()))
    assert [line["objects"] is None for line in lines] == [False, True] * 10
    assert lines[-2]["objects"]


def test_a_run_without_grids_says_that_its_map_is_empty(tmp_path):
    assert any("map is empty" in note for note in gridfuse.run(Room(), tmp_path / "out", results="risk").notes)


@pytest.mark.parametrize("text", ["", "grids", "grid/0", "grid/-1", "grid,,risk", "grid/1.5"])
def test_bad_choices_of_results_are_refused(text):
    with pytest.raises(GridfuseError, match="results: cannot read"):
        ResultChoice.parse(text)


def test_a_live_rate_beyond_the_line_is_refused_and_each_remedy_fits(board):
    def live(baud, results):
        with closing(open_link(f"serial:{board.port}@{baud}", RIG)) as link:
            return list(scenes(RIG, link, room_frames(2, beams=360), ResultChoice.parse(results), live=True))

    with pytest.raises(GridfuseError, match="115,200 baud cannot carry 10 frames a second: a frame of 8") as refusal:
        live(115_200, "all")
    results, baud = re.search(r"--results (\S+); or ([\d,]+) baud", str(refusal.value)).groups()
    assert all(live(115_200, results))
    assert all(live(baud.replace(",", ""), "all"))
    with closing(open_link(f"serial:{board.port}@9600", RIG)) as link:
        assert all(scenes(RIG, link, room_frames(2, beams=360))), "a replay waits"


def test_line_times_agree_with_the_standards():
    assert SerialLine(115_200).seconds(1146) == pytest.approx(0.1)
    # 252 bytes are 37 frames and 2 of flow control. A frame of 8 bytes has 111 bits, or 135 with the most stuffing.
    assert 39 * 111 < CanLine(500_000, 0).seconds(252) * 500_000 < 39 * 135


def test_a_live_result_comes_before_the_next_frame_is_asked_for():
    events = []

    def frames():
        for frame in edge_frames(3):
            events.append("frame")
            yield replace(frame, next_in=60)

    with closing(open_link("process", RIG)) as link:
        events.extend("result" for _ in link.exchange(frames()))
    assert events == ["frame", "result"] * 3


def test_live_results_that_are_late_or_have_no_reading_are_stale(monkeypatch):
    clock = iter([0, 0.1, 1, 1.4, 2, 2])
    monkeypatch.setattr("gridfuse.session.time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    scan = {"front": Scan(np.full(360, 3.0), 0, np.pi / 180)}
    with closing(open_link("local", RIG)) as link:
        results = scenes(RIG, link, [Frame(scan, 0), Frame(scan, 0.1), Frame({}, 0.2)], live=True)
        assert [scene.stale for scene in results] == [False, True, True]


def test_frames_without_readings_do_not_keep_the_edge_fresh():
    (frame,) = edge_frames(1)
    with closing(open_link("process", RIG)) as link:
        assert all(link.exchange([frame]))
        deadline = time.monotonic() + 60
        while not link.health()["edge_stale"] and time.monotonic() < deadline:
            assert all(link.exchange([replace(frame, readings=())]))
        assert link.health()["edge_input_gaps"] == 1


@given(st.integers(256, 9000), st.randoms())
def test_the_outbox_never_overfills_a_buffer(buffer_bytes, random):
    class Buffer(list):
        send = list.extend

    waiting, read = Buffer(), []
    outbox = Outbox(waiting)
    outbox.start(0, buffer_bytes)
    frames = [
        list(codec.frame_packets(f, n, 1, outbox.longest_tail(2040))) for n, f in enumerate(edge_frames(2, 600), 1)
    ]
    for sequence, packets in enumerate(frames, 1):
        outbox.send(packets, sequence)
    while waiting or frames[1][-1] not in read:
        if not waiting:  # an answer was lost, and a reminder follows
            waiting.append(outbox.poll()[1])
        assert sum(len(packet) + len(packet) // 254 + 3 for packet in waiting) <= buffer_bytes
        sequence, part, kind = wire.HEADER.codec.unpack_from(packet := waiting.pop(0))
        if kind != wire.POLL.kind:
            read.append(packet)
            continue
        assert sequence == 0 or frames[sequence - 1][-1] in read, "this poll gives up a frame that is on its way"
        if random.random() < 0.7 or not waiting:
            outbox.notice([codec.Packet(wire.HEALTH, sequence, part, memoryview(b""))])
    assert read == frames[0] + frames[1]
