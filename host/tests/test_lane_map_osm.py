import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridfuse import GridfuseError
from gridfuse.lanes import open_lane_map
from gridfuse.lanes.osm import extract
from host.tests.street_maps import write_osm

EAST = [(-100, 0), (100, 0)]
MOTORWAY, STREET = {"highway": "motorway"}, {"highway": "tertiary"}
RAMP = {"highway": "motorway_link"}


@pytest.fixture
def read(tmp_path):
    def read(ways, overrides=None, **options):
        if overrides is not None:
            (tmp_path / "fix.toml").write_bytes(overrides.encode())
        return open_lane_map(write_osm(tmp_path / "map.osm", ways, **options), overrides and tmp_path / "fix.toml")

    return read


def across(lane_map):
    """The markings of a road that runs east, from north to south."""
    return [(kind, -y) for y, kind in sorted((-round(m.points[0, 1], 2), m.type) for m in lane_map.markings)]


def links(lane_map, way):
    """Such as "f1>2f1" for each lane of `way` that leads to another way."""
    pairs = (name.split(">") for name in lane_map.lanes if ">" in name and name.startswith(f"{way}/"))
    return {f"{before.split('/')[2]}>{''.join(after.split('/')[::2])}" for before, after in pairs}


def crossing(tags):
    ends = {2: (0, 100), 3: (100, 0), 4: (0, -100)}
    return {1: ([(-100, 0), (0, 0)], tags)} | {way: ([(0, 0), end], STREET) for way, end in ends.items()}


@pytest.mark.parametrize(
    ("tags", "lanes", "markings"),
    [
        (MOTORWAY, {"f1": 1.875, "f2": -1.875}, "edge solid dashed solid edge"),
        (STREET, {"f1": -1.625, "b1": 1.625}, "edge dashed edge"),
        (STREET | {"driving_side": "left"}, {"f1": 1.625, "b1": -1.625}, "edge dashed edge"),
        (STREET | {"overtaking": "no", "width": "8 m"}, {"f1": -2, "b1": 2}, "edge solid edge"),
        (STREET | {"lanes": "many", "width": "-"}, {"f1": -1.625, "b1": 1.625}, "edge dashed edge"),
        (STREET | {"lane_markings": "no"}, {"f1": -1.625, "b1": 1.625}, "edge edge"),
        (STREET | {"oneway": "-1", "lanes": 2}, {"b1": -1.625, "b2": 1.625}, "edge dashed edge"),
        (STREET | {"lanes": 3, "lanes:backward": 2}, {"f1": -3.25, "b1": 0, "b2": 3.25}, "edge dashed solid edge"),
        (STREET | {"lanes": 3, "lanes:both_ways": 1}, {"f1": -3.25, "b1": 3.25}, "edge solid solid edge"),
        (MOTORWAY | {"placement": "middle_of:1"}, {"f1": 0, "f2": -3.75}, "edge solid dashed solid edge"),
        (
            MOTORWAY | {"width:lanes": "3|4", "change:lanes": "no|no"},
            {"f1": 2, "f2": -1.5},
            "edge solid solid solid edge",
        ),
        ({"highway": "residential"}, {"f1": -1.5, "b1": 1.5}, "edge edge"),
        ({"highway": "service"}, {"f1": 0, "b1": 0}, "edge edge"),
    ],
)
def test_tags_give_lanes_and_markings(read, tags, lanes, markings):
    lane_map = read({1: (EAST, tags), 2: ([(-5, -9), (5, 9)], {"highway": "footway"})})
    assert {name[4:]: lane.centre[0, 1] for name, lane in lane_map.lanes.items()} == pytest.approx(lanes, abs=0.02)
    assert [kind for kind, _ in across(lane_map)] == markings.split()
    for name, lane in lane_map.lanes.items():
        east = 1 if "f" in name else -1
        assert (lane.centre[-1, 0] - lane.centre[0, 0]) * east == pytest.approx(200, abs=0.02)
        assert (lane.left[0, 1] - lane.right[0, 1]) * east > 2


