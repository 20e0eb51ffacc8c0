import math
import sys
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy import ndimage, optimize

import gridfuse
from gridfuse import Frame, GridfuseError, Scan
from gridfuse.presets import load_preset
from gridfuse.sim import Body, Drive, Ground, Simulation, Still, World, line, make_scenario, models
from gridfuse.sources import open_source
from gridfuse.sources.motion import live_poses
from host.tests.recordings import BagWriter, pose, rig_of, room_ranges, write_drive

RIG = rig_of({"beams": 720})
ANGLES = BagWriter.ANGLES


def followed(frames, rig=RIG, poses="lidar"):
    notes = []
    return np.array([frame.pose for frame in live_poses(frames, rig, poses, notes)]), " ".join(notes)


def simulated(bodies, vehicle, rig=RIG, duration=4, ground=None, pitching=0.0):
    frames = list(Simulation(rig, Drive(World(bodies, ground or Ground()), vehicle, duration, pitching)).frames())
    return frames, np.linalg.inv(frames[0].pose) @ np.array([frame.pose for frame in frames])


def error(found, truth):
    return np.linalg.norm((found - truth)[:, :2, 3], axis=1).max()


def room_scan(place):
    return Scan(room_ranges(place, ANGLES), ANGLES[0], ANGLES[1] - ANGLES[0])


def corridor(end=None):
    walls = [Body(models.wall(length=200, height=2), Still(0, side)) for side in (-1.5, 1.5)]
    return walls + ([Body(models.wall(length=4, height=2), Still(end, 0, math.pi / 2))] if end else [])


def passers_by():
    return [Body(models.pedestrian(), line(x, y, 0, speed=1.2)) for x, y in [(-3, 0.7), (-2, -0.7), (-4, -0.6)]]


def ruins():
    draw = np.random.default_rng(0).uniform
    places = [Still(draw(-30, 90), side * draw(8, 25), draw(0, 3)) for side in (-1, 1) * 15]
    return [Body(models.wall(length=draw(3, 10), height=3), place) for place in places]


def test_a_planar_scanner_is_followed_through_a_sudden_turn_and_lost_frames():
    truth = np.array([pose(0.05 * n, 0.01 * n, 0, (0, 0, 2 * n + 25 * (n > 20))) for n in range(50)])
    kept = [n for n in range(50) if not 30 < n < 36]
    found, notes = followed(Frame({"lidar": room_scan(truth[n])}, n / 10) for n in kept)
    assert np.abs(found - truth[kept]).max() < 0.02
    assert notes == ""


def test_a_creep_of_2_mm_a_frame_is_not_taken_for_standing():
    truth = np.array([pose(0.002 * n) for n in range(150)])
    found, _ = followed(Frame({"lidar": room_scan(place)}, n / 10) for n, place in enumerate(truth))
    assert error(found, truth) < 0.05


@pytest.mark.parametrize("end", [None, 6])
def test_a_standing_scanner_stays_exactly_still_among_people(end):
    found, notes = followed(simulated(corridor(end) + passers_by(), Still())[0])
    assert (found == np.eye(4)).all()
    assert "lost" not in notes


def test_a_bare_corridor_is_reported_and_one_with_an_end_is_followed():
    assert "as in a corridor" in followed(simulated(corridor(), line(0, 0, 0, speed=1))[0])[1]
    frames, truth = simulated(corridor(end=8) + passers_by(), line(0, 0, 0, speed=0.7))
    found, notes = followed(frames)
    assert (error(found, truth) < 0.1, notes) == (True, "")


def test_a_lost_track_is_reported_and_taken_up_again():
    scans = [room_scan(pose(0.05 * n)) for n in range(30)]
    scans[10] = replace(scans[10], ranges=np.full(360, np.nan))
    scans[20] = replace(scans[20], ranges=np.random.default_rng(0).uniform(10, 25, 360))
    frames = [Frame({"lidar": scan} if n not in (0, 5) else {}, n / 10) for n, scan in enumerate(scans)]
    found, notes = followed(frames)
    assert "lost track at frame 10: too few obstacles" in notes and "1 more" in notes
    assert found[1:, 0, 3] == pytest.approx(0.05 * np.arange(29), abs=0.02)


def test_sensors_out_of_step_each_get_the_pose_of_their_time():
    rig = rig_of({"name": "a"}, {"name": "b", "position": [-0.5, 0, 0.3], "rpy_deg": [0, 0, 180]})
    at, rear = lambda time: pose(1.5 * time, 0, 0, (0, 0, 20 * time)), pose(-0.5, rpy=(0, 0, 180))
    readings = lambda time: {"a": room_scan(at(time)), "b": room_scan(at(time - 0.05) @ rear)}  # noqa: E731
    frames = [Frame(readings(n / 10), n / 10, reading_times={"b": n / 10 - 0.05}) for n in range(25)]
    *_, before, last = live_poses(frames, rig, None, [])
    assert np.abs(last.pose - at(2.4)).max() < 0.08
    assert np.abs(np.linalg.inv(before.pose) @ last.reading_poses["b"] - np.linalg.inv(at(2.3)) @ at(2.35)).max() < 0.01


def test_clouds_are_followed_from_a_start_at_speed_up_a_slope_and_alike_every_time():
    rig = load_preset("vlp16")
    frames, truth = simulated(ruins(), line(0, 0, 0, speed=25), rig, 1.5, Ground(slope=(0.1, 0)))
    found, notes = followed(frames, rig)
    assert (error(found, truth) < 0.15, notes) == (True, "")
    assert (followed(frames, rig)[0] == found).all()


