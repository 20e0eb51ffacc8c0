import json
import math
import shutil
import zipfile

import numpy as np
import PIL.Image
import pytest
from rosbags.typesys import get_types_from_msg

from gridfuse import GridfuseError
from gridfuse.steering.recordings import Controls, find_drives, open_drive
from host.tests.recordings import BagWriter

STICKS = [0.0, 0.5, -1.0, 0.25]
CURVATURES = [0.0, -0.5, 1.0, -0.25]
UNIT_LOCK = Controls(full_lock=1.0)


def picture(file, level):
    file.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.new("RGB", (32, 24), (10 * level,) * 3).save(file, "PNG")


def read(path, controls=UNIT_LOCK):
    """Each sample's picture by its number, and its curvature."""
    return [(sample.image.pixels()[0, 0, 0] // 10, sample.curvature) for sample in open_drive(path, controls)]


def listed(folder, header="file,t,steering\n", row="frames/{n}.png,{t},{stick}\n"):
    for n in range(4):
        picture(folder / f"frames/{n}.png", n)
    rows = (
        row.format(n=n, t=n / 20, ms=50 * n, stick=stick, comma=str(stick).replace(".", ","))
        for n, stick in enumerate(STICKS)
    )
    (folder / "lap.csv").write_text(header + "".join(rows), encoding="utf-8")
    return folder / "lap.csv"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("file,t,steering\n", "frames/{n}.png,{t},{stick}\n"),
        ("\ufeffMy first lap;;\n\nTime (ms);Image;Steering Angle\n", "{ms};frames\\{n}.png;{comma}\r\n;;\n"),
        ("frame\tthrottle\tuser/angle\timage_path\n", "{n}\t1\t{stick}\t/home/pi/car/frames/{n}.png\n"),
        ("", '"{n}.png", {stick}\n'),
        ("", "{n}.png {stick}\n"),
    ],
)
def test_lists_as_people_write_them(tmp_path, header, row):
    table = listed(tmp_path, header, row)
    assert read(table) == list(enumerate(CURVATURES))
    assert [sample.image.time for sample in open_drive(table)] == pytest.approx([0, 0.05, 0.1, 0.15])


def test_a_list_and_its_zip_are_found_from_either_or_from_their_folder(tmp_path):
    table = listed(tmp_path / "car")
    whole = shutil.make_archive(tmp_path / "whole", "zip", tmp_path, "car")
    packed = shutil.make_archive(tmp_path / "car/lap", "zip", tmp_path / "car", "frames")
    shutil.rmtree(tmp_path / "car/frames")
    for path in (table, packed, table.parent, whole):
        assert read(path) == list(enumerate(CURVATURES))


@pytest.mark.parametrize(
    ("column", "controls", "second"),
    [
        ("curvature", Controls(), 0.5),
        ("steering_rad", Controls(wheelbase=2), math.tan(0.5) / 2),
        ("steering", Controls("degrees", wheelbase=2), math.tan(math.radians(0.5)) / 2),
        ("steering", Controls(invert=True, full_lock=3), 1.5),
        ("x", Controls(steering="X", full_lock=3), -1.5),
    ],
)
def test_units_and_signs(tmp_path, column, controls, second):
    assert read(listed(tmp_path, f"file,t,{column}\n"), controls)[1][1] == pytest.approx(second)


def test_udacity_log_has_no_header_and_the_recorders_paths(tmp_path):
    rows = []
    for n, stick in enumerate(STICKS):
        names = [f"{side}_2016_12_01_13_30_48_{n}00.jpg" for side in ("center", "left", "right")]
        picture(tmp_path / "IMG" / names[0], n)
        rows.append(", ".join([*(rf"C:\Users\A B\IMG\{name}" for name in names), str(stick), "1", "0", "30.1"]))
    (tmp_path / "driving_log.csv").write_text("\n".join(rows))
    assert read(tmp_path) == list(enumerate(CURVATURES))
    drive = open_drive(tmp_path)
    assert np.diff([sample.image.time for sample in drive]) == pytest.approx(0.1, abs=1e-5)
    assert drive.full_lock == pytest.approx(math.tan(math.radians(25)) / 2.7, rel=0.02)


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("file,t,steering\n", "frames/{n}.png,{t},left\n", "line 2: the steering 'left' is not a number"),
        ("file,t,steering\n", "frames/{n}.png,{t},nan\n", "line 2: the steering is nan"),
        ("file,t,steering\n", "frames/{n}.png,{t},1{n}\n", "line 2: the steering is 10, but a stick"),
        ("file,t,steering\n", "frames/{n}.png,{t},{comma}\n", "line 2: has 4 cells for 3 columns"),
        ("file,t,steering\n", "other/{n}.jpg,{t},{stick}\n", "'other/0.jpg' is not there, nor is any other"),
        ("file,a,b\n", "frames/{n}.png,{t},{stick}\n", "give --steering one of: file, a, b"),
        ("", "frames/{n}.png,{t},{stick}\n", "add a first row"),
        ("a,b\n", "1,2\n", "names a picture"),
    ],
)
def test_bad_lists_name_the_place_and_the_cause(tmp_path, header, row, message):
    with pytest.raises(GridfuseError, match=message):
        open_drive(listed(tmp_path, header, row))


def test_a_list_reads_nothing_outside_its_folder_and_notes_what_is_missing(tmp_path):
    table = listed(tmp_path / "car")
    picture(tmp_path / "private.png", 9)
    table.write_text(table.read_text() + f"../private.png,1,0\n{tmp_path}/private.png,2,0\n")
    drive = open_drive(table, UNIT_LOCK)
    assert drive.count == 4
    assert drive.notes == [f"{table}: line 6: the picture '../private.png' is not there (and 1 more)"]


