"""Boards steer with the bytes of `local`, beside fusion."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from edge.tests.steering_networks import ON_GRID, extreme_retinas, random_network, rig_with, road_retinas
from gridfuse.links import open_link
from gridfuse.links.can import IsoTpChannel, bus_opener
from gridfuse.links.client import WireLink
from gridfuse.presets import load_preset
from gridfuse_codegen import records, wire
from gridfuse_codegen.board import load_board
from gridfuse_codegen.budget import measure
from hil_tests.devices import PATIENCE, assert_healthy, only_on
from hil_tests.reports import Reports, Tap
from hil_tests.scenes import encoded, planar_rig, room_frames

NETWORK = random_network(ON_GRID)


@pytest.fixture
def rig(target, tmp_path):
    return rig_with(NETWORK, tmp_path, planar_rig(target.board))


def frames_for(rig, count):
    return [replace(f, wanted=wire.GRID.bit | wire.STEERING.bit) for f in encoded(rig, room_frames(count, heading=0.6))]


@only_on(lambda target: target.board in ("stm32f405", "microbit") or target.runs_on == "hardware")
def test_steering_on_retinas_between_frames_and_on_the_board_s_own_grid(link, rig):
    def session(link):
        answers = []
        for result, some in zip(link.exchange(frames_for(rig, 4)), np.split(retinas, 4), strict=True):
            answers += [result.index.tobytes(), result.steering, *(link.steer(retina.tobytes()) for retina in some)]
        return answers

    retinas = np.vstack([road_retinas(12), extreme_retinas(NETWORK)[:8]])
    with closing(open_link("local", rig)) as local:
        expected = session(local)
    assert session(link) == expected
    assert None not in expected and len(set(expected)) > 20


@only_on(lambda target: target.on_can and target.link != "can-fd")
def test_steering_on_the_grid_is_a_plain_can_frame_that_turns_stale(board, target, rig):
    open_bus, line = bus_opener(board.link_spec(target).partition(":")[2], rig)
    reports, bus = Reports(rig), open_bus()
    channel = IsoTpChannel(lambda: Tap(bus, reports.take), rig.can.base_id, bool(line.data_bitrate), patience=30)
    with closing(WireLink(channel, rig, **PATIENCE)) as link:
        (result,) = link.exchange(frames_for(rig, 1))
        stale = reports.wait_for(bus, lambda report: report["status"]["stale"])["steering"]
        assert_healthy(link.health())
    (sent,) = [report["steering"] for report in reports.all if not report["status"]["stale"]]
    micro, of_lock, confidence = records.STEERING.codec.unpack(result.steering)
    assert (sent["curvature"], sent["of_lock"]) == pytest.approx((micro / 1e6, of_lock / 32767), abs=2e-5)
    assert micro and sent["confidence"] == pytest.approx(confidence / 65535, abs=0.004)
    assert (stale["stale"], stale["curvature"], stale["confidence"]) == (1, 0, 0)


def test_steering_fits_the_stm32f405_beside_zoe(tmp_path):
    budget = measure(rig_with(random_network(), tmp_path, load_preset("zoe")), load_board("stm32f405"))
    assert budget.plan.width == 256
    assert budget.ram_bytes < 115_000 and budget.flash_bytes < 50_000
