import json
import re
import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from gridfuse import GridfuseError
from gridfuse.cli.lanes import app
from gridfuse.lanes import LaneMap, open_lane_map, server
from gridfuse.lanes.server import LaneServer
from host.tests.street_maps import ORIGIN, town, write_osm


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_osm(tmp_path_factory.mktemp("lanes") / "town.osm", town(4, block=200))


@pytest.fixture(scope="module")
def local(path):
    return open_lane_map(path)


@pytest.fixture
def served(local):
    with closing(LaneServer(local)) as running:
        yield running


def get(running, target, **headers):
    with closing(HTTPConnection(urlsplit(running.url).netloc)) as connection:
        connection.request("GET", target, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def assert_same(one, other):
    assert list(one.lanes) == list(other.lanes) and one.georeference == other.georeference
    for a, b in zip([*one.lanes.values(), *one.markings], [*other.lanes.values(), *other.markings], strict=True):
        for key, value in vars(a).items():
            assert (
                np.allclose(value, getattr(b, key), 0, 2e-4)
                if isinstance(value, np.ndarray)
                else value == getattr(b, key)
            )


@pytest.mark.parametrize("georeferenced", [True, False])
def test_a_url_opens_like_its_file(local, georeferenced):
    local = local if georeferenced else LaneMap(local.lanes.values(), local.markings)
    with closing(LaneServer(local)) as running:
        remote = open_lane_map(running.url)
        for query in [(0, 0, 30), (90, 3, 10), (-390, 380, 50), (9000, 0, 10)]:
            assert_same(remote.near(*query), local.near(*query))
        assert remote.bounds == local.bounds
        assert_same(remote, local)


def test_geojson_is_longitude_first(served):
    latitude, longitude = ORIGIN
    box = f"{longitude - 1e-4},{latitude - 1e-4},{longitude + 1e-4},{latitude + 1e-4}"
    for query in (f"lat={latitude}&lon={longitude}&radius=10", f"bbox={box}"):
        features = json.loads(get(served, f"/lanes?{query}")[1])["features"]
        turns = [feature["geometry"]["coordinates"] for feature in features if feature["properties"].get("junction")]
        assert len(turns) == 12
        assert np.allclose(turns, [longitude, latitude], 0, 1e-4)


@pytest.mark.parametrize(("box", "whole"), [("-180,-90,180,90", True), ("170,0,9,60", True), ("100,0,110,10", False)])
def test_a_box_may_be_any_size_and_anywhere(served, local, box, whole):
    features = json.loads(get(served, f"/lanes?bbox={box}")[1])["features"]
    assert len(features) == whole * (len(local.lanes) + len(local.markings))


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("x=1", "ask with"),
        ("x=nan&y=0&radius=1", "x must be a number"),
        ("x=0&y=0&radius=-1", "radius from 0"),
        ("lat=91&lon=8&radius=1", "far from this map"),
        ("bbox=1,2,3", "4 numbers"),
        ("x=0&y=0&radius=900", "ask for a smaller area"),
    ],
)
def test_a_bad_query_is_explained(served, monkeypatch, query, cause):
    monkeypatch.setattr(server, "MAX_FEATURES", 100)
    status, text = get(served, f"/lanes?{query}")
    assert status == 400 and cause in text


def test_only_this_machines_names_are_answered(served):
    assert served.url.startswith("http://127.0.0.1:")
    assert get(served, "/", Host="maps.example")[0] == get(served, "/", Origin="http://maps.example")[0] == 403


def test_a_client_notices_that_the_map_changed(served, local):
    remote = open_lane_map(served.url)
    remote.near(0, 0, 10)
    served.close()
    assert remote.near(50, 0, 10).lanes
    with closing(LaneServer(local.near(0, 0, 50), port=urlsplit(served.url).port)):
        with pytest.raises(GridfuseError, match="now has another map"):
            remote.near(400, 0, 10)
        with pytest.raises(GridfuseError, match="answers 404"):
            open_lane_map(served.url + "maps")
    with pytest.raises(GridfuseError, match="does not answer"):
        remote.near(400, 0, 10)


def test_serve_until_interrupted(path, local):
    command = [sys.executable, "-m", "gridfuse", "lanes", "serve", path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[0] for line in process.stdout if (found := re.search(r"http://127\.0\.0\.1\S+", line)))
            assert_same(open_lane_map(url).near(0, 0, 20), local.near(0, 0, 20))
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_show_draws_exports_and_keeps_what_is_there(path, local, tmp_path):
    def show(*options):
        return CliRunner().invoke(app, ["show", str(path), *map(str, options)])

    picture = tmp_path / "map.png"
    assert show("--out", picture, "--at", "49,8.4", "--radius", 40, "--ids").exit_code == 0
    with Image.open(picture) as image:
        junction, lane, block = (image.getpixel(at) for at in ((820, 790), (1400, 850), (1400, 1400)))
    assert junction == lane != block
    assert "already exists" in str(show("--out", picture).exception)
    assert "middle is 49.00000,8.40000" in str(show("--at", "8.4,49").exception)
    assert f"Lanes: {len(local.lanes)}," in show("--out", tmp_path / "map.geojson").output
    features = json.loads((tmp_path / "map.geojson").read_text())["features"]
    assert len(features) == len(local.lanes) + len(local.markings)
