"""Samples from the tracker's own boxes, labelled from the truth: on simulated drives, and on a KITTI drive."""

import cmath
import math
from dataclasses import replace

import numpy as np

from gridfuse import Rig, Tracker
from gridfuse.camera_model import object_boxes
from gridfuse.classification import CLASSES
from gridfuse.classification.inputs import patch_input
from gridfuse.evaluation.kitti import LabelledDrive
from gridfuse.evaluation.simulated import labelled_frames
from gridfuse.presets import load_preset
from gridfuse.sim import Flaws, Ground, Simulation
from gridfuse.sim.parade import busy_street, open_square
from gridfuse.sim.stage import Stage
from gridfuse.sources import open_source
from gridfuse.training.classifier.samples import Sample

CLASS_OF = {"car": "car", "van": "car", "lorry": "truck", "bus": "truck", "cyclist": "two_wheeler"}
CLASS_OF |= {"pedestrian": "pedestrian", "ball": "misc", "box": "misc"}
PLANAR = {"position": [0, 0, 0.5], "range": [0.15, 40]}
# A preset, its cell size and cells a side, and changes to its sensors.
RIGS = [
    ("hdl64", 0.2, 400, {"beams": 1500}),
    ("kitti", 0.2, 400, {"spin": "cw"}),
    ("hdl64", 0.1, 560, {"layers": 32, "beams": 1500}),
    ("hdl64", 0.3, 300, {"layers": 8, "elevation_deg": [-12, 2]}),
    ("vlp16", 0.2, 400, {}),
    ("vlp16", 0.4, 200, {"spin": "cw"}),
    ("zoe", 0.2, 256, {"rate_hz": 12.5}),
    ("indoor", 0.05, 512, {"range": [0.15, 25]}),
    ("indoor", 0.15, 320, PLANAR),
]
DURATION, EVERY = 5.0, 3
MATCH_MARGIN, CROWD_MARGIN, GHOST_DISTANCE = 0.6, 0.25, 2.0


def simulated_samples(seeds):
    for name, simulation in simulations(seeds):
        yield from _samples(name, simulation.rig, labelled_frames(simulation), simulated=True)


def simulations(seeds):
    """A named drive per seed and rig."""
    for number, (preset, resolution, cells, changes) in enumerate(RIGS):
        table = load_preset(preset).to_dict()
        grid = {"resolution": resolution, "size": [cells, cells]}
        rig = Rig.from_dict({"grid": grid, "sensor": [sensor | changes for sensor in table["sensor"]]})
        for seed in seeds:
            stage = Stage(np.random.default_rng([seed, number]), DURATION)
            stage.ground, stage.pitching = Ground(unevenness=0.03, seed=seed), math.radians(stage.between(0, 0.3))
            if seed % 2:
                busy_street(stage)
            else:
                open_square(stage, min(25, 0.45 * resolution * cells))
            flaws = Flaws(range_noise=stage.between(0.01, 0.05), dropouts=stage.between(0.01, 0.15))
            yield f"rig{number}-seed{seed}", Simulation(rig, stage.drive(stage.between(0, math.tau)), flaws, seed)


def drive_samples(folder):
    drive = LabelledDrive(folder)
    pictured = zip(drive, open_source(folder).frames(), strict=True)
    frames = (
        (replace(recorded, pose=frame.pose, images=_unposed(recorded)), truth) for (frame, truth), recorded in pictured
    )
    return _samples(drive.folder.name.removesuffix("_sync"), drive.rig, frames, simulated=False)


def _unposed(frame):
    """The labels follow other poses than the recording's own, so its images take their frame's."""
    return {name: replace(image, pose=None) for name, image in frame.images.items()}


def _samples(group, rig, frames, simulated):
    tracker = Tracker(rig)
    for number, (frame, truth) in enumerate(frames):
        scene = tracker.step_frame(frame)
        if simulated and number % EVERY:
            continue
        pictures = {} if number % EVERY else _pictures(rig, scene)
        looks = [
            (o, class_of(o, truth.labels, simulated), (math.hypot(o.vx, o.vy), o.length, o.width))
            for o in scene.objects
        ]
        if simulated and number % (8 * EVERY) == 0:  # as labelled single scans are: centred, and with no track
            looks += [(label, CLASS_OF[label.kind], (-1, -1, -1)) for label in truth.labels if label.returns >= 5]
        for thing, name, motion in looks:
            patch = patch_input(scene.grid, thing.x, thing.y, thing.yaw)
            if name and patch[0].any():
                inputs = pictures.get(thing.id), patch, np.array(motion, np.float32)
                yield Sample(f"{group}-{thing.id}-{number}", CLASSES.index(name), group, *inputs, simulated)


def _pictures(rig, scene):
    """By track, a function that gives its crop."""
    pictures = {}
    for camera in (camera for camera in rig.cameras if camera.name in scene.images):
        pixels = scene.images[camera.name].pixels()
        for thing, box in object_boxes(camera, scene):
            left, top, right, bottom = map(round, box)
            if min(right - left, bottom - top) >= 8:
                pictures[thing.id] = pixels[top:bottom, left:right].copy
    return pictures


def class_of(thing, labels, all_labelled):
    """None where it is unclear. A track far from every road user is misc, if all of them are labelled."""
    nearest = min(labels, key=lambda label: _outside(label, thing), default=None)
    distance = _outside(nearest, thing) if nearest else math.inf
    if distance > MATCH_MARGIN:
        return "misc" if all_labelled and distance > GHOST_DISTANCE else None
    name = CLASS_OF[nearest.kind.lower()]
    people = sum(label.kind.lower() == "pedestrian" and _outside(thing, label) < CROWD_MARGIN for label in labels)
    return "crowd" if name == "pedestrian" and people > 1 else name


def _outside(box, point):
    offset = complex(point.x - box.x, point.y - box.y) * cmath.exp(-1j * box.yaw)
    return max(abs(offset.real) - box.length / 2, abs(offset.imag) - box.width / 2)
