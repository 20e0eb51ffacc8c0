"""The integer steering network against the float one, and its messages on the edge program under sanitizers."""

import subprocess
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from edge.tests.builds import need
from edge.tests.steering_networks import ON_GRID, extreme_retinas, mapped, random_network, rig_with, road_retinas
from edge.tests.test_protocol import FLAGS, SANITIZERS, converse, packets_of, sometimes
from edge.tests.wire_tools import WIDE_CELL_RIG, Relay, contents, damage, edge_frame, edge_frames, edge_scan
from gridfuse.links import codec
from gridfuse.links.channel import CobsChannel
from gridfuse.links.child import ChildStream
from gridfuse.links.client import WireLink
from gridfuse.links.local import LocalLink
from gridfuse.steering.network import steer_all
from gridfuse_codegen import records, sources, wire
from gridfuse_codegen.board import load_board
from gridfuse_codegen.plan import make_plan
from gridfuse_codegen.steering_network import MAX_HIDDEN, MAX_WEIGHT

USUAL = random_network(ON_GRID)
LOUDEST = mapped(random_network(hidden=MAX_HIDDEN), lambda weights: MAX_WEIGHT * np.sign(weights))
NETWORKS = {
    "usual": USUAL,
    "one unit, and the gentlest lock": replace(random_network(hidden=1), full_lock=1e-4),
    "silent": mapped(USUAL, np.zeros_like),
    "loudest": replace(LOUDEST, full_lock=100.0),
}
DRIVER = """
#include <stdio.h>
#include "gf_steering.h"
int main(void) {
    uint8_t unaligned[1 + GF_RETINA_PIXELS];
    gf_steering steering;
    while (fread(unaligned + 1, GF_RETINA_PIXELS, 1, stdin)) {
        gf_steer(unaligned + 1, &steering);
        fwrite(&steering, sizeof steering, 1, stdout);
    }
    return 0;
}
"""


def sanitized(files, folder):
    need("gcc")
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    subprocess.run(["gcc", *FLAGS, "-O0", *SANITIZERS, *folder.glob("*.c"), "-lm", "-o", folder / "run"], check=True)
    return folder / "run"


@pytest.mark.parametrize("name", NETWORKS)
def test_no_sum_overflows_and_the_answers_are_the_float_network_s(name, tmp_path):
    network = NETWORKS[name]
    files = sources.steering_files(make_plan(rig_with(network, tmp_path), load_board("host")))
    retinas = np.vstack([road_retinas(500), extreme_retinas(network)])
    program = sanitized(files | {"main.c": DRIVER}, tmp_path)
    output = subprocess.run([program], input=retinas.tobytes(), stdout=subprocess.PIPE, check=True).stdout
    answers, (curvature, confidence) = np.frombuffer(output, records.STEERING.dtype), steer_all(network, retinas)
    of_lock = answers["of_lock"] / 32767
    assert answers["curvature_micro"] == pytest.approx(1e6 * network.full_lock * of_lock, abs=0.51)
    off = np.maximum(abs(of_lock - curvature / network.full_lock), abs(answers["confidence"] / 65535 - confidence))
    # The loudest jumps from lock to lock within a rounding of its input, so a few retinas fall on the other side.
    assert np.quantile(off, 0.98 if network is NETWORKS["loudest"] else 1) < 0.001
    assert name == "silent" or (np.ptp(of_lock) > 1 and confidence.max() > 0.15)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    return rig_with(USUAL, tmp_path_factory.mktemp("network"), WIDE_CELL_RIG)


@pytest.fixture(scope="module")
def program(rig, tmp_path_factory):
    """Like a microcontroller's, with short packets."""
    board = load_board("host").model_copy(update={"clouds": False, "vectors": False, "threads": 1})
    return sanitized(sources.render(make_plan(rig, board), answer=0), tmp_path_factory.mktemp("edge"))


@pytest.fixture
def relay(program):
    return Relay(ChildStream([str(program)]))


@pytest.fixture
def link(relay, rig):
    with closing(WireLink(CobsChannel(relay), rig, retry=0.02)) as link:
        yield link


@pytest.fixture
def local(rig):
    with closing(LocalLink(rig)) as local:
        yield local


RETINAS = [retina.tobytes() for retina in road_retinas(80)]
HELLO = codec.pack(wire.HELLO, 0)


