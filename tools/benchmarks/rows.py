"""What is timed. Each row names a function of this package, which is given each size in turn."""

from typing import NamedTuple


class Row(NamedTuple):
    name: str
    job: str
    function: str
    sizes: tuple[int, ...]
    """Small, usual and ten times that; or the usual alone, where another row shows the growth."""
    unit: str
    baseline: str = ""
    arguments: tuple = ()

    @property
    def inputs(self):
        return f"{', '.join(map(str, self.sizes))} {self.unit}"


DRIVE, SCANS, CELLS = (1, 154, 1540), (3, 30, 300), (160, 512, 1632)
SIDE, WIDTH = "cells a side", "pixels wide"
READERS = (
    ("kitti", "a KITTI drive", ""),
    *((f"pcd-{how}", f"PCD, {how}", "pypcd4") for how in ("ascii", "binary", "compressed")),
    *((f"ply-{how}", f"PLY, {how}", "meshio") for how in ("ascii", "binary")),
    *((suffix, f".{suffix} files", "numpy") for suffix in ("bin", "npy")),
    *((kind, f"PointCloud2 in .{kind}", "rosbags") for kind in ("bag", "db3", "mcap")),
    ("laserscan", "LaserScan in .bag", "rosbags"),
    ("images", "PointCloud2 and raw pictures in .mcap with zstd", "rosbags"),
    ("velodyne", "an HDL-32E capture", "velodyne_decoder"),
    ("ouster", "an OS-2-128 capture", "ouster_sdk"),
    ("carmen", "a CARMEN log in bzip2", ""),
    ("run", "run.mcap", ""),
)
ON_BOARDS = (
    ("serial", "`serial:` to an STM32F405 in QEMU", "stm32f405", "qemu", "serial"),
    ("can", "`can:` to an STM32F405 in Renode", "stm32f405", "renode", "can"),
    ("emu", "`emu:jetson-orin`", "jetson-orin", "qemu-user", "emu"),
)

