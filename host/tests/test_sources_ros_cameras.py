import cv2
import numpy as np
import pytest

from gridfuse import GridfuseError, Rig
from gridfuse.sources import open_source
from gridfuse.sources.overview import overview
from gridfuse.sources.ros.images import image_of
from gridfuse.sources.ros.storage import Message, SharedChunks
from host.tests.recordings import EPOCH, BagWriter, path_at, pose

MOUNT, OPTICAL = pose(0.3, 0.1, 0.8, (0, 10, 20)), pose(rpy=(-90, 0, -90))
K, D = [50.0, 0, 32, 0, 51, 24, 0, 0, 1], [-0.2, 0.05, 0.001, 0.002, 0.0]
RGB = cv2.resize(np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8), (64, 48))


class CameraBag(BagWriter):
    def __init__(self, kind, optical=OPTICAL, frame="cam_optical"):
        super().__init__(kind)
        self.frame = frame
        self.tf(0, "base_link", "laser", pose(0.2, 0, 0.4, (180, 0, 90)), "/tf_static")
        self.tf(0, "base_link", frame, MOUNT @ optical, "/tf_static")
        for n in range(12):
            self.tf(n / 10, "odom", "base_link", path_at(n / 10, 0.8))
            self.scan("/scan", n / 10, path_at(n / 10, 0.8) @ pose(0.2, 0, 0.4, (180, 0, 90)))

    def info(self, topic, k=K, baseline=0.0):
        region = self.make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        matrices = map(np.array, (D, k, np.eye(3).ravel(), [45.0, 0, 31, -45 * baseline, 0, 46, 23, 0, 0, 0, 1, 0]))
        fields = (self.header(0, self.frame), 48, 64, "plumb_bob", *matrices, 0, 0, region)
        self.add(topic, 0, "sensor_msgs/CameraInfo", *fields)

    def images(self, topic, encoding="rgb8", content=None):
        """At 30 Hz, logged late. The first byte of each counts them."""
        for n in range(36):
            pixels, header, logged = RGB.copy(), self.header(n / 30 + 0.01, self.frame), n / 30 + 0.4
            pixels[0, 0, 0] = n
            if topic.endswith("compressed"):
                data = cv2.imencode(".png", pixels[..., ::-1])[1].ravel() if content is None else content
                self.add(topic, logged, "sensor_msgs/CompressedImage", header, encoding, data)
            else:
                data = pixels.ravel() if content is None else content
                self.add(topic, logged, "sensor_msgs/Image", header, 48, 64, encoding, 0, 192, data)


def numbers(source, name):
    return [frame.images[name].pixels()[0, 0, 0] for frame in list(source.frames())]


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
def test_cameras_are_found_with_their_mounts_and_nearest_images(tmp_path, kind):
    bag = CameraBag(kind)
    bag.info("/stereo/left/camera_info")
    bag.images("/stereo/left/image_raw")
    bag.images("/stereo/left/image_raw/compressed", "rgb8; png compressed bgr8")
    bag.info("/stereo/right/camera_info", baseline=0.12)
    bag.images("/stereo/right/image_rect_color")
    bag.images("/stereo/depth/image_rect_raw", "16UC1")
    bag.write(tmp_path)
    source = open_source(tmp_path)
    left, right = source.rig.cameras
    assert (left.name, left.topic, right.name) == ("stereo/left", "/stereo/left/image_raw/compressed", "stereo/right")
    assert (left.size, left.focal, left.centre, left.distortion) == ((64, 48), (50, 51), (32, 24), tuple(D))
    assert (right.focal, right.centre, right.distortion) == ((45, 46), (31, 23), ())
    assert np.allclose(left.mount, MOUNT, atol=1e-4) and np.allclose(right.mount, MOUNT @ pose(y=-0.12), atol=1e-4)
    assert numbers(source, left.name) == numbers(source, right.name) == list(range(0, 36, 3))
    image = list(source.frames())[5].images[left.name]
    assert image.time - EPOCH == pytest.approx(0.51) and np.allclose(image.pose, path_at(0.51, 0.8), atol=1e-3)
    assert source.notes == []
    assert [camera["images"] for camera in overview(tmp_path)["cameras"]] == [36] * 3


@pytest.mark.parametrize(
    ("kind", "compression"), [("bag", None), ("bag", "LZ4"), ("mcap", None), ("mcap", "STORAGE"), ("mcap", "MESSAGE")]
)
def test_large_images_come_out_of_their_chunks_whole(tmp_path, kind, compression):
    bag, pictures = CameraBag(kind), np.random.default_rng(0).integers(0, 256, (12, 192, 256, 3), np.uint8)
    bag.info("/cam/camera_info")
    for n, pixels in enumerate(pictures):
        fields = bag.header(n / 10, bag.frame), 192, 256, "rgb8", 0, 768, pixels.ravel()
        bag.add("/cam/image", n / 10, "sensor_msgs/Image", *fields)
    frames = list(open_source(bag.write(tmp_path, compression)).frames())
    assert np.array_equal([frame.images["cam"].pixels() for frame in frames], pictures)