def test_a_lane_change_may_be_allowed_one_way_only(read):
    left, right = read({1: (EAST, MOTORWAY | {"change:lanes": "not_right|yes", "maxspeed": "50 mph"})}).lanes.values()
    assert (left.left_neighbour, left.right_neighbour, right.left_neighbour) == (None, right.id, left.id)
    assert (left.may_change_right, right.may_change_left, right.may_change_right) == (False, True, False)
    assert left.speed_limit == pytest.approx(22.352)


def test_turns_follow_arrows_or_else_the_outer_lanes(read):
    oneway = STREET | {"oneway": "yes"}
    assert links(read(crossing(STREET)), 1) == {"f1>2f1", "f1>3f1", "f1>4f1"}
    assert links(read(crossing(oneway | {"lanes": 2})), 1) == {"f1>2f1", "f1>3f1", "f2>3f1", "f2>4f1"}
    assert links(read(crossing(oneway | {"turn:lanes": "left|through;right"})), 1) == {"f1>2f1", "f2>3f1", "f2>4f1"}


@pytest.mark.parametrize(("rule", "left"), [("no_left_turn", {"f1>3f1", "f1>4f1"}), ("only_left_turn", {"f1>2f1"})])
def test_turn_restrictions(read, rule, left):
    members = [("way", 1, "from"), ("node", 2, "via"), ("way", 2, "to")]
    text = "".join('<member type="{}" ref="{}" role="{}"/>'.format(*member) for member in members)
    text = f'<relation id="1">{text}<tag k="type" v="restriction"/><tag k="restriction" v="{rule}"/></relation>'
    assert links(read(crossing(STREET), more=text), 1) == left


def test_ramps_use_the_outer_lane_and_leave_no_line_on_the_motorway(read):
    lane_map = read(
        {
            1: ([(-300, 0), (0, 0)], MOTORWAY),
            2: ([(-300, -30), (0, 0)], RAMP),
            3: ([(0, 0), (200, 0)], MOTORWAY | {"lanes": 3}),
            4: ([(200, 0), (500, 0)], MOTORWAY),
            5: ([(200, 0), (500, -30)], RAMP),
        }
    )
    assert links(lane_map, 1) | links(lane_map, 2) == {"f1>3f1", "f2>3f2", "f1>3f3"}
    assert links(lane_map, 3) == {"f1>4f1", "f2>4f2", "f3>5f1"}
    start, end = lane_map.lanes["1/1/f2"].centre
    assert not any(lane_map.near(x, y, 1.6).markings for x, y in np.linspace(start, end, 100))


def test_a_new_turning_lane_branches_off_its_side(read):
    after = MOTORWAY | {"turn:lanes": "left|through|through"}
    lane_map = read({1: ([(-100, 0), (0, 0)], MOTORWAY), 2: ([(0, 0), (100, 0)], after)})
    assert links(lane_map, 1) == {"f1>2f1", "f1>2f2", "f2>2f3"}


def test_paint_goes_on_past_a_driveway_but_not_over_a_crossing(read):
    main = {1: ([(-100, 0), (0, 0), (100, 0)], STREET)}
    for kind, paint in (("service", ["dashed"]), ("tertiary", [])):
        lane_map = read(main | {2: ([(0, -100), (0, 0), (0, 100)], {"highway": kind})})
        assert [marking.type for marking in lane_map.near(0, 0, 1).markings] == paint


def test_overrides_correct_lanes_markings_and_turns(read):
    text = "[[way]]\nid = 1\nlanes_forward = 2\nlane_width = 3\nshift = 1\n"
    text += 'markings = ["edge", "Double", "solid", "edge"]\n'
    lane_map = read({1: (EAST, STREET)}, "\ufeff" + text.replace("\n", "\r\n"))
    assert across(lane_map) == [("edge", 5.5), ("double", 2.5), ("solid", -0.5), ("edge", -3.5)]
    assert not lane_map.lanes["1/1/f1"].may_change_right
    turns = "[[turn]]\nfrom = 1\nto = 2\nlanes = []\n[[turn]]\nfrom = 1\nto = 3\nlanes = [[1, 1]]\n"
    assert links(read(crossing(STREET), text + turns), 1) == {"f1>3f1", "f2>4f1"}
    closed = read(crossing(STREET), "[[way]]\nid = 2\nlanes_forward = 0\nlanes_backward = 0")
    assert links(closed, 1) == {"f1>3f1", "f1>4f1"}
    assert read({1: (EAST, STREET)}, 'driving_side = "left"').lanes["1/1/f1"].centre[0, 1] > 1


