"""Projection, crops and patches, against OpenCV, Pillow, numpy and KITTI's labels."""

import dataclasses
import math

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gridfuse
from gridfuse.camera_model import object_boxes, project
from gridfuse.classification.inputs import crop_input, patch_input
from gridfuse.evaluation.kitti_labels import read_tracklets
from gridfuse.sources import open_source
from gridfuse.sources.transforms import SENSOR_TO_OPTICAL, from_rpy, inverse
from gridfuse_codegen.camera import Camera
from host.tests.toy_classifier import CAMERA, scene_of, thing

PICTURE = np.random.default_rng(1).integers(0, 256, (300, 400, 3), np.uint8)
BARREL = [-0.3, 0.1, 0.001, -0.002, -0.02, 0.01, 0.02, 0.003]


def camera(**changes):
    return Camera.model_validate(CAMERA | changes)


def boxes(lens, scene, image_time=None, image_pose=None):
    image = gridfuse.Image(scene.time if image_time is None else image_time, list, image_pose)
    return [box for _, box in object_boxes(lens, dataclasses.replace(scene, images={lens.name: image}))]


@pytest.mark.parametrize(("lens", "distortion"), [("pinhole", BARREL), ("fisheye", [0.05, -0.02, 0.01, -0.003])])
def test_projection_is_opencvs(lens, distortion):
    ours = camera(lens=lens, distortion=distortion, rpy_deg=[3, 8, -20], focal=[410, 395])
    points = np.random.default_rng(0).uniform([5, -4, 0], [30, 1, 3], (200, 3))
    optical = (SENSOR_TO_OPTICAL @ inverse(np.array(ours.mount)) @ np.c_[points, np.ones(200)].T).T[:, None, :3]
    matrix = np.array([[410, 0, 319.5], [0, 395, 179.5], [0, 0, 1]])
    peer = cv2.fisheye.projectPoints if lens == "fisheye" else cv2.projectPoints
    expected = peer(optical.copy(), np.zeros(3), np.zeros(3), matrix, np.array(distortion))[0][:, 0]
    np.testing.assert_allclose(project(ours, points), expected, atol=0.01)


def test_what_is_behind_or_where_the_lens_folds_back_has_no_pixel():
    folding = camera(distortion=[-0.3])  # which would put a point at 61 degrees in the middle
    assert np.isnan(project(folding, [[-5, 0, 1.6], [5, 9.1, 1.6], [0, 0, 1.6]])).all()
    assert np.isfinite(project(folding, [[5, 4, 1.6]])).all()


@given(st.integers(0, 200), st.integers(0, 100), st.integers(1, 200), st.integers(1, 200), st.sampled_from([32, 97]))
def test_a_crop_is_pillows_resize_on_grey(left, top, width, height, side):
    box = (left, top, left + width, top + height)
    size = [max(int(np.float32(side) / np.float32(max(width, height)) * extent + 0.5), 1) for extent in (width, height)]
    expected = np.full((side, side, 3), 127.5)
    x, y = ((side - extent) // 2 for extent in size)
    expected[y : y + size[1], x : x + size[0]] = PIL.Image.fromarray(PICTURE).resize(size, PIL.Image.BILINEAR, box)
    np.testing.assert_allclose(255 * crop_input(PICTURE, side, box).transpose(1, 2, 0), expected, atol=1.1)


@pytest.mark.parametrize("box", [(500, 0, 600, 10), (10, 10, 10, 20), (math.nan, 0, 5, 5)])
def test_a_box_outside_the_picture_is_refused(box):
    with pytest.raises(gridfuse.GridfuseError, match="cannot cut"):
        crop_input(PICTURE, 32, box)


@given(st.floats(-math.pi, math.pi), st.sampled_from([0.05, 0.1, 0.2, 0.5]), st.sampled_from([np.int8, np.int16]))
def test_a_patch_turns_with_the_object_and_loses_no_obstacle(yaw, resolution, cell_type):
    index = np.full((400, 400), -3, cell_type)
    centre = np.array([100.0, -7.0]) + 200 * resolution
    ahead_and_left = centre + np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]]) @ [3, 1]
    column, row = ((ahead_and_left - [100, -7]) / resolution).astype(int)
    index[row, column] = 5
    occupied, free = patch_input(gridfuse.Grid(index, (100.0, -7.0), resolution, 0.04), *centre, yaw)
    found = (np.argwhere(occupied) + 0.5 - 20) * 0.25
    assert len(found) and np.abs(found - [1, 3]).max() <= 0.125 + 1.42 * resolution
    assert (free[occupied == 0] == 1).all()


def test_a_patch_is_unknown_beyond_the_grid():
    _, free = patch_input(gridfuse.Grid(np.full((64, 64), -1, np.int8), (0.0, 0.0), 0.25, 0.04), 0, 8, 0)
    assert (free[:, :20] == 0).all() and (free[:, 20:] == 1).all()


def test_a_box_allows_for_the_time_between_scan_and_picture():
    lens, car = camera(), thing(1, 20, 3, speed=10, yaw=1.0)
    later = scene_of(0, dataclasses.replace(car, x=car.x + car.vx * 0.1 - 1.5, y=car.y + car.vy * 0.1))
    moved = boxes(lens, scene_of(0, car), image_time=0.1, image_pose=from_rpy((1.5, 0, 0)))
    np.testing.assert_allclose(moved, boxes(lens, later), atol=0.1)
    assert boxes(lens, scene_of(0, thing(1, -20, 3))) == []


def test_boxes_lie_on_kittis_labels(lidar_data):
    source = open_source(lidar_data / "kitti-raw-0005")
    labels = (next((lidar_data / "kitti-raw-0005").glob("tracking/**/label*/0000.txt"))).read_text().splitlines()
    drawn = {
        (int(words[0]), words[2]): np.array(words[6:10], float)
        for words in map(str.split, labels)
        if words[1] in ("0", "1")
    }
    tracklets = read_tracklets(next((lidar_data / "kitti-raw-0005").rglob("tracklet_labels.xml")))
    to_vehicle, overlaps = np.array(source.rig.sensors[0].mount), []
    for number in range(20, 150, 10):
        for box in tracklets[number][:2]:
            x, y, _, _ = to_vehicle @ [box.x, box.y, box.z, 1]
            (ours,) = boxes(source.rig.cameras[0], scene_of(0, thing(1, x, y, 0, box.length, box.width, box.yaw)))
            theirs = drawn[number, box.kind]
            common = np.prod(np.minimum(ours[2:], theirs[2:]) - np.maximum(ours[:2], theirs[:2]))
            overlaps.append(common / np.prod(theirs[2:] - theirs[:2]))
    assert np.mean(overlaps) > 0.8
