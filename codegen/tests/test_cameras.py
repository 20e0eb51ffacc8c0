import json

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

BASE = """
[grid]
resolution = 0.2
size = [512, 512]
[[sensor]]
name = "roof"
position = [0.0, 0.0, 1.73]
rpy_deg = [0.0, 0.0, 0.0]
layers = 16
beams = 2200
range = [0.5, 80.0]
"""
PLACED = '[[camera]]\nname = "front"\nposition = [1, 0, 1.4]\n'
TYPED = PLACED + "size = [640, 480]\nfocal = [500, 500]\n"
K = np.array([[520.5, 0, 318.25], [0, 519.5, 241.75], [0, 0, 1]])
D = np.array([-0.3, 0.1, 1e-3, -2e-5, 0.01])
ROS_FILE = """image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [520.5, 0., 318.25, 0., 519.5, 241.75, 0., 0., 1.]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.3, 0.1, 1e-3, -2e-05, 0.01]
projection_matrix:
  rows: 3
  cols: 4
  data: [450, 0, 315, 0, 0, 480, 240, 0, 0, 0, 1, 0]
"""
ECHOED = f"""header:
  stamp: {{sec: 1, nanosec: 0}}
height: 480
width: 640
distortion_model: "plumb_bob"
D: {D.tolist()}
K: {K.ravel().tolist()}
roi: {{x_offset: 0, y_offset: 0, height: 0, width: 0, do_rectify: False}}
---
header:
"""


def load(folder, camera, base=BASE):
    (folder / "rig.toml").write_text(base + camera)
    return Rig.load(folder / "rig.toml")


def calibrated(folder, text, more=""):
    (folder / "front.cal").write_bytes(text.encode())
    return load(folder, PLACED + 'calibration = "front.cal"\n' + more).cameras[0]


def assert_as_written(camera):
    assert (camera.size, camera.focal, camera.centre) == ((640, 480), (520.5, 519.5), (318.25, 241.75))
    assert camera.lens == "pinhole" and camera.distortion == pytest.approx(D)


def test_cameras_leave_the_digest_as_it_was_before_there_were_any(tmp_path):
    assert load(tmp_path, "").digest == load(tmp_path, TYPED).digest == 11657016675656082787


def test_a_typed_camera_has_its_centre_in_the_middle_and_a_lidars_axes(tmp_path):
    (camera,) = load(tmp_path, TYPED + "rpy_deg = [3, 10, 90]\ndistortion = [0.1]").cameras
    assert (camera.centre, camera.coefficients) == ((319.5, 239.5), (0.1, *[0] * 7))
    assert np.allclose(np.array(camera.mount)[:3, :3], Rotation.from_euler("xyz", (3, 10, 90), True).as_matrix())
    assert not any(camera.misfit(*size) for size in [(640, 480), (320, 240), (427, 320), (1280, 960)])
    assert "640×360" in camera.misfit(640, 360) and camera.misfit(640, 470)


@pytest.mark.parametrize("suffix", ["yaml", "xml", "json"])
def test_files_that_opencv_writes(tmp_path, suffix):
    storage = cv2.FileStorage(str(tmp_path / f"out.{suffix}"), cv2.FILE_STORAGE_WRITE)
    storage.write("calibration_time", "Mon 1 Jan: noon")
    storage.writeComment("flags: +zero_tangent_dist")
    for key, value in {"image_width": 640, "image_height": 480, "cameraMatrix": K, "distCoeffs": D[None]}.items():
        storage.write(key, value)
    storage.release()
    assert_as_written(calibrated(tmp_path, (tmp_path / f"out.{suffix}").read_text()))


@pytest.mark.parametrize(
    "text",
    [
        ROS_FILE,
        "\ufeff" + ROS_FILE.upper().replace("\n", "\r\n"),
        "%YAML:1.0\n" + ROS_FILE.replace("matrix:", "matrix: !!opencv-matrix"),
        ECHOED,
        json.dumps({"width": 640, "height": 480, "K": K.tolist(), "distortion_k1_k2_p1_p2_k3": D.tolist()}),
    ],
    ids=["ros", "windows", "old opencv", "echoed", "json"],
)
def test_camera_info_in_its_forms(tmp_path, text):
    assert_as_written(calibrated(tmp_path, text))


def test_rectified_topics_take_the_projection_and_no_distortion(tmp_path):
    camera = calibrated(tmp_path, ROS_FILE, 'topic = "/left/image_rect_color"')
    assert (camera.focal, camera.centre, camera.distortion) == ((450, 480), (315, 240), ())


def test_fisheye_and_a_region_of_interest(tmp_path):
    text = ECHOED.replace("plumb_bob", "equidistant").replace(", 0.01]", "]")
    camera = calibrated(
        tmp_path, text.replace("0, y_offset: 0, height: 0, width: 0", "20, y_offset: 40, height: 400, width: 600")
    )
    assert (camera.lens, camera.size, camera.centre) == ("fisheye", (600, 400), (298.25, 201.75))


