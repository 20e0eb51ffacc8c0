"""run.mcap, objects.jsonl and the pictures, read back by other libraries."""

import colorsys
import dataclasses
import json
import math

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from PIL import Image
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from gridfuse import FilteredGrid, Grid, Scene, TrackedObject
from gridfuse.edge_data import DYNAMIC_CELL_DTYPE
from gridfuse.results import Alert, Risk
from gridfuse.sinks import alert_log, animation, colours, scene_picture
from gridfuse.sinks.objects_jsonl import ObjectsSink
from gridfuse.sinks.run_mcap import McapSink

SPREAD = ((0.04, 0.01), (0.01, 0.09))
OBJECTS = tuple(
    TrackedObject(number, 388100.5, 3949000.25, 3.0, -4.0, 4.2, 1.8, 0.5, 1.5, 0.9, SPREAD, SPREAD)
    for number in (7, 12, 345, 6789, 2**32 - 1)  # ids of each length shift the CDR padding
)


def make_scene(time=1.7e9 + 0.25, cell_type=np.int8, rotation=(0.1, -0.2, 2.5)):
    index = np.random.default_rng(0).integers(-100, 100, (17, 23)).astype(cell_type)
    index[3] = 0
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(rotation).as_matrix(), (388096.5, 3948996.5, 12)
    return Scene(time, pose, Grid(index, (388090.0, 3948990.0), 0.5, 0.04), OBJECTS)


def tracked(seconds=1.25, scene=None):
    """A scene with a filtered grid, and the risk of a collision in so many seconds."""
    static, empty = np.random.default_rng(1).integers(0, 100, (2, 17, 23), np.uint8)
    cells = np.array([(30, 7, 150, -225, 51, 9), (390, 0, -4000, 1, 20, 1)], DYNAMIC_CELL_DTYPE)
    alert = Alert.NONE if seconds is None else Alert.WARNING if seconds > 1 else Alert.CRITICAL
    risk = Risk(tuple(np.linspace(0, 0.88, 12).tolist()), seconds, alert, 0.5)
    return dataclasses.replace(
        scene or make_scene(), risk=risk, filtered=None if scene else FilteredGrid(static, empty, cells)
    )


def write(sink, scenes):
    for number, scene in enumerate(scenes):
        sink.write(number, scene)
    sink.close()


