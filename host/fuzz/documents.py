"""Small valid rigs, calibrations, maps, models and lessons."""

import json
import shutil
import tarfile
import zipfile
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np

import gridfuse_boards
from edge.tests.steering_networks import random_network
from gridfuse import Rig
from gridfuse.evaluation.kitti_labels import read_object_labels, read_tracklets
from gridfuse.lanes import open_lane_map
from gridfuse.lanes.prediction.recordings import read_recordings
from gridfuse.localisation.map_files import open_map
from gridfuse.onnx_runtime import open_session
from gridfuse.semantics.boosted import BoostedTrees
from gridfuse.semantics.classes import CAMVID, ClassSet
from gridfuse.semantics.labelled import labelled_pictures
from gridfuse.semantics.mapping.stored import MapWindow, SemanticMap, write_map
from gridfuse.semantics.mapping.votes import Votes
from gridfuse.steering.annotated_map import open_annotated_map
from gridfuse.steering.recordings import open_drive
from gridfuse_codegen.board import load_board
from gridfuse_codegen.plan import make_plan
from gridfuse_codegen.steering_network import load_network
from host.fuzz.recordings import PIXELS, bag_writer, picture_bytes, written
from host.tests.roads import commonroad
from host.tests.street_maps import tag_text, town, write_osm

RIG = """[grid]
resolution = 0.1
size = [128, 128]
height_band = [0.25, 2.0]
[[sensor]]
name = "roof"
position = [0.0, 0.0, 1.7]
layers = 4
beams = 360
range = [0.5, 30.0]
elevation_deg = [-2.0, 2.0]
mask = [[-1.0, 1.0, -0.5, 0.5]]
[tracker]
particles = 4096
[v2x]
listen = "127.0.0.1:47102"
position = [45.2, 5.8]
heading_deg = 90.0
[[camera]]
name = "front"
position = [1.5, 0.0, 1.4]
source = "front.mp4"
"""
MATRIX = "500, 0, 320, 0, 500, 240, 0, 0, 1"
CALIBRATIONS = {
    "camera.yaml": f"image_width: 640\nimage_height: 480\ncamera_matrix: &a\n  rows: 3\n  data: [{MATRIX}]\n"
    "distortion_model: plumb_bob\nd: [-0.3, 0.1, 0, 0, 0]\nroi: {x_offset: 0, y_offset: 0, width: 640, height: 480}\n",
    "camera.json": f'{{\n// OpenCV\n"image_size": [640, 480], "K": {{"data": [{MATRIX}]}}, "dist": [[-0.3, 0.1]]}}',
    "camera.xml": f"<s><width>640</width><height>480</height><K><data>{MATRIX}</data></K><D>-0.3 0.1</D></s>",
}
MAP_YAML = "image: map.pgm\nresolution: 0.05\norigin: [-1.0, 2.0, 0.1]\nnegate: 0\nfree_thresh: 0.2\nmode: trinary\n"
OVERRIDES = """driving_side = "right"
[[way]]
id = 1
lanes_forward = 2
lane_width = 3.0
shift = 0.5
[[turn]]
from = 1
to = 5
lanes = [[1, 1]]
"""
NOTES = """[[note]]
at = [10.0, 2.0]
radius = 20.0
speed = 8.0
[[note]]
lane = "1"
stop = true
turn_deg = 90.0
"""
TRACKS = "track_id,category,t,x,y,length\n" + "".join(f"7,BUS,{step / 10},{step},0.5,12\n" for step in range(5))
STEERING = "file,t,steering\n" + "".join(f"0.jpg,{step / 20},-0.{step}\n" for step in range(4))
SCENARIO = commonroad([np.arange(4) + 0j])


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return path


def one_file(name, content, read):
    return lambda folder: partial(read, written(folder / name, content))


def load_rig(path):
    make_plan(Rig.load(path), load_board("host"))


def calibrated(path):
    table = {"name": "front", "position": [0, 0, 1], "calibration": str(path)}
    sensor = {"name": "lidar", "position": [0, 0, 0], "layers": 1, "beams": 9, "range": [0, 9]}
    Rig.from_dict({"grid": {"resolution": 1, "size": [16, 16]}, "sensor": [sensor], "camera": [table]})


def board(folder):
    text = (Path(gridfuse_boards.__file__).parent / "stm32f405/board.toml").read_text()
    return partial(load_board, str(written(folder / "board.toml", text)))


def map_server(folder):
    written(folder / "map.pgm", b"P5 24 16 255\n" + PIXELS[..., 0].tobytes())
    return partial(open_map, written(folder / "map.yaml", MAP_YAML))


def semantic_map(folder):
    labels, classes = PIXELS[..., 0] % 2, ClassSet.named(["road", "tree"])
    write_map(folder, MapWindow(labels, labels == 1, labels == 0, (0, 0), 0.5, classes))
    return lambda: (open_map(folder), SemanticMap(folder).probabilities())


def votes(folder):
    (tile := Votes.none(2)).occupancy[3] = 9
    tile.save(folder / "0_0.votes")
    return partial(Votes.load, folder / "0_0.votes", 2)


def lanes_near(path, overrides=None):
    open_lane_map(path, overrides).near(0, 0, 50)


def osm(folder):
    roles = ("way", 1, "from"), ("node", 2, "via"), ("way", 5, "to")
    members = "".join('<member type="{}" ref="{}" role="{}"/>'.format(*role) for role in roles)
    rule = f'<relation id="1">{members}{tag_text({"type": "restriction", "restriction": "no_left_turn"})}</relation>'
    ways, tags = town(2), {"lanes": 3, "lanes:forward": 2, "turn:lanes:forward": "left|through", "width": 9}
    ways[2] = ways[2][0], ways[2][1] | tags | {"maxspeed": "30 mph"}
    return partial(lanes_near, write_osm(folder / "town.osm", ways, rule), written(folder / "fix.toml", OVERRIDES))