def pieces_of(retina, sequence):
    return list(codec.retina_packets(retina, sequence, wire.SMALL_CHUNK_BYTES))


def answers_in(replies):
    steered = (reply for reply in replies if reply.message is wire.STEERED)
    return [bytes(reply.body[: records.STEERING.codec.size]) if reply.fields["whole"] else None for reply in steered]


def test_retinas_are_answered_while_frames_are_on_their_way(link, local):
    frames = [replace(frame, wanted=frame.wanted | wire.STEERING.bit) for frame in edge_frames(6, points=300)]
    assert link.edge.window > 1
    for result, frame, retina in zip(link.exchange(frames), frames, RETINAS, strict=False):
        expected = local.process(frame)
        assert (contents(result), result.steering) == (contents(expected), expected.steering)
        assert result.steering and link.steer(retina) == local.steer(retina)
    assert [link.health()[name] for name in ("frames_lost", "skipped_packets", "edge_frames_done")] == [0, 0, 6]


def test_a_retina_may_come_between_any_two_packets_of_a_frame(program, local):
    frame, pieces = edge_frame(0, edge_scan(np.random.default_rng(0))), pieces_of(RETINAS[0], 1)
    packets = packets_of(frame, 1)
    mixed = [packet for pair in zip(packets, pieces, strict=False) for packet in pair] + packets[len(pieces) :]
    replies = converse(program, [HELLO, *mixed])
    grid = codec.decode_result([reply for reply in replies if reply.message is wire.RESULT], np.dtype("<i2"))
    assert answers_in(replies) == [local.steer(RETINAS[0])]
    assert grid.tobytes() == local.process(frame).index.tobytes()


def test_only_a_whole_retina_with_the_same_number_is_answered(program, local):
    first, second = pieces_of(RETINAS[0], 1), pieces_of(RETINAS[1], 2)
    too_long = codec.pack(wire.RETINA, 2, tail=b"x", offset=wire.RETINA_BYTES)
    talk = [HELLO, codec.pack(wire.STEER, 0), *first, first[-1], second[-1], *first[:2], *second[2:], *second[:3]]
    talk += [second[-1], *second[2:4], too_long, second[-1], codec.pack(wire.HELLO, 9), second[-1]]
    one, two = map(local.steer, RETINAS[:2])
    assert answers_in(converse(program, talk)) == [None, one, one, None, None, None, two, None]


@pytest.mark.parametrize("way", ["up", "down"])
def test_damage_costs_an_answer_and_never_gives_a_wrong_one(link, relay, local, way):
    setattr(relay, way, sometimes(damage, 0.3, seed=1))
    answers = list(map(link.steer, RETINAS))
    assert all(got in (None, local.steer(retina)) for got, retina in zip(answers, RETINAS, strict=True))
    assert 5 < answers.count(None) < 40 if way == "up" else None not in answers


def test_after_a_reset_one_retina_is_lost(link, relay, program, local):
    relay.stream.close()
    relay.stream = ChildStream([str(program)])
    relay.close = relay.stream.close
    assert [link.steer(retina) for retina in RETINAS[:2]] == [None, local.steer(RETINAS[1])]
    assert link.health()["resets"] == 1


def test_random_pieces_and_places_are_survived(program, local):
    rng, packets = np.random.default_rng(0), [HELLO]
    for sequence in range(1, 300):
        offset = int(rng.choice([0, 0, 240, 480, 720, 959, 960, 2**32 - 1, 2**32 - 240]))
        packets.append(
            codec.pack(wire.RETINA, sequence // 9, tail=rng.bytes(rng.choice([0, 1, 240, 241])), offset=offset)
        )
        packets.append(codec.pack(wire.Message("any", rng.choice([12, 13]), ""), 0, tail=rng.bytes(rng.integers(6))))
        if sequence % 10 == 0:
            place = rng.choice([-(2**31), 2**31 - 1, 0, 256, 24_000], 2).tolist()
            header = records.FRAME.codec.pack(sequence, 0, 0, *place, int(rng.integers(2**32)), 0, 0, 0)
            packets += packets_of(replace(edge_frame(0), header=header), sequence // 10)
    replies = converse(program, [*packets, *pieces_of(RETINAS[0], 500), codec.pack(wire.POLL, 0)])
    assert answers_in(replies)[-1] == local.steer(RETINAS[0])
    assert replies[-1].fields["frames_done"] == 29
    assert replies[-1].fields["skipped_packets"] > 200