def test_a_lorry_does_not_move_a_standing_sensor_and_a_motorway_is_doubted():
    rig = load_preset("vlp16")
    found, _ = followed(islice(make_scenario("long_vehicle", 1).simulation(rig).frames(), 36), rig)
    assert (found == np.eye(4)).all()
    assert "may be wrong" in followed(islice(make_scenario("motorway", 1).simulation(rig).frames(), 8), rig)[1]


def test_kiss_icp_takes_over_in_open_country():
    rig = load_preset("vlp16")
    frames = list(islice(make_scenario("far_cyclists", 2).simulation(rig).frames(), 20))
    truth = np.linalg.inv(frames[0].pose) @ np.array([frame.pose for frame in frames])
    assert error(followed(frames, rig)[0], truth) < 0.15 * np.linalg.norm(truth[-1, :2, 3])


def test_without_kiss_icp_the_user_is_told(monkeypatch):
    monkeypatch.setitem(sys.modules, "kiss_icp", None)
    rig = load_preset("vlp16")
    frames = list(islice(make_scenario("far_cyclists", 2).simulation(rig).frames(), 5))
    assert "lacks KISS-ICP" in followed(frames, rig)[1]
    with pytest.raises(GridfuseError, match="lidar3d needs KISS-ICP"):
        followed([], rig, "lidar3d")


def test_lidar3d_follows_a_rocking_sensor():
    rig = load_preset("vlp16")
    frames, truth = simulated(ruins(), line(0, 0, 0, speed=2), rig, 1.2, pitching=0.12)
    found, _ = followed(frames, rig, "lidar3d")
    assert np.abs(found - truth)[:, :3, :3].max() < np.abs(truth[:, 2, 0]).max() / 3
    assert (followed(frames, rig, "lidar3d")[0] == found).all()
    with pytest.raises(GridfuseError, match="several layers"):
        followed([], RIG, "lidar3d")


def test_a_live_source_keeps_its_own_poses_and_is_told_if_it_does_not_stand():
    truth = np.array([pose(0.15 * n, 1) for n in range(30)])
    frames = [Frame({"lidar": room_scan(place)}, n / 10, place) for n, place in enumerate(truth)]
    assert (followed(frames, poses="auto")[0] == truth).all()
    assert "standing does not fit" in followed([replace(f, pose=None) for f in frames], poses="standing")[1]


def test_odometry_is_the_default_and_can_replace_a_recordings_poses(tmp_path):
    for name, oxts, poses in [("bare", False, None), ("oxts", True, "LIDAR")]:
        drive, truth = write_drive(tmp_path / name, oxts=oxts)
        found = np.array([frame.pose for frame in open_source(drive, poses=poses).frames()])
        assert error(found, truth) < 0.05
    with pytest.raises(GridfuseError, match="takes a file, or auto, lidar"):
        open_source(drive, poses="lidr")


@pytest.mark.parametrize("keyword", ["lidar", "lidar3d"])
def test_kitti_agrees_with_the_estimated_poses_and_oxts(lidar_data, keyword):
    estimate = next(lidar_data.glob("kitti-raw-0005/*/*/poses_estimated.txt"))
    sources = [open_source(estimate.parent, poses=poses) for poses in (keyword, estimate, "auto")]
    found, *references = (np.array([f.pose for f in islice(s.frames(), 80)]) for s in sources)
    steps = lambda poses: (np.linalg.inv(poses[:-1]) @ poses[1:])[:, :2, 3]  # noqa: E731
    for reference, tolerance in zip(references, (0.035, 0.05), strict=True):
        assert np.linalg.norm(steps(found) - steps(reference), axis=1).mean() < tolerance
    assert error(found, np.linalg.inv(references[0][0]) @ references[0]) < 0.4
    assert sources[0].notes == []


def test_the_real_standing_scanner_never_moves(lidar_data):
    source = open_source(lidar_data / "ros2-mcap/people_scan", poses="lidar")
    assert all((frame.pose == np.eye(4)).all() for frame in source.frames())
    assert "odometry" not in " ".join(source.notes)


def obstacles(map_yaml):
    settings = yaml.safe_load(map_yaml.read_text())
    pixels = np.array(Image.open(map_yaml.with_suffix(".pgm")))[::-1]
    return 1 - pixels / 255 > settings["occupied_thresh"], settings["resolution"]


@pytest.mark.parametrize(
    ("poses", "heading", "least"), [("recorded", 0.0, 0.8), ("auto", 0.0, 0.9), ("lidar", 1.7, 0.9)]
)
def test_the_rplidar_map_lies_on_the_buildings(lidar_data, tmp_path, poses, heading, least):
    gridfuse.run(lidar_data / "ros2-rplidar-map/bags", tmp_path, poses=poses, inputs=False)
    own, own_cell = obstacles(tmp_path / "map.yaml")
    building, cell = obstacles(lidar_data / "ros2-rplidar-map/maps/mac_1st_floor_9_23.yaml")
    distance = ndimage.distance_transform_edt(~building) * cell
    places = np.argwhere(own) @ [1j, 1] * own_cell

    def misses(fit):
        moved = ((places - places.mean()) * np.exp(1j * fit[2]) + complex(*fit[:2])) / cell
        return ndimage.map_coordinates(distance, [moved.imag, moved.real], order=1, cval=9)

    start = (9.4, 17.3, heading)  # roughly where in the building the robot was
    fit = optimize.minimize(lambda fit: np.minimum(misses(fit), 0.3).mean(), start, method="Nelder-Mead").x
    assert len(places) > 3000
    assert (misses(fit) <= 0.2).mean() > least
