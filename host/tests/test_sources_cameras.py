"""Images from KITTI drives, folders and videos."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

import gridfuse
from gridfuse import GridfuseError, Rig
from gridfuse.readings import Image
from gridfuse.rig_text import rig_text
from gridfuse.sources import open_source
from gridfuse.sources.cameras.matching import Nearest
from gridfuse.sources.cameras.video import Video
from host.tests.recordings import path_at, write_drive

START = 1316995200
CAMERA = {"name": "front", "position": [1, 0, 1.4], "size": [64, 48], "focal": [50, 50]}


def grey(number, size=(64, 48)):
    return PIL.Image.new("RGB", size, (4 * number + 8,) * 3)


def number_in(image):
    return round((image.pixels()[..., 0].mean() - 8) / 4)


def numbers(source, name="front"):
    return [number_in(frame.images[name]) if frame.images else None for frame in list(source.frames())]


def with_camera(drive, **keys):
    table = open_source(drive).rig.to_dict()
    return open_source(drive, Rig.from_dict(table | {"camera": [CAMERA | keys]}))


def write_pictures(folder, names, size=(64, 48)):
    folder.mkdir(parents=True)
    for number, name in enumerate(names):
        grey(number, size).save(folder / f"{name}.png")
    return str(folder)


def write_video(path, count=60, *options):
    command = ["ffmpeg", "-v", "error", "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "64x48", "-r", "25", "-i", "-"]
    content = b"".join(grey(number).tobytes() for number in range(count))
    subprocess.run([*command, *options, path], input=content, check=True)
    return path


@pytest.fixture
def drive(tmp_path):
    return write_drive(tmp_path / "day", count=6, oxts=True, times=True)[0]


def add_camera(drive, delay=0.03):
    write_pictures(drive / "image_02/data", [f"{n:010}" for n in range(6)])
    lines = (f"2011-09-26 00:00:{n * 0.104 + delay:012.9f}\n" for n in range(6))
    (drive / "image_02/timestamps.txt").write_text("".join(lines))
    (drive.parent / "calib_velo_to_cam.txt").write_text("R: 0 -1 0 0 0 -1 1 0 0\nT: 0 -0.08 -0.27\n")
    (drive.parent / "calib_cam_to_cam.txt").write_text(
        "R_rect_00: 1 0 0 0 1 0 0 0 1\nS_rect_02: 128 96\nP_rect_02: 100 0 64 6 0 100 48 0 0 0 1 0\n"
    )


def test_a_drive_has_its_camera_with_the_pose_of_each_images_time(drive, tmp_path):
    add_camera(drive)
    (drive / "image_02/data/0000000003.png").unlink()
    source = open_source(drive)
    (camera,) = source.rig.cameras
    assert (camera.name, camera.position, camera.rpy_deg) == ("image_02", (0.27, 0.06, 1.65), (0, 0, 0))
    assert numbers(source, "image_02") == [0, 1, 2, None, 4, 5]
    assert source.notes == ["camera 'image_02' has no image for frame 3; the nearest is at -0.074 s, see time_offset"]
    frame = list(source.frames())[4]
    image, share = frame.images["image_02"], 0.03 / 0.104
    assert image.time - frame.time == pytest.approx(0.03, abs=1e-5)
    assert np.allclose(
        np.linalg.inv(frame.pose) @ image.pose, np.linalg.inv(path_at(0.4)) @ path_at(0.4 + share / 10), atol=0.005
    )
    (tmp_path / "rig.toml").write_text(rig_text(source.rig))
    assert Rig.load(tmp_path / "rig.toml") == source.rig


@pytest.mark.parametrize("removed", [["image_02"], ["velodyne_points"], ["image_02", "velodyne_points"]])
def test_without_times_images_go_with_the_scan_of_their_number(drive, removed):
    add_camera(drive)
    for folder in removed:
        (drive / folder / "timestamps.txt").unlink()
    (drive / "velodyne_points/data/0000000000.bin").unlink()
    assert numbers(open_source(drive), "image_02") == [1, 2, 3, 4, 5]


def test_a_rig_without_cameras_gets_none_and_a_lone_one_binds_whatever_its_name(drive):
    rig = open_source(drive).rig
    add_camera(drive)
    source = open_source(drive, rig)
    assert numbers(source) == [None] * 6 and not source.rig.cameras and not source.notes
    assert numbers(with_camera(drive)) == list(range(6))
    with pytest.raises(GridfuseError, match="64×48, but camera 'front' is calibrated for 64×32"):
        with_camera(drive, size=[64, 32])


def test_broken_images_fail_when_looked_at_and_a_broken_calibration_leaves_a_note(drive):
    add_camera(drive)
    (drive / "image_02/data/0000000000.png").write_bytes(b"\x89PNG")
    grey(4, (64, 64)).save(drive / "image_02/data/0000000004.png")
    images = [frame.images["image_02"] for frame in open_source(drive).frames()]
    for number, cause in ((0, "0000000000.png: not a picture"), (4, "another shape")):
        with pytest.raises(GridfuseError, match=cause):
            images[number].pixels()
    (drive.parent / "calib_cam_to_cam.txt").write_text("P_rect_02: 1\n")
    source = open_source(drive)
    assert numbers(source) == [None] * 6 and "image_02 is left out" in source.notes[0]


def test_folders_are_timed_by_their_names_a_list_or_their_order(drive, tmp_path):
    named = write_pictures(tmp_path / "named", [START * 10**9 + n * 52_000_000 for n in range(11)])
    assert numbers(with_camera(drive, source=named)) == [0, 2, 4, 6, 8, 10]
    assert numbers(with_camera(drive, source=named, time_offset=0.156)) == [None, 0, 1, 3, 5, 7]
    plain = write_pictures(tmp_path / "plain", [f"shot_{n}" for n in range(7, 13)], size=(32, 24))
    assert numbers(with_camera(drive, source=plain)) == list(range(6))
    (tmp_path / "plain/shot_12.png").unlink()
    with pytest.raises(GridfuseError, match="5 pictures have no times"):
        with_camera(drive, source=plain)
    (tmp_path / "plain/times.txt").write_text("".join(f"{START + n * 0.208}\n" for n in range(5)))
    assert numbers(with_camera(drive, source=plain)) == [0, None, 1, None, 2, None]


def test_a_video_starts_with_the_recording_and_its_offset(drive, tmp_path):
    video = str(write_video(tmp_path / "front.mp4", 10, "-qp", "0"))
    assert numbers(with_camera(drive, source=video)) == [0, 3, 5, 8, 9, None]
    assert numbers(with_camera(drive, source=video, time_offset=0.2)) == [None, None, 0, 3, 5, 8]
    (tmp_path / "cut.mp4").write_bytes((tmp_path / "front.mp4").read_bytes()[:300])
    for name, cause in (("gone.mp4", "No such file"), ("cut.mp4", "not a video")):
        with pytest.raises(GridfuseError, match=f"camera 'front': .*{name}: {cause}"):
            with_camera(drive, source=str(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-qp 4 -g 12 -bf 3 -b_strategy 0 -pix_fmt yuv420p"),
        ("uneven.mkv", "-qp 4 -g 12 -vf setpts=PTS+PTS*N/8 -fps_mode vfr"),
        ("a.ts", "-c:v libx264 -qp 4 -g 12 -bf 2"),
        ("a.avi", "-c:v mjpeg -q:v 1"),
        ("h264.avi", "-c:v libx264 -qp 4 -g 12 -bf 2 -b_strategy 0"),
    ],
)
def test_a_videos_pictures_can_be_had_in_any_order_on_any_thread(tmp_path, name, options):
    images = list(Video(write_video(tmp_path / name, 60, *options.split())).images(0.0))
    assert len(images) == 60
    order = [*range(60), *np.random.default_rng(0).permutation(60)]
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(number_in, (images[n] for n in order))) == order


def test_a_videos_colours_are_red_green_blue(tmp_path):
    video = Video(write_video(tmp_path / "red.mp4", 2, "-vf", "lutrgb=200:100:20"))
    assert next(video.images(0.0)).pixels()[9, 9].tolist() == pytest.approx((200, 100, 20), abs=4)


def nearest(image_times, frame_times):
    find = Nearest(lambda _: (Image(time, lambda n=n: n) for n, time in enumerate(image_times)), 0.0)
    return [find(time).pixels() for time in frame_times]


def test_the_nearest_image_is_found_in_one_pass():
    random = np.random.default_rng(3)
    images, frames = np.sort(random.uniform(0, 20, 300)), np.sort(random.uniform(-1, 21, 200))
    assert nearest(images, frames) == np.abs(images - frames[:, None]).argmin(axis=1).tolist()


def test_wild_stamps_and_a_recording_that_loops_lose_no_images():
    times = 100 + np.arange(30) / 10
    assert nearest([*times, *times], [*times[:-4], *times]) == [*range(26), *range(30, 60)]
    for wild in (0.0, 1e9):
        assert nearest([wild, *times[:9], wild, *times[9:]], times) == [*range(1, 10), *range(11, 32)]


def test_the_real_drive_agrees_with_the_tracking_benchmarks_calibration(lidar_data):
    source = open_source(lidar_data / "kitti-raw-0005")
    camera = {"name": "left", "size": [1242, 375], "calibration": "kitti-raw-0005/tracking/calib/0000.txt"}
    (other,) = Rig.from_dict(source.rig.to_dict() | {"camera": [camera]}, folder=lidar_data).cameras
    assert np.allclose(other.mount, source.rig.cameras[0].mount, atol=1e-4)
    frames = list(source.frames())
    assert all(0 < frame.images["image_02"].time - frame.time < 0.012 for frame in frames)
    assert frames[-1].images["image_02"].pixels().shape == (375, 1242, 3)


def test_a_run_keeps_its_pictures_for_viewers_and_for_a_replay(drive, tmp_path):
    add_camera(drive)
    source = open_source(drive)
    gridfuse.run(source, tmp_path / "out")
    again = open_source(tmp_path / "out/run.mcap")
    for first, second in zip(source.frames(), again.frames(), strict=True):
        one, other = first.images["image_02"], second.images["image_02"]
        assert (one.time, one.packed()) == (other.time, other.packed()) and np.array_equal(one.pose, other.pose)
    assert (
        numbers(again, "image_02") == numbers(open_source(tmp_path / "out", poses="lidar"), "image_02") == [*range(6)]
    )
    with (tmp_path / "out/run.mcap").open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        last = {
            channel.topic: (message.data, decoded) for _, channel, message, decoded in reader.iter_decoded_messages()
        }
    raw, info = last["/gridfuse/camera_0/camera_info"]
    standard = get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr(raw, "sensor_msgs/msg/CameraInfo")
    assert (
        (info.width, list(info.k)) == (standard.width, standard.k.tolist()) == (128, [100, 0, 64, 0, 100, 48, 0, 0, 1])
    )
    picture, link = last["/gridfuse/camera_0/image/compressed"][1], last["/tf_static"][1].transforms[-1]
    assert (picture.format, picture.data) == ("png", (drive / "image_02/data/0000000005.png").read_bytes())
    turn = link.transform.rotation
    assert Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).apply([0, 0, 1]) == pytest.approx([1, 0, 0])
    assert link.child_frame_id == picture.header.frame_id == info.header.frame_id


def test_a_run_keeps_five_pictures_a_second_of_a_video_and_replays_without_it(drive, tmp_path):
    video = write_video(tmp_path / "front.mp4", 20, "-qp", "0")
    gridfuse.run(with_camera(drive, source=str(video)), tmp_path / "out")
    video.unlink()
    source = open_source(tmp_path / "out")
    assert (numbers(source), source.notes) == ([0, None, 5, None, 10, None], [])
