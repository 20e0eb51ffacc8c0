import gc
import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType, IndexType, Writer
from rosbags.highlevel import AnyReader

from gridfuse import GridfuseError
from gridfuse.sources import open_source
from host.tests.recordings import EPOCH, BagWriter, distance_to_room, path_at, pose, rig_of, street_cloud, write_rows

KINDS = ["bag", "db3", "mcap"]
MOUNT = pose(0.2, -0.1, 0.4, (180, 0, 90))
REAR = pose(-0.3, 0, 0.4, (0, 0, 180))


def robot_at(time):
    return path_at(time, speed=0.8)


def moving_robot(kind, poses="tf", scans=40):
    """An upside-down scanner; poses at another rate than the scans, logged late; a map frame that jumps."""
    bag = BagWriter(kind)
    bag.tf(0, "base_link", "/laser", MOUNT, "/tf_static", logged=0.25)
    for time in np.arange(-0.02, scans / 10 + 0.1, 0.07):
        if poses == "tf":
            bag.tf(time, "odom", "base_link", robot_at(time), logged=time + 0.2)
            bag.tf(time, "map", "odom", pose(int(time)))
        elif poses == "odometry":
            bag.odometry(time, robot_at(time))
    for n in range(scans):
        bag.scan("/scan", n / 10, robot_at(n / 10) @ MOUNT, logged=n / 10 + 0.03)
    return bag


def assert_in_room(source, count):
    frames = list(source.frames())
    assert len(frames) == count
    assert max(distance_to_room(frame, source.rig, name) for frame in frames for name in frame.readings) < 1e-3
    return frames


@pytest.mark.parametrize("poses", ["tf", "odometry"])
@pytest.mark.parametrize("kind", KINDS)
def test_scans_are_placed_at_their_stamps(tmp_path, kind, poses):
    moving_robot(kind, poses).write(tmp_path, in_order=poses == "tf")
    source = open_source(tmp_path)
    frames = assert_in_room(source, 40)
    assert [frame.time - EPOCH for frame in frames] == pytest.approx(np.arange(40) / 10, abs=1e-6)
    (sensor,) = source.rig.sensors
    assert np.allclose(sensor.mount, MOUNT)
    assert (sensor.layers, sensor.range, sensor.rate_hz, source.frame_count, source.notes) == (1, (0.1, 20), 10, 40, [])
    assert 360 < sensor.beams < 450


@pytest.mark.parametrize(("kind", "how"), [("bag", "BZ2"), ("bag", "LZ4"), ("db3", "MESSAGE"), ("mcap", "STORAGE")])
def test_compressed_bags(tmp_path, kind, how):
    assert_in_room(open_source(moving_robot(kind).write(tmp_path, how)), 40)


@pytest.mark.parametrize("kind", ["db3", "mcap"])
def test_a_bag_compressed_as_a_whole_is_read_from_a_copy_that_goes_away(tmp_path, monkeypatch, kind):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temp"))
    file = moving_robot(kind, scans=5).write(tmp_path, "FILE")
    assert file.suffix == ".zstd"
    for place in (file, file.parent):
        source = open_source(place)
        assert [distance_to_room(frame, source.rig, "laser") < 0.01 for frame in source.frames()] == [True] * 5
    del source
    gc.collect()
    assert not list((tmp_path / "temp").iterdir())


def test_a_split_bag_without_metadata_or_definitions(tmp_path):
    (tmp_path / "bag").mkdir()
    for part, times in ((2, (0, 1)), (10, (2, 3))):
        bag = BagWriter("db3")
        for time in times:
            bag.scan("/scan", time, pose())
        (tmp_path / str(part)).mkdir()
        file = bag.write(tmp_path / str(part)).rename(tmp_path / f"bag/run_{part}.db3")
        with closing(sqlite3.connect(file)) as database:
            database.execute("DROP TABLE message_definitions")
    assert [frame.time - EPOCH for frame in open_source(tmp_path / "bag").frames()] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "options",
    [
        {"use_chunking": False},
        {"compression": CompressionType.LZ4, "chunk_size": 4000},
        {"index_types": IndexType.NONE},
    ],
)
def test_mcap_as_another_library_writes_it(tmp_path, options):
    with moving_robot("mcap").write(tmp_path).open("rb") as given, (tmp_path / "lone.mcap").open("wb") as out:
        writer, channels = Writer(out, **options), {}
        writer.start()
        for schema, channel, message in make_reader(given).iter_messages():
            if channel.id not in channels:
                number = writer.register_schema(schema.name, "", b"")
                channels[channel.id] = writer.register_channel(channel.topic, "cdr", number)
            writer.add_message(channels[channel.id], message.log_time, message.data, message.publish_time)
        writer.finish()
    assert_in_room(open_source(tmp_path / "lone.mcap"), 40)


def test_a_lone_sensor_of_any_name_and_mount_is_placed_as_tf_says(tmp_path):
    source = open_source(moving_robot("db3").write(tmp_path), rig_of({"name": "whatever"}))
    assert_in_room(source, 40)
    assert "otherwise than the recording" in source.notes[0]


