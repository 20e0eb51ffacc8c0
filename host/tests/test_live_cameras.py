import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from mcap.reader import make_reader

from gridfuse import GridfuseError, Rig
from gridfuse.presets import load_preset
from gridfuse.sources import open_source
from gridfuse.sources.cameras.live import StreamClock
from host.tests.live_sensors import IbeoSensor, wait_for
from host.tests.rtsp_camera import PASSWORD, RtspCamera
from host.tests.test_live_run import Script, until


def rig_with(source, **keys):
    table = load_preset("zoe").to_dict()
    camera = {"name": "front", "position": [1, 0, 1.4], "size": [64, 48], "focal": [50, 50], "source": source}
    return Rig.from_dict(table | {"sensor": table["sensor"][:1], "camera": [camera | keys]})


def opened(lidar, source, **keys):
    return closing(open_source(Path(f"ibeo:127.0.0.1:{lidar.port}"), rig_with(source, **keys), "standing"))


def test_an_rtsp_camera_gives_current_images_and_comes_back_after_each_kind_of_loss(caplog, capfd):
    with RtspCamera() as camera, IbeoSensor() as lidar, opened(lidar, camera.url) as source:
        frames = source.frames()
        for outages, state in enumerate(("off", "stalled"), 1):
            frame = wait_for(frames, lambda frame: frame.images)
            image = frame.images["front"]
            red, green, blue = image.pixels()[9, 9].tolist()
            assert (red, blue) == pytest.approx((200, 20), abs=5) and abs(image.time - frame.time) <= 0.06
            recent = [4 * level + 8 for sent, level in camera.sent if -0.05 < image.time - sent < 0.5]
            assert min(abs(green - shade) for shade in recent) <= 3

            camera.state, lost = state, time.time()
            frame = wait_for(frames, lambda frame, lost=lost: frame.time > lost + 1 and frame.readings)
            while source.health()["camera front"]["silences"] < outages:
                assert not frame.images and frame.time < lost + 60
                frame = next(frames)
            camera.state = "sending"
        wait_for(frames, lambda frame: frame.images)
    health = source.health()["camera front"]
    assert health["images"] > 0 < health["frames_without_image"] and "***@127.0.0.1" in health["source"]
    assert "camera 'front' had no image for" in str(source.notes) and "'front' is back" in caplog.text
    assert PASSWORD not in f"{health} {source.notes} {caplog.text} {capfd.readouterr()}"


@pytest.mark.parametrize("cause", ["cannot be opened", "another shape", "no device"])
def test_the_lidar_runs_on_without_its_camera(tmp_path, cause):
    with RtspCamera() as camera, IbeoSensor() as lidar:
        address = {"cannot be opened": camera.url.replace("admin", "guest"), "no device": f"v4l2:{tmp_path}/video0"}
        with opened(lidar, address.get(cause, camera.url), size=[64, 32]) as source:
            frame = wait_for(source.frames(), lambda f: f.readings and source.health()["camera front"]["silences"])
    assert not frame.images
    assert cause.replace("no device", "video0 cannot be opened") in source.notes[-1]
    assert PASSWORD not in source.notes[-1]


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with IbeoSensor() as lidar, pytest.raises(GridfuseError, match=r"gridfuse\[camera\]"):
        opened(lidar, "rtsp://127.0.0.1:1/")


def test_pictures_that_waited_in_a_buffer_keep_the_time_at_which_they_were_taken():
    clock = StreamClock()
    assert [clock.taken(n * 0.04, 50.96 + n * 0.001) for n in range(25)] == [None] * 25
    assert clock.taken(1.0, 51.024) == pytest.approx(51.024)
    assert clock.taken(1.04, 51.7) == pytest.approx(51.064, abs=0.002)


def test_a_runs_files_hold_the_pictures_and_not_the_password(tmp_path):
    def steps():
        for _ in range(3):
            yield from until(lambda _: source.health()["camera front"]["images"] > 25)

    with RtspCamera() as camera, IbeoSensor() as lidar, opened(lidar, camera.url) as source:
        summary = Script(steps()).run(source, tmp_path / "out", inputs=True)
    assert summary.sensors["camera front"]["images"] > 25
    again = open_source(tmp_path / "out")
    assert any(frame.images["front"].pixels()[0, 0, 0] > 190 for frame in again.frames() if frame.images)
    with (tmp_path / "out/run.mcap").open("rb") as file:
        written = b"".join(message.data for *_, message in make_reader(file).iter_messages())
    for content in (written, (tmp_path / "out/summary.json").read_bytes()):
        assert b"rtsp://***@127.0.0.1" in content and PASSWORD.encode() not in content