def round_trip(folder, scenes):
    write(McapSink(folder), scenes)
    topics = {}
    with (folder / "run.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        for _, channel, _, message in reader.iter_decoded_messages():
            topics.setdefault(channel.topic, []).append(message)
    return topics


@pytest.mark.parametrize("cell_type", [np.int8, np.int16, np.int32])
def test_the_grid_is_an_occupancy_grid(tmp_path, cell_type):
    scene = make_scene(cell_type=cell_type)
    [grid] = round_trip(tmp_path, [scene])["/gridfuse/grid"]
    assert (grid.header.stamp.sec, grid.header.stamp.nanosec, grid.header.frame_id) == (1.7e9, 250_000_000, "map")
    assert (grid.info.width, grid.info.height, grid.info.resolution) == (23, 17, 0.5)
    assert (grid.info.origin.position.x, grid.info.origin.position.y) == scene.grid.origin
    percent = np.rint(100 / (1 + np.exp(-0.04 * scene.grid.index)))
    assert np.array_equal(np.reshape(grid.data, (17, 23)), np.where(scene.grid.index == 0, -1, percent))


@pytest.mark.parametrize("rotation", [(0, 0, 0), (0, 0, math.pi), (3, 0.2, 0), (0.1, -3, 0.3), (0.1, -0.2, -2.5)])
def test_tf_holds_the_vehicle_pose(tmp_path, rotation):
    scene = make_scene(rotation=rotation)
    [link] = round_trip(tmp_path, [scene])["/tf"][0].transforms
    shift, turn = link.transform.translation, link.transform.rotation
    assert (link.header.frame_id, link.child_frame_id) == ("map", "base_link")
    assert [shift.x, shift.y, shift.z] == scene.pose[:3, 3].tolist()
    assert np.allclose(Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix(), scene.pose[:3, :3])


def test_markers_clear_the_last_frame_and_show_each_object(tmp_path):
    clear, *markers = round_trip(tmp_path, [make_scene()])["/gridfuse/objects"][0].markers
    assert clear.action == 3
    assert [marker.text for marker in markers if marker.ns == "id"] == [str(thing.id) for thing in OBJECTS]
    box, arrow, _ = markers[-3:]
    assert (box.pose.position.x, box.pose.position.y, box.scale.x, box.scale.y) == (388100.5, 3949000.25, 4.2, 1.8)
    assert 2 * math.atan2(box.pose.orientation.z, box.pose.orientation.w) == pytest.approx(0.5)
    assert 2 * math.atan2(arrow.pose.orientation.z, arrow.pose.orientation.w) == pytest.approx(math.atan2(-4, 3))
    assert arrow.scale.x == 5


def test_the_filtered_grid_can_be_recovered(tmp_path):
    scene = tracked()
    topics = {topic.split("/")[-1]: message for topic, [message] in round_trip(tmp_path, [scene]).items()}
    cloud, formats = topics["dynamic"], {6: "<u4", 7: "<f4"}
    layout = {field.name: (formats[field.datatype], field.offset) for field in cloud.fields}
    points = np.frombuffer(bytes(cloud.data), np.dtype(layout), cloud.width)
    dynamic, velocity = np.zeros(17 * 23), np.zeros((17 * 23, 2))
    dynamic[points["cell"]], velocity[points["cell"]] = points["probability"], np.c_[points["vx"], points["vy"]]
    for state in ("static", "empty"):
        assert topics[state].info.origin.position.y == scene.grid.origin[1]
        assert np.divide(topics[state].data, 100) == pytest.approx(getattr(scene.filtered, state).ravel(), abs=0.01)
    assert dynamic == pytest.approx(scene.filtered.dynamic.ravel())
    assert velocity == pytest.approx(scene.filtered.velocity.reshape(-1, 2))
    assert (points["x"][0], points["y"][0], points["object_id"][0]) == (388093.75, 3948990.75, 7)


def test_the_risk_is_a_diagnostic_that_is_stale_when_there_is_none(tmp_path):
    scenes = [tracked(), tracked(None), dataclasses.replace(tracked(), risk=None)]
    warning, quiet, stale = (message.status[0] for message in round_trip(tmp_path, scenes)["/gridfuse/risk"])
    values = {pair.key: float(pair.value) for pair in warning.values}
    assert (values["time_to_collision"], values["probability_3.00"], values["seen_for"]) == (1.25, 0.88, 0.5)
    assert (warning.level, quiet.level, stale.level, stale.values) == (1, 0, 3, [])


def test_each_line_has_the_risk(tmp_path):
    write(ObjectsSink(tmp_path), [tracked()])
    risk = json.loads((tmp_path / "objects.jsonl").read_text())["risk"]
    assert risk.pop("probability") == pytest.approx(tracked().risk.probability)
    assert risk == {"time_to_collision": 1.25, "alert": "warning", "seen_for": 0.5}


def test_alerts_are_counted_and_their_episodes_are_bounded(monkeypatch):
    monkeypatch.setattr(alert_log, "MAX_EPISODES", 1)
    log = alert_log.AlertLog()
    for number, scene in enumerate(
        [tracked(None), tracked(1.5), make_scene(), tracked(0.5), tracked(None), tracked(2)]
    ):
        log.add(number, scene)
    episode = {
        "first_frame": 1,
        "last_frame": 3,
        "t": 1.7e9 + 0.25,
        "alert": "critical",
        "least_time_to_collision": 0.5,
    }
    assert dataclasses.asdict(log) == {
        "warning_frames": 2,
        "critical_frames": 1,
        "episode_count": 2,
        "episodes": [episode],
    }


def test_schemas_and_bytes_are_those_of_ros(tmp_path):
    write(McapSink(tmp_path), [tracked()])
    ros = get_typestore(Stores.ROS2_JAZZY)
    with (tmp_path / "run.mcap").open("rb") as file:
        reader = make_reader(file)
        assert {chunk.compression for chunk in reader.get_summary().chunk_indexes} == {"zstd"}
        messages = list(reader.iter_messages())
    assert len(messages) == 7
    for schema, _, message in messages:
        for name, (_, fields) in get_types_from_msg(schema.data.decode(), schema.name).items():
            assert fields == ros.fielddefs[name][1]
        assert ros.serialize_cdr(ros.deserialize_cdr(message.data, schema.name), schema.name) == message.data


@pytest.mark.parametrize("start", [-3.0, 1e12])
def test_times_that_ros_cannot_hold_start_from_zero(tmp_path, start):
    grids = round_trip(tmp_path, [make_scene(start), make_scene(start + 2)])["/gridfuse/grid"]
    assert [grid.header.stamp.sec for grid in grids] == [0, 2]


def test_objects_keep_every_field(tmp_path):
    write(ObjectsSink(tmp_path), [make_scene(1.0), dataclasses.replace(make_scene(2.0), objects=())])
    first, second = map(json.loads, (tmp_path / "objects.jsonl").read_text().splitlines())
    unclassified = {"class": None, "probabilities": None}
    expected = json.loads(json.dumps([dataclasses.asdict(thing) | unclassified for thing in OBJECTS]))
    assert [record | {"remote": None, "predictions": []} for record in first["objects"]] == expected
    assert "remote" not in first["objects"][0]
    assert second == {"frame": 1, "t": 2.0, "objects": [], "risk": None}


def street(time=0.0, resolution=0.2):
    """A wall to the north, free space to the south, and a cell to the east that moves north."""
    side = round(80 / resolution)
    middle, five_metres = side // 2, round(5 / resolution)
    index = np.zeros((side, side), np.int8)
    index[: middle - five_metres], index[middle + five_metres] = -10, 40
    moving = np.array([(middle * side + middle + 2 * five_metres, 1, 0, 300, 255, 9)], DYNAMIC_CELL_DTYPE)
    index.flat[moving["cell"]] = 40
    nothing = np.zeros(index.shape, np.uint8)
    return Scene(time, np.eye(4), Grid(index, (-40, -40), resolution, 0.04), (), FilteredGrid(nothing, nothing, moving))


@pytest.mark.parametrize("resolution", [0.025, 0.1, 0.4])
def test_the_picture_has_north_up_and_colours_motion_by_direction(resolution):
    view = np.asarray(scene_picture.draw_scene(street(resolution=resolution)).convert("RGB"))
    view = view[: scene_picture.VIEW_HEIGHT]

    def place(colour):
        return np.argwhere((view == colour).all(axis=2)).mean(axis=0)

    wall, vehicle, moving = place(colours.STATIC), place(colours.VEHICLE), place(colours.direction_colour(math.pi / 2))
    assert wall[0] < vehicle[0] < place(colours.FREE)[0]
    assert moving[1] - vehicle[1] == pytest.approx(2 * (vehicle[0] - wall[0]), rel=0.1)
    assert colorsys.rgb_to_hsv(*view[tuple(moving.round().astype(int))] / 255)[0] == pytest.approx(0.25, abs=0.01)


def test_the_picture_shows_the_path_up_to_the_collision_in_the_colour_of_the_alert():
    def reach(scene, colour):
        """How far the colour goes east and north of the middle, in pixels."""
        picture = scene_picture.draw_scene(scene, footprint=(-1, 3, -1, 1), motion=(5, 0, 0.5)).convert("RGB")
        rows, columns = np.nonzero((np.asarray(picture)[8:470, 8:-8] == colour).all(axis=2))
        return columns.max() + 8 - scene_picture.WIDTH / 2, scene_picture.VIEW_HEIGHT / 2 - 8 - rows.min()

    for seconds, colour in ((None, colours.PATH), (1.5, colours.WARNING), (0.5, colours.CRITICAL)):
        turns = np.exp(0.5j * np.linspace(0, seconds or 3))
        corners = 10j + np.outer(turns, [3 + 1j - 10j, 3 - 1j - 10j])
        expected = 15 * corners.real.max(), 15 * corners.imag.max()  # three pixels a cell
        assert reach(tracked(seconds, street()), colour) == pytest.approx(expected, abs=4)


def test_the_animation_plays_in_real_time_and_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(animation, "MAX_PICTURES", 6)
    write(animation.AnimationSink(tmp_path / "a.gif", "simulated"), [street(step / 20) for step in range(40)])
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (6, 100)