def test_a_moving_scanner_needs_poses_which_a_file_can_give(tmp_path):
    file = moving_robot("bag", poses=None).write(tmp_path)
    with pytest.raises(GridfuseError, match="standing does not fit"):
        list(open_source(file, poses="standing").frames())
    rows = write_rows(tmp_path / "p.txt", [robot_at(n / 10) @ MOUNT for n in range(40)])
    assert_in_room(open_source(file, poses=rows), 40)


def test_odometry_that_disagrees_is_a_warning(tmp_path):
    bag = moving_robot("db3", poses=None)
    for n in range(41):
        bag.odometry(n / 10, pose())
    source = open_source(bag.write(tmp_path))
    assert len(list(source.frames())) == 40
    assert "poses disagree" in source.notes[0]


def test_a_looping_log_keeps_its_stamps_and_poses(tmp_path):
    bag = BagWriter("db3")
    bag.tf(0, "base_link", "laser", MOUNT, "/tf_static")
    for n in range(60):
        time = n % 30 / 10
        bag.scan("/scan", time + 0.01, robot_at(time + 0.01) @ MOUNT, logged=n / 10)
        bag.tf(time, "odom", "base_link", robot_at(time), logged=n / 10 + 0.05)
    frames = assert_in_room(open_source(bag.write(tmp_path)), 60)
    assert frames[30].time == frames[0].time


def test_scans_after_the_poses_end_are_left_out_and_counted(tmp_path):
    bag = moving_robot("db3", scans=10)
    for time in (5, 6, 7):
        bag.scan("/scan", time, pose())
    source = open_source(bag.write(tmp_path))
    assert_in_room(source, 10)
    assert "left out (and 2 more)" in source.notes[0]


@pytest.mark.parametrize(("beams", "frees"), [(slice(100, 200), ("inf",)), (slice(5, None, 30), ())])
def test_inf_frees_space_unless_it_marks_holes_in_near_walls(tmp_path, beams, frees):
    bag = BagWriter("db3")
    bag.scan("/scan", 0, pose())
    bag.messages[0][2].ranges[beams] = np.inf
    assert open_source(bag.write(tmp_path)).rig.sensors[0].no_return_frees == frees


def two_scanners(tmp_path, lag=0.02, with_tf=True):
    bag = BagWriter("db3")
    for n in range(20):
        if with_tf:
            bag.tf(n / 10, "odom", "base_link", robot_at(n / 10))
            bag.tf(n / 10, "base_link", "laser_a", MOUNT)
            bag.tf(n / 10, "base_link", "laser_b", REAR)
        if n != 4:
            bag.scan("/front/scan", n / 10, robot_at(n / 10) @ MOUNT, "laser_a")
        if not 10 <= n < 15:
            bag.scan("/rear/scan", n / 10 + lag, robot_at(n / 10 + lag) @ REAR, "laser_b")
    return bag.write(tmp_path)


def test_two_scanners_share_frames_and_a_silent_one_is_absent(tmp_path):
    frames = assert_in_room(open_source(two_scanners(tmp_path)), 20)
    assert [len(frame.readings) for frame in frames] == [1 if n == 4 or 10 <= n < 15 else 2 for n in range(20)]
    assert list(frames[0].reading_poses) == ["laser_a"]


def test_rows_of_poses_place_a_second_scanner_by_time(tmp_path):
    rows = write_rows(tmp_path / "p.txt", [robot_at(n / 10) @ MOUNT for n in range(20) if n != 4])
    assert_in_room(open_source(two_scanners(tmp_path), poses=rows), 20)


@pytest.mark.parametrize("keys", [{"name": "rear"}, {"name": "laser_b"}, {"name": "front", "topic": "rear/scan"}])
def test_binding_by_name_frame_or_topic(tmp_path, keys):
    assert len(list(open_source(two_scanners(tmp_path), rig_of(keys)).frames())) == 15


@pytest.mark.parametrize("rig", [None, rig_of({"name": "scan"}), rig_of({"name": "roof"}), rig_of({"topic": "/x"})])
def test_an_ambiguous_choice_lists_the_topics(tmp_path, rig):
    with pytest.raises(GridfuseError, match=r"(?s)topic = .*/front/scan.*/rear/scan"):
        open_source(two_scanners(tmp_path, with_tf=False), rig)


def table_of(points, kind="<f4", offsets=(0, 4, 8, 12), step=16, height=1):
    layout = {"names": ["x", "y", "z", "intensity"], "formats": [kind] * 3 + ["u2"], "offsets": offsets}
    table = np.zeros(len(points), np.dtype(layout | {"itemsize": step}))
    table["x"], table["y"], table["z"], table["intensity"] = *points[:, :3].T, 7
    return table.reshape(height, -1)