def test_an_override_can_name_one_turn_between_two_crossing_ways(read):
    ways = {1: ([(-100, 0), (0, 0), (100, 0)], STREET), 2: ([(0, -100), (0, 0), (0, 100)], STREET)}
    text = '[[turn]]\nfrom = 1\nto = 2\nlanes = []\nfrom_direction = "forward"\nto_direction = "forward"'
    assert read(ways).lanes.keys() - read(ways, text).lanes.keys() == {"1/1/f1>2/2/f1"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[way]]\nid = 9", "way 9 is not a road"),
        ("[[way]]\nid = 1\n[[way]]\nid = 1", "way 1 is given 2 times"),
        ("[[way]]\nid = 1\nlane_widht = 3", "did you mean `lane_width`"),
        ('[[way]]\nid = 1\nmarkings = ["solid"]', "needs 3 entries"),
        ("[[turn]]\nfrom = 1\nto = 9\nlanes = []", "the turn from 1 to 9"),
        ("[[turn]]\nfrom = 1\nto = 2\nlanes = [[2, 1]]", "1 arrive and 1 leave"),
    ],
)
def test_an_override_that_does_not_fit_is_refused(read, text, cause):
    with pytest.raises(GridfuseError, match=rf"fix\.toml.*{re.escape(cause)}"):
        read(crossing(STREET), text)


def test_files_as_editors_and_overpass_write_them(read, tmp_path):
    expected = read(crossing(STREET)).lanes.keys()
    assert read(crossing(STREET), sign=-1).lanes.keys() == expected
    path = write_osm(tmp_path / "map", crossing(STREET))
    first, *middle, last = path.read_text().replace('<nd ref="3"/>', '<nd ref="3"/><nd ref="99"/>').splitlines()
    path.write_bytes("\r\n".join([first, *middle[::-1], last]).encode("utf-8-sig"))
    assert open_lane_map(path).lanes.keys() == expected


def test_limits(read, monkeypatch):
    with pytest.raises(GridfuseError, match="spans more than 500 km"):
        read({1: (EAST, STREET), 2: ([(6e5, 0), (6e5, 9)], STREET)})
    with pytest.raises(GridfuseError, match="has no road"):
        read({1: (EAST, {"highway": "footway"})})
    monkeypatch.setattr(extract, "MAX_ROADS", 3)
    with pytest.raises(GridfuseError, match=r"map\.osm: has more than 3 roads"):
        read(crossing(STREET))


_PLACE = st.tuples(*[st.sampled_from([0, 0.001, 0.05, 1, 8, 60])] * 2)
_TAGS = st.sampled_from([MOTORWAY, RAMP, STREET, {"highway": "service"}, STREET | {"turn:lanes:forward": "left|left"}])


@given(st.lists(st.tuples(st.lists(_PLACE, min_size=2, max_size=5), _TAGS), max_size=6))
def test_any_tangle_of_ways_gives_a_whole_graph(tmp_path_factory, ways):
    path = write_osm(tmp_path_factory.getbasetemp() / "tangle.osm", dict(enumerate([(EAST, STREET), *ways], 1)))
    lanes = open_lane_map(path).lanes
    for lane in lanes.values():
        assert np.abs([lane.left, lane.right]).max() < 200
        for after in map(lanes.get, lane.successors):
            assert lane.id in after.predecessors
            assert np.allclose([lane.left[-1], lane.right[-1]], [after.left[0], after.right[0]])
