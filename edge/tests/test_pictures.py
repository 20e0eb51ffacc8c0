"""The edge program's classifier under ASan and UBSan, with good pictures and malformed ones."""

import time
from contextlib import closing
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from edge.tests.builds import SANITIZERS, WARNINGS, core_of, need, run
from edge.tests.wire_tools import TRACKING_RIG, edge_cloud, edge_frame
from gridfuse import CLASSES
from gridfuse.edge_data import EdgePicture
from gridfuse.links import client, codec
from gridfuse.links.child import ChildStream
from gridfuse.links.process import PlainChannel, _onnxruntime_arguments
from gridfuse_codegen import records, wire
from gridfuse_codegen.board import load_board
from gridfuse_codegen.emit import generate
from host.tests.toy_classifier import RED_TRUCK, picture, write_toy

LOOKING_NORTH = [0, 1, 0, 0, -1, 0, 0, 12, 0, 0, 1, -1.5]
ODD_NUMBERS = [np.nan, np.inf, -np.inf, 0, -1, 1e-40, 3e38, -3e38, 1e6]
ODD_SIDES = [0, 1, 2048, 8192, 8193, 65536, 2**32 - 1]


class PlainLink(client.WireLink):
    checked = False


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    need("gcc")
    folder = tmp_path_factory.mktemp("edge") / "generated"
    generate(TRACKING_RIG, load_board("host"), folder)
    run("gcc", "-DGF_SCALAR", "-c", *(core := core_of(folder)), cwd=folder)  # sanitized elsewhere, which is slow
    files = [*folder.glob("*.o"), *(file for file in folder.glob("*.c") if file not in core)]
    flags = [*WARNINGS, "-Werror", *SANITIZERS["gcc"], "-DGF_SCALAR", "-pthread"]
    run("gcc", *flags, *files, "-lm", "-ldl", "-o", folder / "edge")
    return [str(folder / "edge"), "--plain", "--model", str(write_toy(folder / "toy.onnx")), *_onnxruntime_arguments()]


def view_numbers(width, height):
    return np.array([*LOOKING_NORTH, width / 2, height, width / 2, height / 2, *[0] * 8, 0.1, 0])


def red_picture(width=160, height=120, numbers=None, fisheye=0):
    numbers = view_numbers(width, height) if numbers is None else numbers
    return EdgePicture(records.VIEW.codec.pack(*numbers, width, height, fisheye), picture(RED_TRUCK, (width, height)))


def odd_picture(random):
    width, height = [(160, 120), (8192, 20), (1, 300), (3, 8192), (1, 1)][random.integers(5)]
    numbers = view_numbers(width, height)
    numbers[12:14] *= random.choice([1, 1, 8])  # so that the object fills it
    odd = random.random(len(numbers)) < random.choice([0, 0.04, 0.3])
    numbers[odd] = random.choice(ODD_NUMBERS, odd.sum())
    return red_picture(width, height, numbers, int(random.choice([0, 1, 2**32 - 1])))


def malformed(packets, sequence, random):
    for packet in packets:
        fault = random.integers(40)
        if fault == 0:
            view = records.VIEW.codec.pack(*view_numbers(9, 9), *map(int, random.choice(ODD_SIDES, 2)), 0)
            yield codec.pack(wire.PICTURE, sequence, view=view)
        elif fault == 1:
            offset = int(random.choice([0, 1, 2**31, 2**32 - 1]))
            yield codec.pack(wire.PIXELS, sequence, 0, bytes(int(random.choice([0, 1, 999]))), offset=offset)
        elif fault == 2:
            yield codec.pack(wire.LOOK, sequence - int(random.integers(2)))
        elif fault == 3:
            yield packet
        if fault != 4:
            yield packet


def await_a_truck(command, look, least_frames=0):
    """Only a red crop gives that class. Classes come late, and later still on a busy machine."""
    random, seen, deadline = np.random.default_rng(0), set(), time.monotonic() + 60

    def frames():
        for number in count():
            if "truck" in seen and number >= least_frames:
                return
            assert time.monotonic() < deadline
            time.sleep(0.005)
            yield replace(edge_frame(number, edge_cloud(random, number, 1000)), look=look)

    with closing(PlainLink(PlainChannel(ChildStream(command)), TRACKING_RIG)) as link:
        for result in link.exchange(frames()):
            assert result is not None
            seen |= {CLASSES[row["probability"].argmax()] for row in result.classes}
        assert link.health()["edge_frames_lost"] == 0


@pytest.mark.parametrize("pictures", [1, 11])  # more than a rig may have cameras
def test_a_picture_names_its_object(command, pictures):
    await_a_truck(command, lambda: [red_picture()] * pictures)


def test_odd_views_and_malformed_packets_cost_no_frame(command, monkeypatch):
    random = np.random.default_rng(0)

    def look_packets(pictures, sequence, *options):
        return malformed(codec.look_packets(pictures, sequence, *options), sequence, random)

    monkeypatch.setattr(client, "look_packets", look_packets)
    await_a_truck(command, lambda: [odd_picture(random) for _ in range(random.integers(4))], least_frames=300)
