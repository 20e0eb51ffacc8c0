"""Maps from pictures alone: drawn here by plain pinhole geometry, and read back with GDAL."""

import json
import math
import shutil

import filelock
import numpy as np
import PIL.Image
import pytest
import rasterio
import rasterio.warp
from typer.testing import CliRunner

from gridfuse.cli import app
from gridfuse.semantics.classes import CAMVID, UNLABELLED, ClassSet
from gridfuse.semantics.mapping import MapWindow, SemanticMap, job, survey, write_map
from gridfuse.semantics.mapping.labellers import AlreadyLabelled
from gridfuse.semantics.mapping.labelling import smoothed
from gridfuse.semantics.mapping.votes import GROUND, MOST, Votes
from gridfuse_codegen.errors import GridfuseError
from tools.long_map import tile_digests

ROAD, PAVEMENT, BUILDING = map(CAMVID.index, ("road", "pavement", "building"))
CAMERA = '[[camera]]\nname = "{}"\nposition = [0, 0, 1.5]\nrpy_deg = [0, 0, {}]\nsize = [160, 80]\nfocal = [80, 80]\n'


def true_class(x, y):
    """Pavement left of y = 3, and across the road from x = 12 to 15."""
    return np.where((y > 3) | ((x > 12) & (x < 15)), PAVEMENT, ROAD)


def draw(folder, places, facing=1):
    """From each x on the x axis. A wall stands along y = −5."""
    folder.mkdir(parents=True)
    right, down = np.meshgrid((np.arange(160) - 79.5) / 80, (np.arange(80) - 39.5) / 80)
    for number, x in enumerate(places):
        ahead, left = facing * 1.5 / down, -facing * right * 1.5 / down
        ids = np.where(down > 0, np.where(left < -5, BUILDING, true_class(x + ahead, left)), 0).astype(np.uint8)
        picture = PIL.Image.fromarray(ids)
        picture.putpalette(CAMVID.palette.tobytes())
        picture.save(folder / f"view{number:03}.png")


def drive(folder, start=0, frames=24):
    draw(folder, range(start, start + frames))
    (folder / "poses.txt").write_text("".join(f"1 0 0 {start + x} 0 1 0 0 0 0 1 0\n" for x in range(frames)))
    return folder


@pytest.fixture
def gridfuse_map(tmp_path):
    (tmp_path / "rig.toml").write_text(CAMERA.format("front", 0) + "centre = [79.5, 39.5]\n")

    def call(*words, out="map"):
        options = ["--rig", tmp_path / "rig.toml", "--labelled", "--workers", 1, "--out", tmp_path / out]
        return CliRunner().invoke(app, list(map(str, ["map", *options, *words])), catch_exceptions=False).output

    return call


def accuracy(window):
    rows, columns = np.indices(window.labels.shape) + 0.5
    x, y = window.origin[0] + columns * window.resolution, window.origin[1] + rows * window.resolution
    return (window.labels == true_class(x, y)).mean()


def test_flat_ground_is_labelled_where_it_was_seen(tmp_path, gridfuse_map):
    said = gridfuse_map(drive(tmp_path / "drive"))
    stored = SemanticMap(tmp_path / "map")
    assert accuracy(stored.window((8, -4.5, 28, 6))) > 0.985
    assert (stored.window((-9, -9, 2.5, 9)).labels == UNLABELLED).all()  # behind and under the camera
    assert (stored.window((0, -20, 50, -6.5)).labels == UNLABELLED).all()  # behind the wall
    assert (stored.window((14, -5.2, 24, -5.1)).labels == BUILDING).mean() > 0.8
    assert not stored.window().free.any() and not stored.window().obstacles.any()
    total = stored.manifest.total
    assert total.held_out_agreeing > 0.97 * total.held_out_pixels > 0 and "held-out" in said
    assert ClassSet.load(tmp_path / "map/legend.csv") == CAMVID
    colours = {colour for _, colour in PIL.Image.open(tmp_path / "map/map.png").getcolors(1 << 16)}
    assert {CAMVID.colours[ROAD], CAMVID.colours[PAVEMENT]} <= colours


