"""The edge program under sanitizers, with short and long packets, on good, damaged and random input."""

import subprocess
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from cobs import cobs

from edge.tests.wire_tools import (
    BEAMS,
    POINTS,
    TRACKING_RIG,
    Relay,
    contents,
    damage,
    edge_cloud,
    edge_frame,
    edge_frames,
    edge_scan,
)
from gridfuse import GridfuseError
from gridfuse.links import codec, open_link
from gridfuse.links.channel import CobsChannel
from gridfuse.links.child import ChildStream
from gridfuse.links.client import WireLink
from gridfuse_codegen import records, wire
from gridfuse_codegen.board import load_board
from gridfuse_codegen.emit import generate

FLAGS = ["-std=c99", "-O1", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-ffp-contract=off", "-pthread"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


@pytest.fixture(scope="module", params=[0, 1], ids=["small", "roomy"])
def program(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("edge") / "generated"
    generate(TRACKING_RIG, load_board("host"), folder)
    command = ["gcc", *FLAGS, *SANITIZERS, f"-DGF_WIRE_ROOMY={request.param}", *folder.glob("*.c"), "-lm"]
    subprocess.run([*command, "-o", folder / "edge"], check=True)
    return folder / "edge"


@pytest.fixture
def relay(program):
    return Relay(ChildStream([str(program)]))


@pytest.fixture
def link(relay):
    with closing(WireLink(CobsChannel(relay), TRACKING_RIG, retry=0.02)) as link:
        yield link


def local_results(frames):
    with closing(open_link("local", TRACKING_RIG)) as local:
        return [contents(result) for result in local.exchange(frames)]


def sometimes(fault, share, seed):
    rng = np.random.default_rng(seed)
    return lambda data: fault(data, rng) if rng.random() < share else data


def converse(program, packets):
    """What the edge answers to a list of packets."""
    stream = b"".join(cobs.encode(packet) + b"\0" for packet in packets)
    output = subprocess.run([program], input=stream, stdout=subprocess.PIPE, check=True).stdout
    return [codec.unpack(cobs.decode(coded)) for coded in output.split(b"\0") if coded]


def packets_of(frame, sequence):
    return list(codec.frame_packets(frame, sequence, wire.GRID.bit, wire.SMALL_CHUNK_BYTES))


def test_results_equal_the_local_ones(link):
    frames = edge_frames(12)
    assert [contents(result) for result in link.exchange(frames)] == local_results(frames)


def test_damage_on_the_way_up_costs_only_the_damaged_frames(link, relay):
    frames, damaged = edge_frames(150, points=300), set()

    def damage_frames(data, rng):
        sequence, _, kind = wire.HEADER.codec.unpack_from(cobs.decode(data.split(b"\0")[1]))
        if kind == wire.BEGIN.kind:
            damaged.add(sequence)
        return damage(data, rng)

    relay.up = sometimes(damage_frames, 0.3, seed=1)
    results = list(link.exchange(frames))
    kept = [frame for frame, result in zip(frames, results, strict=True) if result]
    assert [contents(result) for result in results if result] == local_results(kept)
    health = link.health()
    assert 20 < results.count(None) == health["frames_lost"] == health["edge_frames_lost"] <= len(damaged)
    assert health["edge_frames_done"] == len(kept)
    assert health["edge_corrupt_packets"] > 0


def test_damage_on_the_way_down_never_gives_a_wrong_result(link, relay):
    frames = edge_frames(100, points=300)
    relay.down = sometimes(damage, 0.3, seed=2)
    results = list(link.exchange(frames))
    assert all(not got or contents(got) == right for got, right in zip(results, local_results(frames), strict=True))
    health = link.health()
    assert 0 < results.count(None) == health["frames_lost"] < len(frames)
    assert health["edge_frames_done"] == len(frames)
    assert health["corrupt_packets"] > 0


def test_a_last_frame_that_vanishes_is_reported_lost(link, relay):
    writes = iter([b""])
    relay.up = lambda data: next(writes, data)
    assert list(link.exchange(edge_frames(1))) == [None]
    assert link.health()["edge_frames_lost"] == 1


def test_each_frame_chooses_its_results(link):
    frames = edge_frames(4)
    exact = [result for result in wire.RESULTS if result is not wire.CLASSES]
    choices = [[wire.GRID], [], [wire.OBJECTS, wire.EMPTY_MASS], wire.RESULTS]
    asked = [replace(f, wanted=sum(r.bit for r in choice)) for f, choice in zip(frames, choices, strict=True)]
    for choice, got, right in zip(choices, link.exchange(asked), local_results(frames), strict=True):
        for result, array, whole in zip(exact, contents(got)[1], right[1], strict=True):
            assert array == whole if result in choice else not any(array[2])


def test_a_frame_stays_within_its_budget(link, relay):
    short = link.edge.chunk_bytes == wire.SMALL_CHUNK_BYTES
    rng = np.random.default_rng(0)
    readings = [edge_scan(rng)] if short else [edge_scan(rng), edge_cloud(rng)]
    sizes = []
    relay.up = lambda data: sizes.append(len(data)) or data
    relay.bytes_down = 0
    (answer,) = link.exchange([replace(edge_frame(0, *readings), wanted=wire.GRID.bit)])
    grid = answer.index
    up, down = wire.frame_bytes(BEAMS, 0 if short else POINTS, len(readings), grid.size, grid.itemsize, 0)
    assert 0.9 * up < sizes[0] <= up
    assert relay.bytes_down < down


def test_refusals_name_the_cause_and_leave_the_link_usable(link):
    rng = np.random.default_rng(0)
    beams, points = link.edge.max_beams, link.edge.max_points
    outside = records.POSE.codec.pack(-(10**6), 0, 16384, 0, 0, 0, 16384, 0)
    refusals = {
        f"'front' has {beams + 1} beams, and the edge holds {beams}": [edge_scan(rng, beams + 1)],
        f"'roof' has {points + 1} points, and the edge holds {points}": [edge_cloud(rng, count=points + 1)],
        "'front' has more layers": [edge_scan(rng, 10, layers=2)],
        "no sensor 7": [edge_scan(rng, sensor=7)],
        "'front' has two readings": [edge_scan(rng), edge_scan(rng)],
        "'front' outside the grid": [edge_scan(rng, pose=outside)],
        "'roof' has an impossible shape": [edge_cloud(rng, stride=5)],
    }
    for message, readings in refusals.items():
        with pytest.raises(GridfuseError, match=message):
            list(link.exchange([edge_frame(0, *readings)]))
    frames = [edge_frame(0), edge_frame(1, edge_cloud(rng, count=0)), edge_frame(2, edge_cloud(rng, count=points))]
    assert [contents(result) for result in link.exchange(frames)] == local_results(frames)
    assert link.health()["edge_frames_refused"] == len(refusals)


def test_repeats_are_not_tracked_twice_and_sequence_numbers_wrap(program):
    hello, frames = codec.pack(wire.HELLO, 2**32 - 2), edge_frames(2, points=30)
    last, wrapped = packets_of(frames[0], 2**32 - 1), packets_of(frames[1], 0)
    replies = converse(program, [hello, *last, *last, hello, *wrapped, *last, codec.pack(wire.POLL, 1)])
    assert [reply.sequence for reply in replies if reply.message is wire.DONE] == [2**32 - 1, 0]
    counters = replies[-1].fields
    assert (counters["frames_done"], counters["frames_lost"], counters["skipped_packets"]) == (2, 1, 2 * len(last))


def test_an_edge_without_a_session_says_so(program):
    (reply,) = converse(program, packets_of(edge_frames(1)[0], 1))
    assert wire.REASONS[reply.fields["reason"]].name == "no_session"


def test_random_packets_are_survived_and_every_frame_is_counted(program):
    """Random bytes, and frames with random changes under a right CRC, so that they reach fusion and the tracker."""
    rng = np.random.default_rng(3)
    frames, packets, count = edge_frames(8, points=40), [codec.pack(wire.HELLO, 0)], 600
    in_frame = [wire.BEGIN, wire.BEAMS, wire.POINTS, wire.DATA, wire.END]
    for sequence in range(1, count + 1):
        packets.append(rng.bytes(rng.choice([3, 12, 300, 40_000], p=[0.3, 0.3, 0.38, 0.02])))
        for part, packet in enumerate(packets_of(frames[sequence % 8], sequence)):
            kind = wire.HEADER.codec.unpack_from(packet)[2] if rng.random() > 0.02 else rng.choice(in_frame).kind
            body = np.frombuffer(packet[wire.HEADER.codec.size : -wire.CRC_BYTES], np.uint8).copy()
            changed = rng.random(len(body)) < rng.choice([0, 0.05, 1], p=[0.7, 0.2, 0.1])
            body[changed] = rng.choice([0, 1, 127, 128, 255, rng.integers(256)], changed.sum())
            tail = body.tobytes() if rng.random() > 0.02 else rng.bytes(rng.integers(300))
            packets.append(codec.pack(wire.Message("any", kind, ""), sequence, part, tail))
    counters = converse(program, [*packets, codec.pack(wire.POLL, count)])[-1].fields
    outcomes = [counters[f"frames_{outcome}"] for outcome in ("done", "lost", "refused")]
    assert sum(outcomes) == count
    assert min(outcomes) > 20
    assert counters["corrupt_packets"] >= count
