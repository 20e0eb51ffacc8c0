"""The simulated car's sensors, and the networks that it is taught."""

from __future__ import annotations

import functools
from dataclasses import replace

from gridfuse_codegen.camera import Camera
from gridfuse_codegen.rig import Rig
from gridfuse_codegen.steering_network import SteeringNetwork

from ...sim.bicycle import Chassis
from ...steering.driving import course
from ...steering.learner import Teaching
from ...steering.piloting import teach
from ...steering.retina import ground_layout

CAMERA = Camera.model_validate(
    {
        "name": "wide",
        "position": (1.5, 0, 2.2),
        "size": (192, 64),
        "focal": (64, 110),
        "centre": (95.5, -6),
        "lens": "fisheye",
    }
)
"""170° wide, so that views can stand in a side road. The retina takes the middle third."""
LANE_WIDTH, TEACHING_S = 3.6, 40.0
_SCANNER = {"layers": 1, "beams": 540, "range": (0.05, 50.0), "fov_deg": (-135, 135)}
RIG = Rig.from_dict(
    {
        "grid": {"resolution": 0.25, "size": (384, 384)},
        "sensor": [
            {"name": "front_left", "position": (3.5, 0.9, 0.7), "rpy_deg": (0, 0, 45), **_SCANNER},
            {"name": "rear_right", "position": (-0.9, -0.9, 0.7), "rpy_deg": (0, 0, -135), **_SCANNER},
        ],
        "vehicle": {"footprint": Chassis().footprint},
        "tracker": {"particles": 4096},
    }
)
_LESSONS = {"right lane": ("lined", 0.0), "left lane": ("lined", LANE_WIDTH), "single lane": ("one_lane", 0.0)}
_TEACHING_SEED = 1 << 32  # past any that a trial's road has
_BLUE_LESS_GREEN = (0.0, -0.8, 1.0)  # in grey, grass looks like asphalt


@functools.cache
def taught_networks() -> dict[str, SteeringNetwork]:
    """Each has watched 1 km of an empty road, and has never seen a junction, a vehicle or a lane change."""
    layout = ground_layout(CAMERA, 14.0, width=0.36).model_copy(update={"colour": _BLUE_LESS_GREEN})
    return {
        name: teach(
            replace(course(kind, _TEACHING_SEED), camera=CAMERA, offset=offset, speed=25.0),
            layout,
            0.06,
            Teaching(lookahead=10.0),
            TEACHING_S,
        )
        for name, (kind, offset) in _LESSONS.items()
    }