@pytest.mark.parametrize(
    ("layout", "rows"),
    [
        ({"step": 18}, {}),
        ({"step": 48, "offsets": (20, 3, 9, 40)}, {}),
        ({"kind": "<f8", "offsets": (0, 8, 16, 24), "step": 26}, {}),
        ({"kind": ">f8", "offsets": (0, 8, 16, 24), "step": 32}, {}),
        ({"kind": ">f4"}, {}),
        ({"height": 8}, {"row_step": 0}),
        ({"height": 8}, {"padding": 10}),
    ],
)
def test_point_cloud_layouts(tmp_path, layout, rows):
    points, bag = street_cloud(pose(z=1.5)), BagWriter("mcap")
    points[5] = np.nan
    bag.cloud("/points", 0, table_of(points, **layout), **rows)
    bag.cloud("/points", 0.1, table_of(points[:0]))
    source = open_source(bag.write(tmp_path))
    full, empty = (frame.readings["lidar"] for frame in source.frames())
    assert (full.dtype, full.shape, len(empty)) == (np.float32, points.shape, 0)
    assert np.array_equal(full[:, :3], points[:, :3], equal_nan=True)
    (sensor,) = source.rig.sensors
    assert sensor.position == (0, 0, 1.5)
    assert sensor.layers * sensor.beams > len(points)
    assert "1.50 m above the ground, as estimated" in source.notes[0]


def test_a_tilted_sensor_on_a_pole_gets_its_height(tmp_path):
    bag, mount = BagWriter("bag"), pose(3, 4, 5, (0, 25, 40))
    bag.tf(0, "map", "lidar", mount, "/tf_static")
    bag.cloud("/points", 0, table_of(street_cloud(mount)))
    source = open_source(bag.write(tmp_path))
    assert np.allclose(next(source.frames()).pose, pose(3, 4, 0, (0, 0, 40)), atol=1e-3)


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_bag_keeps_every_whole_scan(tmp_path, kind, share):
    bag = BagWriter(kind)
    for n in range(100):
        bag.scan("/scan", n / 10, pose(x=n * 1e-4))
    file = bag.write(tmp_path)
    os.truncate(file, int(file.stat().st_size * share))
    content = file.read_bytes()
    whole = sum(message.ranges.tobytes() in content for *_, message in bag.messages)
    source = open_source(file)
    frames = list(source.frames())
    assert whole - (2 if kind == "db3" else 1) <= len(frames) <= whole  # SQLite loses the rest of the cut page
    assert all(
        np.array_equal(f.readings["laser"].ranges, m[2].ranges) for f, m in zip(frames, bag.messages, strict=False)
    )
    assert f"{file}: truncated or corrupt" in source.notes[0]


@pytest.mark.parametrize("kind", KINDS)
def test_any_damage_gives_frames_or_a_message(tmp_path, kind):
    file = moving_robot(kind, scans=8).write(tmp_path)
    content, random, outcomes = file.read_bytes(), np.random.default_rng(0), set()
    for place in [9, 14, 40, *random.integers(0, len(content), 25)]:
        for damaged in (content[:place], content[:place] + random.bytes(12) + content[place + 12 :]):
            file.write_bytes(damaged)
            try:
                outcomes.add(len(list(open_source(file).frames())))
            except GridfuseError:
                outcomes.add(0)
    assert {0, 8} <= outcomes <= set(range(9))


def test_real_people_bag_matches_rosbags_in_both_formats(lidar_data):
    file = lidar_data / "ros1-people-2d/demo_stationary_simple_environment.bag"
    with AnyReader([file]) as reader:
        expected = [reader.deserialize(data, link.msgtype).ranges for link, _, data in reader.messages()]
    for path in (file, lidar_data / "ros2-mcap/people_scan"):
        ranges = [frame.readings["laser"].ranges for frame in open_source(path).frames()]
        assert np.array_equal(ranges, expected, equal_nan=True)


def test_real_robot_bag_has_its_mount_and_no_false_alarm(lidar_data):
    source = open_source(lidar_data / "ros2-rplidar-map", poses="recorded")
    assert (len(list(source.frames())), source.rig.sensors[0].rpy_deg) == (357, (0, 0, 90))
    assert ["+inf frees no space" in note for note in source.notes] == [True]
    with pytest.raises(GridfuseError, match=r"no LaserScan, .*/odom \(Odometry\)"):
        open_source(lidar_data / "ros2-mcap/nav2_turtlebot.mcap")


@pytest.mark.parametrize(("folder", "layers"), [("velodyne_points", 16), ("velodyne_points_full", 64)])
def test_real_clouds_show_their_layers_and_height(lidar_data, tmp_path, folder, layers):
    points = np.fromfile(next(lidar_data.glob(f"kitti-raw-0005/*/*/{folder}/data/0000000000.bin")), "<f4")
    bag = BagWriter("db3")
    bag.cloud("/points", 0, table_of(points.reshape(-1, 4)))
    (sensor,) = open_source(bag.write(tmp_path)).rig.sensors
    assert sensor.layers == layers
    assert 2100 < sensor.beams < 2600
    assert sensor.position[2] == pytest.approx(1.73, abs=0.1)
