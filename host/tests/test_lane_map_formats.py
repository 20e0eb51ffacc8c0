import gzip
import json
import tarfile
import zipfile

import numpy as np
import pytest
from pyproj import Geod
from scipy.spatial import KDTree

from gridfuse import GridfuseError
from gridfuse.lanes import Georeference, LaneMap, Marking, open_lane_map
from gridfuse.lanes.argoverse import read_argoverse
from gridfuse.lanes.commonroad import read_commonroad
from gridfuse.lanes.index import LineIndex
from gridfuse.lanes.polylines import points_at, stations
from host.tests.street_maps import real, tag_text, town, write_osm
from tools.lane_map_checks import lanelet2_differences, track_on_lanes


def commonroad_lanelet(number, y, rest, paint="dashed"):
    def bound(side, y, paint):
        points = "".join(f"<point><x>{x}</x><y>{y}</y></point>" for x in (0, 50))
        return f"<{side}Bound>{points}<lineMarking>{paint}</lineMarking></{side}Bound>"

    return f'<lanelet id="{number}">{bound("left", y + 4, paint)}{bound("right", y, "solid")}{rest}</lanelet>'


_LINKS = '<successor ref="7"/><adjacentLeft ref="2" drivingDir="same"/><trafficSignRef ref="9"/>'
COMMONROAD = f"""<commonRoad commonRoadVersion="2020a">
{commonroad_lanelet(1, 0, _LINKS, "solid")}
{commonroad_lanelet(2, 4, '<predecessor ref="1"/><adjacentLeft ref="3" drivingDir="opposite"/>')}
{commonroad_lanelet(3, 8, "<laneletType>sidewalk</laneletType>")}
<trafficSign id="9"><trafficSignElement><trafficSignID>274</trafficSignID><additionalValue>13.9</additionalValue>
</trafficSignElement></trafficSign></commonRoad>"""


def test_commonroad_2020a():
    lane_map = read_commonroad(COMMONROAD.encode())
    first, second = lane_map.lanes.values()
    assert first.centre.tolist() == [[0, 2], [50, 2]]
    assert (first.successors, first.left_neighbour, first.may_change_left, first.speed_limit) == (
        ("2",),
        "2",
        False,
        13.9,
    )
    assert second.left_neighbour is None
    assert sorted(marking.type for marking in lane_map.markings) == ["dashed", "solid", "solid"]


