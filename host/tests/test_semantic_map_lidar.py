"""Maps with a LIDAR, against the simulator's truth; on workers; and of a real drive."""

import os
from pathlib import Path

import numpy as np
import psutil
import pytest
import rasterio
import rasterio.warp

from gridfuse.evaluation.semantic_drives import LongDrive, Recognised, survey_rig
from gridfuse.evaluation.semantic_map import compared
from gridfuse.semantics.classes import UNLABELLED
from gridfuse.semantics.mapping.drives import RecordedDrive, SourceDrive
from gridfuse.semantics.mapping.job import make_map
from gridfuse.semantics.mapping.labellers import AlreadyLabelled
from gridfuse.sim import Body, Drive, Ground, Label, Simulation, Still, Strips, World, line, models
from gridfuse.sim.paint import ASPHALT, PAVING
from gridfuse.sources.motion import Poses
from gridfuse.tasks import running_in
from gridfuse_codegen.errors import GridfuseError
from tools.long_map import ground_accuracy, map_with_a_killed_worker, tile_digests

RIG = survey_rig(0.2, 256, 128, (0,))
PAINT = Strips((PAVING, ASPHALT, PAVING), (-5, 5))
PARKED = Body(models.car(), Still(20, -3.5))
KITTI = Path(os.environ.get("GRIDFUSE_DATA", "none"), "lidar/kitti-raw-0005")


def mapped(folder, bodies, ground=None, lidar=True, seed=0, seconds=3):
    simulation = Simulation(RIG, Drive(World(bodies, ground, PAINT), line(0, 0, 0, 8), seconds), seed=seed)
    drive = SourceDrive(Recognised(RIG, list(simulation.moments()), 0.8, seed), lidar)
    return make_map([drive], folder, labeller=AlreadyLabelled()).map, simulation


def test_obstacles_are_named_what_they_hide_is_not_and_movers_are_left_out(tmp_path):
    bodies = [PARKED, Body(models.wall(60, 2.5), Still(20, 8)), Body(models.car(), line(32, 3, np.pi, 7))]
    stored, simulation = mapped(tmp_path, bodies)
    counts = compared(stored, simulation)
    assert counts["ground_right"] >= 0.92 * counts["ground_mapped"] > 5000
    assert counts["ground_right"] > counts["ground_right_by_votes"]
    for bounds, label in [((17.6, -4.6, 22.4, -2.4), Label.CAR), ((12, 7.5, 30, 8.5), Label.FENCE)]:
        window = stored.window(bounds)
        assert window.obstacles.sum() > 40 and (window.labels[window.obstacles] == label).mean() > 0.85
    behind, lane = stored.window((0, 9, 40, 20)), stored.window((10, 2, 30, 4))
    assert (behind.labels == UNLABELLED).all() and not behind.free.any()
    assert lane.obstacles.sum() < 5 and (lane.labels == Label.ROAD).mean() > 0.97


def test_heights_keep_a_road_that_climbs_at_its_width(tmp_path):
    hill, right = Ground(profile=[(10, 0), (50, 3.2)]), []
    for lidar in (True, False):
        stored, _ = mapped(tmp_path / str(lidar), [], hill, lidar, seconds=1)
        right.append((stored.window((16, 5.4, 22, 7)).labels == Label.PAVEMENT).mean())
    assert right[0] > 0.9 > 0.5 > right[1]


def test_a_later_drive_removes_a_car_that_has_gone_and_adds_one_that_came(tmp_path):
    mapped(tmp_path, [PARKED])
    stored, _ = mapped(tmp_path, [Body(models.car(), Still(20, 3.5))], seed=1)
    gone, came = stored.window((17.6, -4.6, 22.4, -2.4)), stored.window((17.6, 2.4, 22.4, 4.6))
    assert gone.free.all() and (gone.labels == Label.ROAD).mean() > 0.97
    assert (came.obstacles & (came.labels == Label.CAR)).sum() > 40


def test_two_workers_give_the_tiles_of_one_though_one_is_killed(tmp_path):
    drives = [LongDrive(0, 1), LongDrive(1, 2)]
    stored = make_map(drives, tmp_path / "one", labeller=AlreadyLabelled(), workers=1).map
    assert ground_accuracy(stored, 3) > 0.85
    assert map_with_a_killed_worker(drives, tmp_path / "two")
    assert tile_digests(tmp_path / "two") == tile_digests(tmp_path / "one") != {}


def test_local_workers_listen_on_loopback_only(tmp_path):
    def listening():
        processes = [psutil.Process(), *psutil.Process().children()]
        return {c.laddr for process in processes for c in process.net_connections() if c.status == "LISTEN"}

    before = listening()
    with running_in(tmp_path, workers=2) as runner:
        assert os.getpid() not in runner.run("ids", [os.getpid])
        assert {address.ip for address in listening() - before} == {"127.0.0.1"}


@pytest.mark.skipif(not KITTI.exists(), reason="needs GRIDFUSE_DATA")
@pytest.mark.parametrize("scans", [True, False])
def test_a_kitti_drive_has_road_under_its_gps_track(tmp_path, scans):
    original = next(KITTI.glob("*/*_sync"))
    (drive := tmp_path / "drive").mkdir()
    for part in [*original.parent.glob("calib*"), *original.iterdir()]:
        if scans or "velodyne" not in part.name:
            (drive / part.name).symlink_to(part)
    stored = make_map([RecordedDrive(drive, limit=6)], tmp_path / "map").map
    assert stored.window().obstacles.any() == scans
    latitude, longitude = map(float, (original / "oxts/data/0000000030.txt").read_text().split()[:2])
    with rasterio.open(tmp_path / "map/labels.vrt") as labels:
        (x,), (y,) = rasterio.warp.transform("EPSG:4326", labels.crs, [longitude], [latitude])
        assert next(labels.sample([(x, y)]))[0] == Label.ROAD
    if not scans:
        with pytest.raises(GridfuseError, match="nothing says where"):
            make_map([RecordedDrive(original, poses=Poses("lidar"))], tmp_path / "map")