def test_a_chunk_of_scans_and_pictures_is_unpacked_once():
    chunk, places = [Message(0, "/points", bytes(1 << 16)), Message(1, "/image", bytes(1 << 16))], []
    chunks = SharedChunks(lambda place: places.append(place) or chunk)
    for place in range(20):
        assert [*chunks.messages(place, ["/points"]), *chunks.messages(place, ["/image"])] == chunk
    assert places == [*range(20)]
    assert list(chunks.messages(0, ["/image"])) == chunk[1:] and places[-1] == 0  # only the latest are kept


def test_a_frame_that_is_not_optical_is_taken_as_the_cameras_body(tmp_path):
    bag = CameraBag("mcap", np.eye(4), "camera_link")
    bag.info("/camera_info")
    bag.images("/image")
    assert np.allclose(open_source(bag.write(tmp_path)).rig.cameras[0].mount, MOUNT, atol=1e-4)


@pytest.mark.parametrize(
    "cause", ["no CameraInfo", "never calibrated", "where it is mounted", "'64fc2'", "has 9 bytes", r"(h264)"]
)
def test_a_bag_with_a_camera_that_cannot_be_used_still_runs(tmp_path, cause):
    bag, scrap = CameraBag("bag"), np.zeros(9, np.uint8)
    bag.frame = "adrift" if "mounted" in cause else bag.frame
    if cause != "no CameraInfo":
        bag.info("/cam/camera_info", [0.0] * 9 if "never" in cause else K)
    if "h264" in cause:
        bag.images("/cam/image/compressed", "h264", scrap)
    else:
        bag.images("/cam/image", "64FC2" if "64" in cause else "rgb8", scrap if "bytes" in cause else None)
    source = open_source(bag.write(tmp_path))
    assert [frame.images for frame in source.frames()] == [{}] * 12 and not source.rig.cameras
    (note,) = source.notes
    assert "/cam/image" in note and cause in note


def test_a_rigs_cameras_choose_their_topics(tmp_path):
    bag = CameraBag("db3")
    bag.images("/front/image_raw")
    bag.images("/other/image_raw")
    table = open_source(bag.write(tmp_path)).rig.to_dict()
    camera = {"position": [0, 0, 1], "size": [128, 96], "focal": [90, 90]}
    cameras = [
        {"name": "front"},
        {"name": "side", "topic": "other/image_raw", "time_offset": -1 / 30},
        {"name": "rear"},
    ]
    source = open_source(tmp_path, Rig.from_dict(table | {"camera": [camera | keys for keys in cameras]}))
    assert (numbers(source, "front"), numbers(source, "side")) == (list(range(0, 36, 3)), list(range(1, 36, 3)))
    assert "has no images for camera 'rear'; set its topic to one of /front/image_raw" in source.notes[0]


def decoded(encoding, samples, big=0):
    bag, rows = BagWriter("mcap"), np.ascontiguousarray(samples).view(np.uint8).reshape(len(samples), -1)
    padded = np.pad(rows, ((0, 0), (0, 6)))
    message = bag.make("sensor_msgs/Image", bag.header(0, ""), 48, 64, encoding, big, padded.shape[1], padded.ravel())
    pixels = image_of(message, 0.0, "/image").pixels()
    assert pixels.dtype == np.uint8 and pixels.flags.c_contiguous
    return pixels.astype(int)


@pytest.mark.parametrize(
    ("encoding", "shape", "code"),
    [
        ("bgr8", (48, 64, 3), "BGR2RGB"),
        ("8UC3", (48, 64, 3), "BGR2RGB"),
        ("rgba8", (48, 64, 4), "RGBA2RGB"),
        ("bgra8", (48, 64, 4), "BGRA2RGB"),
        ("mono8", (48, 64), "GRAY2RGB"),
        ("yuv422", (48, 64, 2), "YUV2RGB_UYVY"),
        ("yuv422_yuy2", (48, 64, 2), "YUV2RGB_YUY2"),
        ("nv12", (72, 64), "YUV2RGB_NV12"),
        ("nv21", (72, 64), "YUV2RGB_NV21"),
        *((f"bayer_{order.lower()}8", (48, 64), f"Bayer{order}2RGB") for order in ("RGGB", "BGGR", "GBRG", "GRBG")),
    ],
)
def test_encodings_decode_as_opencv_decodes_them(encoding, shape, code):
    samples = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    error = decoded(encoding, samples) - cv2.cvtColor(samples, getattr(cv2, f"COLOR_{code}"))
    assert np.abs(error[1:-1, 1:-1]).max() <= 1


def test_sixteen_bits_in_either_byte_order():
    for big, kind in enumerate(("<u2", ">u2")):
        assert np.array_equal(decoded("rgb16", (RGB.astype(int) * 256 + 7).astype(kind), big), RGB)
    with pytest.raises(GridfuseError, match="bytes for 64×48"):
        decoded("rgb16", RGB)