def test_lanelet2_in_metres_with_a_boundary_drawn_backwards(tmp_path):
    places = [(x, y) for y in (0, 3, 6) for x in (0, 40)]
    text = [
        f'<node id="{k}" lat="" lon="">{tag_text({"local_x": x, "local_y": y})}</node>'
        for k, (x, y) in enumerate(places)
    ]
    half = {"type": "line_thin", "subtype": "solid_dashed"}
    for way, (a, b, tags) in enumerate([(0, 1, {"type": "curbstone"}), (3, 2, half), (4, 5, {"type": "virtual"})]):
        text.append(f'<way id="{way}"><nd ref="{a}"/><nd ref="{b}"/>{tag_text(tags)}</way>')
    for k in (0, 1):
        members = f'<member type="way" ref="{k + 1}" role="left"/><member type="way" ref="{k}" role="right"/>'
        text.append(f'<relation id="{k}">{members}{tag_text({"type": "lanelet", "speed_limit": 36})}</relation>')
    (tmp_path / "map.osm").write_text(f"<osm>{''.join(text)}</osm>")
    lane_map = open_lane_map(tmp_path / "map.osm")
    right, left = lane_map.lanes.values()
    assert lane_map.georeference is None
    assert right.centre.tolist() == [[0, 1.5], [40, 1.5]]
    assert (right.left_neighbour, left.right_neighbour, right.speed_limit) == ("1", "0", 10)
    assert (right.may_change_left, left.may_change_right) == (False, True)  # the dashes are on the north side


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\x89PNG", "is not a lane map"),
        (b'<osm version="0.6">\n<node', "line 2"),
        (b'<osm version="0.6"><node id="1" lat="49,1" lon="8"/></osm>', ",1"),
        (b"\0\0\0\x0d\x0a\x09OSMHeader", "PBF"),
        (gzip.compress(b"text"), "XML"),
        (b"{}", "lane_segments is missing"),
        (b'{"lane_segments": {"5": {"id": 5}}}', "lane segment 5: left_lane_boundary is missing"),
        (COMMONROAD.replace("<x>50</x>", "", 1).encode(), "lanelet 1: a coordinate is missing"),
        (COMMONROAD[:200].encode(), "line 2"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(GridfuseError, match=f"bad.*{cause}"):
        open_lane_map(tmp_path / "bad")


def test_metres_agree_with_geodesics_also_across_the_date_line():
    tie = Georeference(-17.0, 179.99)
    longitude, latitude, _ = Geod(ellps="WGS84").fwd(179.99, -17.0, 60, 5000)
    assert tie.to_local(latitude, longitude) == pytest.approx([5000 * 0.75**0.5, 2500], abs=0.002)
    assert tie.to_wgs84(*tie.to_local(latitude, longitude)) == pytest.approx([latitude, longitude], abs=1e-10)


def test_near_finds_what_a_search_of_every_point_finds():
    random = np.random.default_rng(0)
    lines = [random.uniform(-400, 400, 2) + random.normal(0, 50, (3, 2)).cumsum(axis=0) for _ in range(150)]
    lane_map = LaneMap([], [Marking(line, "solid") for line in lines])
    trees = [KDTree(points_at(line, np.linspace(0, stations(line)[-1], 1000))) for line in lines]
    queries = random.uniform([-450, -450, 1], [450, 450, 120], (100, 3))
    gaps = np.array([tree.query(queries[:, :2])[0] for tree in trees]).T
    for (x, y, radius), gap in zip(queries, gaps, strict=True):
        near = lane_map.near(x, y, radius).markings
        found = np.array([marking in near for marking in lane_map.markings])
        assert found[gap <= radius].all() and not found[gap > radius + 0.2].any()
    assert len(lane_map.near(0, 0, np.inf).markings) == 150
    with pytest.raises(GridfuseError, match="finite place"):
        lane_map.near(np.nan, 0, 1)


def test_a_query_looks_at_no_more_in_a_larger_map(tmp_path, monkeypatch):
    looked_at, runs_of = [], LineIndex._runs

    def counted(*given):
        looked_at.append(sum(run.stop - run.start for run in runs_of(*given)))
        return runs_of(*given)

    monkeypatch.setattr(LineIndex, "_runs", counted)
    for blocks in (4, 12):
        assert len(open_lane_map(write_osm(tmp_path / "town.osm", town(blocks))).near(0, 0, 30).lanes) == 8 + 12
    assert sum(looked_at[2:]) <= 1.1 * sum(looked_at[:2])


def test_real_lanelet2_map_has_the_graph_of_its_own_library():
    path = real("lanelet2-example/mapping_example.osm")
    lanes = {name: lane for name, lane in open_lane_map(path).lanes.items() if lane.kind == "vehicle"}
    changes = sum(
        lane.may_change_left * (lane.left_neighbour in lanes) + lane.may_change_right * (lane.right_neighbour in lanes)
        for lane in lanes.values()
    )
    # Counted in the routing graph of lanelet2 1.2.3.
    assert (len(lanes), sum(after in lanes for lane in lanes.values() for after in lane.successors), changes) == (
        388,
        378,
        113,
    )


def test_real_lanelet2_map_lane_by_lane():
    pytest.importorskip("lanelet2")
    assert lanelet2_differences(real("lanelet2-example/mapping_example.osm")) == []


def test_real_pbf_equals_its_xml():
    text, packed = (open_lane_map(real(f"osm-karlsruhe/2011_09_26_drive_0005_sync.osm{end}")) for end in ("", ".pbf"))
    assert text.lanes.keys() == packed.lanes.keys()
    assert all(np.array_equal(lane.centre, packed.lanes[name].centre) for name, lane in text.lanes.items())


@pytest.mark.parametrize("drive", ["01", "07"])
def test_real_drives_follow_the_derived_lanes(drive):
    figures = track_on_lanes(real(f"osm-karlsruhe/kitti_{drive}.osm"), real(f"osm-karlsruhe/kitti_{drive}_gps.csv"))
    assert figures["median_m"] < 1.5
    assert figures["breaks"] == 0


def test_real_commonroad_and_argoverse_lanes_join_up():
    with tarfile.open(real("commonroad-ngsim/scenarios.tar.xz")) as scenarios:
        text = scenarios.extractfile(next(file for file in scenarios if "Lanker" in file.name)).read()
    with zipfile.ZipFile(real("argoverse2/logs.zip")) as logs:
        archive = json.loads(logs.read(next(name for name in logs.namelist() if "log_map_archive" in name)))
    urban = read_argoverse(archive)
    for lane_map, count in (
        (read_commonroad(text), text.count(b"<lanelet id")),
        (urban, len(archive["lane_segments"])),
    ):
        lanes = lane_map.lanes
        gaps = [
            np.hypot(*(lane.centre[-1] - lanes[after].centre[0]))
            for lane in lanes.values()
            for after in lane.successors
        ]
        assert len(lanes) == count and len(gaps) > count / 2 and max(gaps) < 0.5
    for name, segment in archive["lane_segments"].items():
        centre = urban.lanes[name].centre
        ours = KDTree(points_at(centre, np.arange(0, stations(centre)[-1] + 0.05, 0.05)))
        assert ours.query([(point["x"], point["y"]) for point in segment["centerline"]])[0].max() < 0.3