def tub(folder, deleted=()):
    lines = []
    for n, stick in enumerate([*STICKS, 1.0]):
        picture(folder / f"images/{n}_cam_image_array_.jpg", n)
        fields = {"_index": n, "_timestamp_ms": 1_700_000_000_000 + 50 * n, "user/angle": stick}
        fields |= {"cam/image_array": f"{n}_cam_image_array_.jpg", "user/mode": "local" if n == 4 else "user"}
        lines.append(json.dumps(fields) + "\n")
    (folder / "catalog_0.catalog").write_text("".join(lines[:2]))
    (folder / "catalog_1.catalog").write_text("".join(lines[2:]) + '{"_index": 5, "cam/ima')
    listing = {"paths": ["catalog_0.catalog", "catalog_1.catalog"], "current_index": 5, "deleted_indexes": deleted}
    (folder / "manifest.json").write_text("\n".join(map(json.dumps, ([], [], {}, {}, listing))))
    return folder


def test_tub_leaves_out_deleted_and_cut_records_and_the_autopilots_steering(tmp_path):
    folder = tub(tmp_path / "data", deleted=[0, 2])
    for path in (folder, folder / "manifest.json", shutil.make_archive(tmp_path / "tub", "zip", tmp_path, "data")):
        assert read(path) == [(1, -0.5), (3, -0.25), (4, None)]
    assert "catalog_1.catalog: line 4: is left out" in open_drive(folder).notes[-1]
    with pytest.raises(GridfuseError, match=r"has no imu/x; .* user/angle"):
        open_drive(folder, Controls(steering="imu/x"))
    (folder / "catalog_0.catalog").unlink()
    with pytest.raises(GridfuseError, match=r"lists catalog_0\.catalog, which is not there"):
        open_drive(folder)


def test_old_tub_is_in_the_order_of_its_numbers(tmp_path):
    for n, stick in zip((2, 9, 10, 11), STICKS, strict=True):
        picture(tmp_path / f"{n}_cam-image_array_.jpg", n)
        fields = {"cam/image_array": f"{n}_cam-image_array_.jpg", "user/angle": stick, "milliseconds": 50 * n}
        (tmp_path / f"record_{n}.json").write_text(json.dumps(fields))
    (tmp_path / "exclude.json").write_text("[11]")
    assert read(tmp_path) == [(2, 0), (9, -0.5), (10, 1)]


def test_folders_of_recordings_and_other_things(tmp_path):
    tub(tmp_path / "a"), tub(tmp_path / "b")
    assert [drive.name for drive in find_drives(tmp_path)] == ["a", "b"]
    with pytest.raises(GridfuseError, match="holds 2 recordings; name one of them: a, b"):
        open_drive(tmp_path)
    with zipfile.ZipFile(tmp_path / "cut.zip", "w") as archive:
        archive.writestr("lap.csv", "x" * 100)
    (tmp_path / "cut.zip").write_bytes((tmp_path / "cut.zip").read_bytes()[:80])
    with pytest.raises(GridfuseError, match="not a whole zip file"):
        open_drive(tmp_path / "cut.zip")


class SteeredBag(BagWriter):
    """Ten images a second for 2 s, and commands for the first second."""

    def __init__(self, kind):
        super().__init__(kind)
        drive = (
            "float32 steering_angle\nfloat32 steering_angle_velocity\nfloat32 speed\nfloat32 acceleration\nfloat32 jerk"
        )
        self.store.register(get_types_from_msg(drive, "ackermann_msgs/msg/AckermannDrive"))
        stamped = "std_msgs/Header header\nAckermannDrive drive"
        self.store.register(get_types_from_msg(stamped, "ackermann_msgs/msg/AckermannDriveStamped"))
        for n in range(20):
            pixels, header = np.full(24 * 32, 10 * n, np.uint8), self.header(n / 10 - 500, "camera")
            self.add("/camera/image_raw", n / 10, "sensor_msgs/Image", header, 24, 32, "mono8", 0, 32, pixels)

    def command(self, form, topic):
        for n in range(10):
            time, value = n / 10 + 0.05, n / 20
            if form == "ackermann":
                drive = self.make("ackermann_msgs/AckermannDrive", math.atan(value * 0.5), 0, 1, 0, 0)
                self.add(topic, time, "ackermann_msgs/AckermannDriveStamped", self.header(time, ""), drive)
            elif form == "twist":
                vectors = (self.make("geometry_msgs/Vector3", *parts) for parts in ((2, 0, 0), (0, 0, 2 * value)))
                self.add(topic, time, "geometry_msgs/Twist", *vectors)
            else:
                self.add(topic, time, "std_msgs/Float32", -value)
        return self


@pytest.mark.parametrize(
    ("kind", "form", "topic"), [("bag", "ackermann", "/drive"), ("mcap", "twist", "/cmd_vel"), ("db3", "", "/steering")]
)
def test_bag_gives_each_image_the_command_in_force(tmp_path, kind, form, topic):
    file = SteeredBag(kind).command(form, topic).write(tmp_path)
    numbers, curvatures = zip(*read(file, Controls(full_lock=1, wheelbase=0.5)), strict=True)
    assert numbers == tuple(range(20))
    assert curvatures == pytest.approx([None, *(min(n, 9) / 20 for n in range(14)), *[None] * 5], abs=1e-6)


def test_bag_with_two_commands_asks_which(tmp_path):
    file = SteeredBag("bag").command("twist", "/cmd_vel").command("twist", "/teleop").write(tmp_path)
    with pytest.raises(GridfuseError, match="give --steering one of: /cmd_vel, /teleop"):
        open_drive(file)
    assert read(file, Controls(steering="teleop"))[3][1] == pytest.approx(0.1)
    assert open_drive(file, steered=False).count == 20