@pytest.mark.parametrize("form", ["raw", "object", "tracking", "odometry"])
def test_kitti_forms_project_as_the_development_kit_does(tmp_path, form):
    def line(key, matrix):
        return f"{key} {' '.join(f'{value:.9e}' for value in np.ravel(matrix))}\n"

    turn = Rotation.from_euler("xyz", (1, -89, 91), True).as_matrix()
    rectify, extrinsics = Rotation.from_rotvec([0.004, -0.007, -0.01]).as_matrix(), np.c_[turn, [0.01, -0.08, -0.27]]
    projections = [np.c_[K, [shift, 0.2, 0.003]] for shift in (0, -280, 32, -240)]
    if form == "raw":
        text = "".join(line(f"S_rect_0{n}:", [640, 480]) + line(f"P_rect_0{n}:", p) for n, p in enumerate(projections))
        text += line("R_rect_00:", rectify)
        (tmp_path / "calib_velo_to_cam.txt").write_text(line("R:", turn) + line("T:", extrinsics[:, 3]))
    else:
        text = "".join(line(f"P{n}:", p) for n, p in enumerate(projections))
        keys = {"object": ("R0_rect:", "Tr_velo_to_cam:"), "tracking": ("R_rect", "Tr_velo_cam")}.get(form)
        text += line(keys[0], rectify) + line(keys[1], extrinsics) if keys else line("Tr:", rectify @ extrinsics)
    (tmp_path / "calib.txt").write_text(text)
    table = '[[camera]]\nname = "{}"\ncalibration = "calib.txt"\nsize = [640, 480]\n'
    rig = load(tmp_path, table.format("left") + table.format("image_03"), BASE.replace("0.0, 0.0, 0.0", "1, 2, 30"))
    point = np.array([12.0, 2.5, -0.8, 1])
    for camera, projection in zip(rig.cameras, projections[2:], strict=True):
        u, v, w = projection @ np.append(rectify @ extrinsics @ point, 1)
        x, y, z, _ = np.linalg.inv(camera.mount) @ rig.sensors[0].mount @ point
        assert np.subtract(camera.centre, np.multiply(camera.focal, (y, z)) / x) == pytest.approx(
            (u / w, v / w), abs=0.02
        )
    (tmp_path / "calib.txt").unlink()
    assert Rig.from_dict(json.loads(json.dumps(rig.to_dict()))) == rig


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROS_FILE.replace("520.5", "0"), "never calibrated"),
        (ROS_FILE.replace("520.5", ".nan"), "camera_matrix must be 9 numbers"),
        (ROS_FILE.replace("plumb_bob", "omni"), "distortion_model is none of"),
        (ROS_FILE.replace("0.01]", "0, 0, 0, 0, 0.2, 0, 0, 0]"), "12 distortion coefficients"),
        (ROS_FILE[:150], "line 7: not valid YAML"),
        (json.dumps({"K": K.T.tolist()}), "not of the form"),
        ("<opencv_storage><K>", "not valid XML"),
        ("", "not a calibration file"),
        ("a: 1", "has no camera_matrix"),
        ("P2: 1 2 3", "line 1: P2 must be 12 numbers"),
    ],
    ids=range(10),
)
def test_a_bad_calibration_is_named_with_its_cause(tmp_path, text, cause):
    with pytest.raises(GridfuseError, match=rf"rig.toml: camera\[0\].calibration: .*front.cal: .*{cause}"):
        calibrated(tmp_path, text)


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        (TYPED * 2, "'front' is used twice"),
        (TYPED * 9, "the limit is 8"),
        (TYPED.replace("640", "8193"), "8192"),
        (TYPED + 'lens = "Fisheye"\ndistortion = [1, 2, 3, 4, 5]', "k1 k2 k3 k4"),
        (TYPED + 'source = "http://127.0.0.1/x"', "source must be"),
        (TYPED + 'source = "admin:s3cret@127.0.0.1/x"', "source must be"),
        (PLACED, 'focal: missing.*calibration = "FILE"'),
        (PLACED + 'calibraton = "x"', "did you mean `calibration`"),
        (PLACED + 'calibration = "gone.yaml"', "gone.yaml: No such file"),
    ],
    ids=range(9),
)
def test_mistakes_in_a_camera_table(tmp_path, tables, cause):
    with pytest.raises(GridfuseError, match=cause):
        load(tmp_path, tables)


@pytest.mark.parametrize(
    "url",
    ["rtsp://admin:s3cret@127.0.0.1/a", "RTSP://admin:x@/s3cret@127.0.0.1", "rtsp://127.0.0.1/user=a&password=s3cret"],
)
def test_credentials_are_kept_for_the_camera_alone(tmp_path, url):
    rig = load(tmp_path, f'{TYPED}source = "{url}"')
    assert rig.cameras[0].source == url and rig.cameras[0].live
    assert "s3cret" not in f"{rig.to_dict()} {rig!r} {rig.model_dump_json()}" and "127.0.0.1" in str(rig.to_dict())
    for wrong in (url, f'["{url}"]', f'"{url}'):
        with pytest.raises(GridfuseError) as error:
            load(tmp_path, f"{TYPED}source = {wrong}")
        assert "s3cret" not in str(error.value)
