"""The limits on a microcontroller's instructions, counted by QEMU on simulated frames."""

import re

import numpy as np
import pytest

from edge.tests.builds import need
from edge.tests.steering_networks import extreme_retinas, random_network, rig_with, road_retinas
from gridfuse.edge_data import EdgeScan
from gridfuse.links.local import LocalLink
from gridfuse_codegen import records
from tools.instructions.count import OPEN, SMALL, ZOE, instructions, plan_for, scene
from tools.instructions.harness import FLOAT_STEERING, RAY_TRACERS, Harness

SOFT_FLOAT = re.compile(r"__aeabi_([fd]|u?[il]2[fd])|[sd]f[23]$")


@pytest.fixture(scope="module", autouse=True)
def emulator():
    need("qemu-system-arm")


@pytest.fixture(scope="module")
def scenes():
    """Cluttered to open. Two seconds hold the tracker's worst frames, when its snapshots have just filled."""
    return {name: scene(ZOE, name, 50) for name in ("street", "vegetation", "occlusion", OPEN)}


@pytest.fixture(scope="module")
def m4():
    return Harness(plan_for(ZOE, "stm32f405"))


def local_results(rig, frames):
    return list(map(LocalLink(rig).process, frames))


def test_a_cortex_m4_fuses_zoe_within_700_000(m4, scenes):
    for frames in scenes.values():
        assert all(isinstance(reading, EdgeScan) for frame in frames for reading in frame.readings)
        assert sum(len(reading.beams) for reading in frames[0].readings) == 3520
        for counted, expected in zip(m4.run(frames), local_results(ZOE, frames), strict=True):
            assert np.array_equal(counted.index, expected.index)
            assert 100_000 < counted.fusion <= 700_000
    assert m4.stack_bytes < 2560


@pytest.mark.parametrize(("walk", "least_ratio"), list(zip(RAY_TRACERS, (5.0, 4.0), strict=True)))
def test_float_ray_tracing_finds_the_same_space_in_more(m4, scenes, walk, least_ratio):
    frames = [frame for frames in scenes.values() for frame in frames[::5]]
    traced, fused = Harness(m4.plan, walk).run(frames), m4.run(frames)
    theirs, ours = (np.array([frame.index for frame in run]) for run in (traced, fused))
    assert (theirs[ours < 0] < 0).mean() > 0.95
    assert sum(frame.fusion for frame in traced) > least_ratio * sum(frame.fusion for frame in fused)


def test_a_cortex_m7_tracks_zoe_within_8_million(scenes):
    m7 = Harness(plan_for(ZOE, "stm32h743", tracking=True))
    assert m7.plan.particles >= 4096 and not m7.plan.same_bytes_note
    for name in ("street", "vegetation"):
        results = m7.run(scenes[name])
        for counted, expected in zip(results, local_results(ZOE, scenes[name]), strict=True):
            assert counted.objects == expected.tracking.objects.tobytes()
            assert counted.risk == expected.tracking.risk.tobytes()
            assert counted.fusion + counted.tracking <= 8_000_000
        assert any(counted.objects for counted in results)


def test_a_cortex_m0_fuses_in_16_kb_without_floats():
    m0, frames = Harness(plan_for(SMALL, "microbit")), scene(SMALL, "street", 10)
    for counted, expected in zip(m0.run(frames), local_results(SMALL, frames), strict=True):
        assert np.array_equal(counted.index, expected.index) and expected.index.any()
    assert instructions(m0, frames).max() < 300_000
    assert not list(filter(SOFT_FLOAT.search, m0.symbol_sizes))


def test_a_cortex_m4_steers_within_30_000_and_in_half_of_what_floats_take(tmp_path):
    network = random_network()
    rig, retinas = rig_with(network, tmp_path), np.vstack([road_retinas(200), extreme_retinas(network)])
    ours, floats = (Harness(plan_for(rig, "stm32f405"), kind).steer(retinas) for kind in (None, FLOAT_STEERING))
    local = LocalLink(rig)
    assert [steered.record for steered in ours] == [local.steer(retina.tobytes()) for retina in retinas]
    theirs, own = (np.frombuffer(b"".join(s.record for s in run), records.STEERING.dtype) for run in (floats, ours))
    assert theirs["of_lock"] == pytest.approx(own["of_lock"], abs=100)
    assert 5000 < max(ours).instructions <= min(30_000, max(floats).instructions / 2)