# fmt: off
ROWS = (
    *(Row(f"fuse-{layers}", "`Fuser.fuse`", "core.fuse", (layers,), "layers", "MRPT") for layers in (8, 16, 64)),
    Row("fuse-points", "`Fuser.fuse`", "core.fuse_points", (2, 16, 160), "layers"),
    Row("fuse-cells", "`Fuser.fuse`", "core.fuse_cells", CELLS, SIDE),
    Row("fuse-threads", "`Fuser.fuse`, 64 layers, two threads", "core.fuse_threads", (1024,), SIDE, "one thread"),
    Row("track", "`Tracker.step`, with objects and risk", "core.track", CELLS, SIDE, "MRPT", (0.1,)),
    Row("track-coarse", "`Tracker.step`, cells of 0.2 m", "core.track", (512,), SIDE, "MRPT", (0.2,)),
    Row("risk", "`Tracker.predict`, 1 s ahead", "core.risk", CELLS, SIDE),
    Row("start-help", "`gridfuse --help`", "commands.start", (0,), "frames", "`import numpy`"),
    Row("start-run", "`gridfuse run`", "commands.start", (1,), "frame", "`import numpy`"),
    Row("run", "`gridfuse run`", "commands.run", DRIVE, "frames", "real time"),
    Row("run-plain", "`gridfuse run --no-classes`", "commands.run", DRIVE, "frames", "real time", ("--no-classes",)),
    Row("run-api", "`gridfuse.run`, with LIDAR odometry", "core.run", (3, 77, 770), "frames", "real time"),
    Row("batch", "`gridfuse batch`, 10 frames each", "commands.batch", (1, 4, 40), "drives", "`run` on each"),
    *(Row(f"read-{name}", f"reading {what}", "formats.read", SCANS, "scans", peer, (name, peer))
      for name, what, peer in READERS),
    *(Row(f"link-{link}", f"KITTI through `{link}`", "links.on_host", (15, 154, 1540), "frames", "real time", (link,))
      for link in ("local", "process")),
    *(Row(f"link-{name}", f"a room through {what}", "links.on_board", (1, 5, 50), "frames", "", target)
      for name, what, *target in ON_BOARDS),
    Row("generate", "`gridfuse generate` of a new rig, for Linux", "commands.new_rig", CELLS, SIDE, "",
        ("generate", "linux-x86_64")),
    Row("build", "`gridfuse build` of a new rig, for an STM32H743", "commands.new_rig", (32, 96, 304), SIDE, "",
        ("build", "stm32h743")),
    Row("render", "`gridfuse render` to MP4", "commands.render", (2, 15, 150), "frames"),
    Row("view", "a finished run's frames, over HTTP", "commands.view", (2, 15, 150), "frames", "real time"),
    Row("classify", "crops, patches and both branches", "classifier.classify", (2, 20, 200), "objects", "ResNet-18"),
    Row("classify-inputs", "the crops and patches alone", "classifier.classify", (2, 20, 200), "objects", "", (True,)),
    Row("classify-cli", "`gridfuse classify`", "commands.classify", (1, 20, 200), "pictures"),
    *(Row(f"v2x-cpm-{way}", f"`{way}_cpm`", "v2x.cpm", (1, 25, 250), "objects", "asn1tools", (way,))
      for way in ("encode", "decode")),
    *(Row(f"v2x-{kind.lower()}", f"a {kind}, encoded and decoded", "v2x.message", (1,), "message", "asn1tools", (kind,))
      for kind in ("CAM", "DENM")),
    Row("segment", "`Segmenter.labels`", "segmenter.segment", (160, 480, 1520), WIDTH, "ResNet-18 and PyMaxflow"),
    Row("segment-cli", "`gridfuse segment`", "commands.segment", (1, 3, 30), "pictures"),
    Row("map-votes", "votes on flat ground", "semantic_map.votes", (4, 40, 400), "views", "OpenCV"),
    Row("map-crf", "the map's CRF", "semantic_map.crf", (1, 2, 20), "tiles", "PyMaxflow"),
    Row("map-cli", "`gridfuse map`", "commands.map_drive", (2, 10, 100), "frames", "real time"),
    *(Row(f"localise-{model}", f"a filter step, {model}", "localisation.step", (100, 500, 5000), "particles", "numpy",
          (model,))
      for model in ("geometric", "dirichlet")),
    Row("localise-cli", "`gridfuse localise`", "commands.localise", (5, 77, 770), "frames", "real time"),
    Row("lanes-open", "`open_lane_map`, OpenStreetMap", "lane_map.open_town", (6, 20, 64), "blocks a side"),
    Row("lanes-near", "`LaneMap.near`, anywhere in it", "lane_map.near_in_town", (6, 20, 64), "blocks a side"),
    Row("lanes-lanelet2", "`open_lane_map`, Lanelet2's example", "lane_map.open_lanelets", (1, 2, 20), "copies",
        "lanelet2"),
    Row("lanes-lanelet2-near", "`LaneMap.near` in it", "lane_map.near_lanelets", (1,), "copy", "lanelet2"),
    Row("lanes-cli", "`gridfuse lanes show`", "lane_map.show", (3, 10, 32), "blocks a side"),
    Row("markings", "`find_ridges`", "ridges.find", (320, 1280, 4048), WIDTH, "OpenCV"),
    Row("markings-cli", "`gridfuse localise` by markings", "commands.localise_by_markings", (3, 15, 150), "frames",
        "real time"),
    Row("predict", "predictions, with their risk", "prediction.predict", (10, 100, 1000), "vehicles", "a tracker step"),
    Row("steer-learn", "`Learner.learn`", "steering.learn", (40, 400, 4000), "frames", "PyTorch"),
    Row("steer-follow", "`Follower.steer`", "steering.follow", (40, 400, 4000), "frames", "PyTorch"),
    Row("steer-train-cli", "`gridfuse steer train`", "steering.train", (40, 400, 4000), "frames", "PyTorch"),
    Row("steer-run-cli", "`gridfuse steer run`", "steering.run", (40, 400, 4000), "frames", "PyTorch"),
    Row("ralph", "RALPH's sampling, unbending and matching", "ralph.match", (320, 960, 3040), WIDTH, "OpenCV"),
    Row("ralph-cli", "`gridfuse steer run --ralph`", "ralph.run", (5, 22, 220), "frames", "real time"),
)
# fmt: on
