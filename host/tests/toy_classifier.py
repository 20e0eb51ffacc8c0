"""A network with foreseeable answers, and scenes for it. It names a crop by its colour and a patch by its speed."""

import json
import math

import numpy as np
import onnx
from onnx import parser

import gridfuse
from host.tests.tracker_scenes import RIG

CAMERA = {"name": "front", "position": [0, 0, 1.6], "size": [640, 360], "focal": [400, 400], "centre": [319.5, 179.5]}
CAMERA_RIG = gridfuse.Rig.from_dict(RIG.to_dict() | {"camera": [CAMERA]})
RED_TRUCK, BLUE_CROWD = (255, 0, 0), (0, 0, 255)

_GRAPH = """
<ir_version: 7, opset_import: ["" : 13]>
toy (float[N, 3, 32, 32] crops, float[M, 2, 40, 40] patches, float[M, 3] motions)
    => (float[N, 6] crop_evidence, float[M, 6] patch_evidence)
<float[3, 6] by_colour = {0, -24, 0, 24, 0, 0, 0, 0, 0, 0, 0, 0, 0, 24, 0, -24, 0, 0},
 float[3, 6] by_speed = {-0.5, 0, 0.5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0},
 float[6] prior = {2, 0, -2, 0, 0, 0}, int64 rounds = {ROUNDS}, bool yes = {1}>
{
    colour = ReduceMean <axes = [2, 3], keepdims = 0> (crops)
    crop_evidence = MatMul(colour, by_colour)
    scaled = MatMul(motions, by_speed)
    sum = Add(scaled, prior)
    patch_evidence = Loop(rounds, yes, sum) <body = idle (int64 i, bool go, float[M, 6] a) => (bool on, float[M, 6] b) {
        on = Identity(go)
        b = Identity(a)
    }>
}
"""


def write_toy(path, endless=False):
    onnx.save(parser.parse_model(_GRAPH.replace("ROUNDS", str(2**60 if endless else 1))), path)
    return path


def picture(colour, size=CAMERA["size"]):
    return np.full((size[1], size[0], 3), colour, np.uint8)


def thing(number, x, y, speed=8.0, length=4.0, width=1.8, yaw=0.0):
    spread = ((0.0, 0.0), (0.0, 0.0))
    velocity = speed * math.cos(yaw), speed * math.sin(yaw)
    return gridfuse.TrackedObject(number, x, y, *velocity, length, width, yaw, 1.0, 1.0, spread, spread)


def scene_of(time, *things, hidden=()):
    """A grid in which each thing has one occupied cell, but for the `hidden` ids."""
    index = np.full((512, 512), -1, np.int8)
    for one in things:
        index[int(one.y * 5) + 256, int(one.x * 5) + 256] = one.id not in hidden
    return gridfuse.Scene(time, np.eye(4), gridfuse.Grid(index, (-51.2, -51.2), 0.2, 0.04), things)


def classless_lines(folder):
    """A run's objects.jsonl. On an edge and in a live run, classes come when they are ready."""
    lines = (folder / "objects.jsonl").read_text().splitlines()
    return [json.loads(line, object_hook=lambda table: table | {"class": 0, "probabilities": 0}) for line in lines]