def lanelet2(folder):
    paint = {"type": "line_thin", "subtype": "dashed"}
    ways = {1: ([(0, 3), (20, 3), (40, 3)], paint), 2: ([(0, 0), (40, 0)], paint)}
    sides = '<member type="way" ref="1" role="left"/><member type="way" ref="2" role="right"/>'
    lanelet = (
        f'<relation id="3">{sides}{tag_text({"type": "lanelet", "speed_limit": "30", "one_way": "no"})}</relation>'
    )
    return partial(lanes_near, write_osm(folder / "lanelets.osm", ways, lanelet))


def _argoverse():
    segment = {"id": 1, "successors": [1], "predecessors": [], "lane_type": "VEHICLE", "is_intersection": False}
    for side, y in (("left", 3), ("right", 0)):
        segment[f"{side}_lane_boundary"] = [{"x": x, "y": y} for x in (0, 40)]
        segment |= {f"{side}_lane_mark_type": "SOLID_WHITE", f"{side}_neighbor_id": None}
    return json.dumps({"lane_segments": {"1": segment}})


ARGOVERSE = _argoverse()
TUB = {
    "manifest.json": '[]\n[]\n{}\n{}\n{"paths": ["0.catalog"], "deleted_indexes": [1]}\n',
    "0.catalog": '{"cam/image_array": "0.jpg", "user/angle": 0.2, "user/mode": "user", "_timestamp_ms": 50}\n' * 3,
    "images/0.jpg": picture_bytes("JPEG"),
}


def several(files, read, packed=False):
    def write(folder):
        if packed:
            return partial(read, zipped(folder / "files.zip", files))
        for name, content in files.items():
            written(folder / name, content)
        return partial(read, folder)

    return write


def tarred(folder):
    with tarfile.open(folder / "logs.tar", "w") as archive:
        for name, text in _LOG.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, BytesIO(text.encode()))
    written(folder / "logs.tar", (folder / "logs.tar").read_bytes()[:3072])  # without the zeros that fill it up
    return partial(traffic, folder / "logs.tar")


def traffic(path):
    return [list(recording.moments()) for recording in read_recordings(path)]


def drive(path):
    return [sample.image.pixels() for sample in open_drive(path)]


def labelled(path):
    return [picture.read(ClassSet.named(map(str, range(255)))) for picture in labelled_pictures(path)]


def notes(folder):
    files = written(folder / "notes.toml", NOTES), written(folder / "map.json", ARGOVERSE)
    return lambda: open_annotated_map(*files).advice(5, 1.5, 0)


def boosted(folder):
    forks, classes = np.zeros((2, 3), np.float32), ClassSet.named(["road", "tree"])
    BoostedTrees(classes, forks.astype(np.int32), forks, np.zeros((2, 4, 2), np.float32)).save(folder / "trees.npz")
    return partial(BoostedTrees.load, folder / "trees.npz")


def onnx_model(folder):
    import gridfuse.lanes.prediction as prediction

    return partial(open_session, Path(shutil.copy(Path(prediction.__file__).with_name("default.onnx"), folder)))


_POSE = "<item><tx>1</tx><ty>2</ty><tz>0</tz><rz>0.1</rz></item>"
_TRACKLETS = (
    "<!DOCTYPE boost_serialization>\n<b><tracklets><item><objectType>Car</objectType><h>1</h><w>2</w><l>4</l>"
    f"<first_frame>0</first_frame><poses>{_POSE * 2}</poses></item></tracklets></b>"
)
_LABEL = {"0.txt": "Car 0 0 0 0 0 9 9 1.5 1.8 4 2 1 20 0.1\n"}
_LOG = {"log/map.json": ARGOVERSE, "log/tracks.csv": TRACKS}
_PICTURES = {"images/0.jpg": picture_bytes("JPEG"), "labels/0.png": picture_bytes("PNG", PIXELS[..., 0])}

SAMPLES = {
    "rig": one_file("rig.toml", f"{RIG}size = [640, 480]\nfocal = [500.0, 500.0]\n", load_rig),
    "board": board,
    **{name: one_file(name, text, calibrated) for name, text in CALIBRATIONS.items()},
    "map-server": map_server,
    "semantic-map": semantic_map,
    "votes": votes,
    "osm": osm,
    "lanelet2": lanelet2,
    "argoverse": one_file("map.json", ARGOVERSE, lanes_near),
    "scenario": one_file("scenario.xml", SCENARIO, traffic),
    "tracks": several(_LOG, traffic),
    "tracks.zip": several(_LOG, traffic, packed=True),
    "tracks.tar": tarred,
    "tracklets": one_file("tracklet_labels.xml", _TRACKLETS, read_tracklets),
    "object-labels": several(_LABEL, partial(read_object_labels, camera_to_velodyne=np.eye(4))),
    "classes": one_file("classes.csv", CAMVID.to_csv(), ClassSet.load),
    "labelled": several(_PICTURES, labelled),
    "labelled.zip": several(_PICTURES, labelled, packed=True),
    "boosted": boosted,
    "onnx": onnx_model,
    "tub": several(TUB, drive),
    "tub.zip": several(TUB, drive, packed=True),
    "steering.csv": several({"log.csv": STEERING, "0.jpg": picture_bytes("JPEG")}, drive),
    "steering-bag": lambda folder: partial(drive, bag_writer("bag").write(folder)),
    "network": one_file("road.steer", random_network(hidden=1).to_bytes(), load_network),
    "notes": notes,
}