def test_each_camera_has_a_folder_of_its_name(tmp_path, gridfuse_map):
    cameras = [CAMERA.format(*each) + "centre = [79.5, 39.5]\n" for each in (("front", 0), ("rear", 180))]
    (tmp_path / "rig.toml").write_text("".join(cameras))
    drive(tmp_path / "drive/front", 22, 8)
    with pytest.raises(GridfuseError, match="no pictures for camera 'rear'"):
        gridfuse_map(tmp_path / "drive", "--poses", tmp_path / "drive/front/poses.txt")
    draw(tmp_path / "drive/rear", range(22, 30), facing=-1)
    gridfuse_map(tmp_path / "drive", "--poses", tmp_path / "drive/front/poses.txt")
    assert accuracy(SemanticMap(tmp_path / "map").window((10, -3, 40, 3))) > 0.95


def test_gdal_finds_a_gps_drive_at_its_place_on_the_earth(tmp_path, gridfuse_map):
    draw(tmp_path / "drive", range(24))
    per_degree = 111_319.49 * math.cos(math.radians(60)) / math.sqrt(1 - 0.00669438 * 0.75)
    fixes = (f"$GPRMC,1200{x:02}.00,A,6000.0000,N,010{60 * x / per_degree:011.8f},E,2,90,010120,,\n" for x in range(24))
    (tmp_path / "gps.nmea").write_text("".join(fixes))
    (tmp_path / "drive/timestamps.txt").write_text("".join(f"{x}\n" for x in range(24)))
    gridfuse_map(tmp_path / "drive", "--poses", tmp_path / "gps.nmea", "--poses-offset", "start")

    places = [(11.6, 0), (12.4, 0), (14.6, 0), (15.4, 0), (20, 2.7), (20, 3.3)]
    degrees = [10 + x / per_degree for x, _ in places], [60 + y / 111_412 for _, y in places]
    expected = [int(true_class(*place)) for place in places]
    with (
        rasterio.open(tmp_path / "map/labels.vrt") as labels,
        rasterio.open(tmp_path / "map/probabilities.vrt") as odds,
    ):
        points = list(zip(*rasterio.warp.transform("EPSG:4326", labels.crs, *degrees), strict=True))
        assert [value[0] for value in labels.sample(points)] == expected
        assert [value.argmax() for value in odds.sample(points)] == expected
        assert odds.descriptions == CAMVID.names
        assert all(abs(int(value.sum()) - 255) <= 2 for value in odds.sample(points))
    with rasterio.open(next(tmp_path.glob("map/tiles/*/0_0.labels.tif"))) as tile:
        assert tile.crs.to_epsg() == 3857 and tile.nodata == UNLABELLED
        assert tile.colormap(1)[ROAD] == (*CAMVID.colours[ROAD], 255)
        assert [value[0] for value in tile.sample(points[-2:])] == expected[-2:]


def test_a_later_drive_gives_the_map_of_both_and_none_counts_twice(tmp_path, gridfuse_map):
    first, second = drive(tmp_path / "first", 0, 12), drive(tmp_path / "second", 9, 12)
    gridfuse_map(first, second, out="both")
    gridfuse_map(first)
    assert tile_digests(tmp_path / "map") != tile_digests(tmp_path / "both")
    gridfuse_map(second)
    assert "not counted again" in gridfuse_map(shutil.copytree(first, tmp_path / "copy"))
    assert tile_digests(tmp_path / "map") == tile_digests(tmp_path / "both")
    assert len(list(tmp_path.glob("map/tiles/*/*"))) == 4 * len(SemanticMap(tmp_path / "map").manifest.tiles)


def test_the_rest_of_a_drive_that_was_cut_short_can_be_added(tmp_path, gridfuse_map):
    gridfuse_map(drive(tmp_path / "drive", 0, 12), "--hold-out", 0, out="whole")
    gridfuse_map(tmp_path / "drive", "--hold-out", 0, "--frames", 5)
    assert "7 frames" in gridfuse_map(tmp_path / "drive", "--hold-out", 0)
    assert tile_digests(tmp_path / "map") == tile_digests(tmp_path / "whole")


@pytest.mark.parametrize("step, calls", [((AlreadyLabelled, "labels"), 7), ((job, "label_tile"), 2)])
def test_an_interrupted_update_leaves_the_old_map_and_resumes(tmp_path, gridfuse_map, monkeypatch, step, calls):
    monkeypatch.setattr(survey, "LEG_FRAMES", 5)
    first, second = drive(tmp_path / "first", 0, 4), drive(tmp_path / "second", 9, 12)
    gridfuse_map(first, second, out="both")
    gridfuse_map(first)
    before, real, made = SemanticMap(tmp_path / "map").window().labels, getattr(*step), []

    def interrupting(*arguments):
        made.append(arguments)
        if len(made) == calls:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(*step, interrupting)
    assert "Interrupted" in gridfuse_map(second)
    assert np.array_equal(SemanticMap(tmp_path / "map").window().labels, before)
    gridfuse_map(second)
    assert tile_digests(tmp_path / "map") == tile_digests(tmp_path / "both")
    assert not (tmp_path / "map" / job.WORK).exists()
    assert step[1] != "labels" or len(made) == calls + 12 - 5  # the finished leg was not labelled again


