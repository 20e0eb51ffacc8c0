"""Randomly drawn rigs, and frames for them that no well-behaved sensor would give."""

import numpy as np
from scipy.spatial.transform import Rotation

from gridfuse import Rig
from gridfuse.edge_data import EdgeCloud, EdgeFrame, EdgeScan
from gridfuse_codegen import records
from gridfuse_codegen.board import load_board
from gridfuse_codegen.plan import make_plan


def drawn_rig(seed, largest=48, size=None):
    rng = np.random.default_rng(seed)
    drawn, resolution = rng.integers(16, largest + 1, 2).tolist(), float(rng.choice([0.05, 0.2, 0.5]))
    size = size or drawn
    reach = min(size) * resolution / 2

    def sensor(number):
        start, corner = rng.uniform(-180, 0), rng.uniform(-0.5, 0.2, 2) * reach
        box = [corner[0], corner[0] + 0.4 * reach, corner[1], corner[1] + 0.5 * reach]
        return {
            "name": f"sensor {number}",
            "position": [*rng.uniform(-0.3, 0.3, 2) * reach, rng.uniform(0.2, 2)],
            "rpy_deg": [*rng.uniform(-1, 1, 2) * rng.choice([0, 10, 180]), rng.uniform(-180, 180)],
            "layers": int(rng.choice([1, 2, 4, 7])),
            "beams": int(rng.integers(60, 120)),
            "range": [rng.uniform(0, 0.4) * reach, rng.uniform(0.8, 3) * reach],
            "fov_deg": [start, start + rng.uniform(60, 300)] if rng.random() < 0.5 else [-180, 180],
            "confidence": rng.uniform(0.7, 0.99),
            "mask": [box] * int(rng.random() < 0.5),
        }

    grid = {"resolution": resolution, "size": size, "epsilon": float(rng.choice([0.002, 0.01, 0.03]))}
    sensors = [sensor(number) for number in range(rng.integers(1, 4))]
    return Rig.from_dict({"grid": grid, "sensor": sensors, "tracker": {"enabled": False}})


def drawn_frames(rig, seed, count):
    """Some readings are clouds, and now and then a sensor gives none."""
    rng, plan = np.random.default_rng(seed), make_plan(rig, load_board("host"))

    def pose():
        angles = rng.uniform(-np.pi, np.pi, 3) * [1, *[rng.choice([0, 0.03, 0.03])] * 2] * (rng.random() < 0.8)
        rotation = np.round(Rotation.from_euler("ZYX", angles).as_matrix()[:2] * 16384).astype(int)
        centre = np.array(rig.grid.size) * 128 + rng.integers(-2, 3, 2) * rng.choice([128, 77])
        return records.POSE.codec.pack(*centre, *rotation.flat)

    def scan(number, sensor):
        layers, beams = rng.integers(1, sensor.layers + 1), int(rng.choice([sensor.beams] * 6 + [0, 1, 37]))
        turn = rng.choice([1, 1, -1, 0.99, 0.3, -0.3, 1.2, 4])
        step = int(turn * 2**64 / max(beams, 10))
        walls = np.repeat(rng.uniform(0.05, 0.9, beams), 7)[:beams] * 2**14 * min(rig.grid.size) / max(rig.grid.size)
        ranges = (walls * rng.uniform(0.6, 1.1, (layers, beams))).astype(np.uint16)
        kinds = rng.choice(4, ranges.shape, p=[0.04, 0.45, 0.5, 0.01]).astype(np.uint16)
        first = int(rng.integers(2**64, dtype=np.uint64)) * int(rng.random() < 0.8)
        return EdgeScan(number, pose(), records.SCAN.codec.pack(first, step, layers, beams), kinds << 14 | ranges)

    def cloud(number, sensor):
        angles, ranges = rng.uniform(0, 2 * np.pi, 1500), rng.uniform(0, plan.reach * rig.grid.resolution, 1500)
        heights = rng.choice([0, 0.5, 1.5, 3], 1500, p=[0.8, 0.03, 0.02, 0.15])
        around = np.stack([ranges * np.cos(angles), ranges * np.sin(angles), heights - sensor.position[2]], axis=1)
        return EdgeCloud(number, pose(), (around @ np.array(sensor.mount)[:3, :3]).astype(np.float32))

    for frame in range(count):
        chosen = [int(number) for number in rng.permutation(len(rig.sensors)) if rng.random() < 0.9]
        kinds = (cloud if (frame + number) % 4 == 3 else scan for number in chosen)
        readings = tuple(kind(number, rig.sensors[number]) for kind, number in zip(kinds, chosen, strict=True))
        yield EdgeFrame(bytes(records.FRAME.codec.size), readings)