def test_a_broken_picture_is_left_out_by_name(tmp_path, gridfuse_map):
    (drive(tmp_path / "drive", 0, 4) / "view001.png").write_bytes(b"not a picture")
    said = gridfuse_map(tmp_path / "drive")
    assert "view001.png" in said and "3 views" in said


def test_mistakes_are_named_and_harm_nothing(tmp_path, gridfuse_map):
    first, second = drive(tmp_path / "first", 0, 6), drive(tmp_path / "second", 9, 6)
    (tmp_path / "optical.txt").write_text("".join(f"1 0 0 0 0 1 0 0 0 0 1 {z}\n" for z in range(6)))
    with pytest.raises(GridfuseError, match="--poses-frame camera"):
        gridfuse_map(first, "--poses", tmp_path / "optical.txt")
    assert not (tmp_path / "map").exists()
    gridfuse_map(first, "--poses", tmp_path / "optical.txt", "--poses-frame", "camera")
    assert accuracy(SemanticMap(tmp_path / "map").window((6, -3, 11, 4))) > 0.97
    before = tile_digests(tmp_path / "map")
    (tmp_path / "classes.csv").write_text("name\nsky\nwall\nx\nfloor\ngrass\n")
    for words, cause in [
        (["--resolution", 0.2], "cells are 0.1 m"),
        (["--classes", tmp_path / "classes.csv"], "other classes"),
        (["--range", 0, 5000], "range must"),
        (["--poses", "lidar"], "must come from a file"),
    ]:
        with pytest.raises(GridfuseError, match=cause):
            gridfuse_map(second, *words)
    with filelock.FileLock(tmp_path / "map/.lock"), pytest.raises(GridfuseError, match="another gridfuse job"):
        gridfuse_map(second)
    assert tile_digests(tmp_path / "map") == before
    (first / "map.png").write_text("mine")
    with pytest.raises(GridfuseError, match="already exists"):
        gridfuse_map(second, out="first")


def test_arrays_come_back_as_they_were_stored_and_other_versions_are_refused(tmp_path):
    labels = np.random.default_rng(0).integers(0, 11, (40, 300), np.uint8)
    write_map(tmp_path, MapWindow(labels, labels > 8, labels < 2, (-3.0, -1.0), 0.1, CAMVID))
    window = SemanticMap(tmp_path).window((-3, -1, 27, 3))
    assert (window.labels == labels).all() and window.origin == (-3, -1)
    assert (window.obstacles == (labels > 8)).all() and (window.free == (labels < 2)).all()
    tile = next(tmp_path.glob("tiles/*/0_0.labels.tif"))
    tile.write_bytes(tile.read_bytes()[:-900])
    with pytest.raises(GridfuseError, match=r"0_0\.labels\.tif"):
        SemanticMap(tmp_path).window()
    index = json.loads((tmp_path / "map.json").read_text())
    for change, cause in [({"version": 2}, "version 2"), ({"tiles": {"0_0": "../elsewhere"}}, "tiles")]:
        (tmp_path / "map.json").write_text(json.dumps(index | change))
        with pytest.raises(GridfuseError, match=cause):
            SemanticMap(tmp_path)


def test_the_crf_overrules_weak_specks_only():
    votes = np.zeros((11, 30, 30), np.float32)
    votes[ROAD, :20] = 40
    votes[PAVEMENT, 5, 5], votes[PAVEMENT, 8:18, 8:18] = 60, 400
    expected = np.full((30, 30), UNLABELLED)
    expected[:20], expected[8:18, 8:18] = ROAD, PAVEMENT
    assert (smoothed(votes, np.zeros((30, 30), bool), 0.1) == expected).all()


def test_full_counts_keep_their_shares():
    votes, later = Votes.none(2), Votes.none(2)
    votes.counts[GROUND, :2, 0, 0] = later.counts[GROUND, :2, 0, 0] = MOST, 1000
    votes.add(later)
    assert votes.counts[GROUND, :2, 0, 0].tolist() == [MOST, 1000]
