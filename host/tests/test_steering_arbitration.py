"""The arbiter's rules, the annotated map, and both in the closed loop with contour following."""

import math

import numpy as np
import pytest

from gridfuse.evaluation.arbitration import SLOW, evaluate_arbitration, lane_map_of
from gridfuse.evaluation.contours import follow
from gridfuse.lanes import Lane, LaneMap
from gridfuse.lanes.graph import linked
from gridfuse.sim.roads import Road
from gridfuse.steering import Steering
from gridfuse.steering.advice import NO_ADVICE, Advice
from gridfuse.steering.annotated_map import AnnotatedMap, Note, open_annotated_map
from gridfuse.steering.arbitration import Arbiter
from gridfuse_codegen.errors import GridfuseError


def decisions(confidences, advice=NO_ADVICE):
    """Network a always steers 0.01, and b -0.01."""
    arbiter = Arbiter("ab")
    return [
        arbiter.decide({"a": Steering(0.01, a), "b": Steering(-0.01, b)}, frame / 20, advice)
        for frame, (a, b) in enumerate(confidences)
    ]


def lane(name, start, end, *successors):
    centre = np.array([start, end], float)
    left = 1.8 * np.diff(centre, axis=0)[:, ::-1] * (-1, 1) / math.dist(start, end)
    return Lane(name, centre, centre + left, centre - left, successors)


JUNCTION = LaneMap(
    linked(
        [
            lane("in", (0, 0), (100, 0), "left", "on"),
            lane("back", (100, 1), (0, 1)),
            lane("on", (100, 0), (110, 0), "out"),
            lane("out", (110, 0), (400, 0)),
            lane("left", (100, 0), (100, 30)),
        ]
    )
)


def test_the_most_confident_steers_and_a_small_lead_does_not_unseat_it():
    assert {each.network for each in decisions([(0.9, 0.85)] + [(0.85, 0.9), (0.9, 0.85)] * 20)} == {"a"}
    assert decisions([(0.9, 0.5)] + [(0.8, 0.95)] * 20)[-1][:3] == ("b", -0.01, 0.95)


def test_the_map_picks_among_confident_networks_but_cannot_make_one_confident():
    assert decisions([(0.99, 0.8)], Advice(network="b", speed=5))[0][:4] == ("b", -0.01, 0.8, 5)
    overruled = decisions([(0.9, 0.3)], Advice(network="b"))[0]
    assert (overruled.network, overruled.reason) == ("a", "the map names b, which is not confident")


def test_with_no_confidence_it_asks_to_stop_until_one_is_well_above_the_bar():
    made = decisions([(0.95, 0)] * 5 + [(0.2, 0.3)] * 20 + [(0.78, 0)] * 20 + [(0.95, 0)] * 10)
    assert all(each.stop and each.network is None for each in made[7:45]) and not made[-1].stop
    assert made[10].record() == {
        "network": None,
        "curvature": 0.01,
        "confidence": 0.3,
        "speed": 0,
        "reason": "no network is confident",
        "stop": True,
    }


def test_an_unsure_frame_does_not_steer_and_a_missing_answer_is_not_reused():
    arbiter = Arbiter({"a": 0.9})
    arbiter.decide({"a": Steering(0.01, 0.9)}, 0)
    assert arbiter.decide({"a": Steering(0.05, 0.5)}, 0.05)[:2] == ("a", 0.01)
    assert arbiter.decide({}, 0.1).stop and arbiter.decide({"a": Steering(math.nan, 0.9)}, 0.15).stop
    assert Arbiter({"a": 0.1}).decide({"a": Steering(0, 0.1)}, 0).stop


def test_the_map_steers_only_where_a_note_lets_it():
    road = Road(seed=3, tightest=40)
    notes = AnnotatedMap([Note(at=road.pose(200)[:2], by_map=True)], lane_map_of(road, [0, 205, 400]))
    advice = notes.advice(*road.pose(200))
    assert advice.curvature == pytest.approx(road.locate(*road.pose(203)).curvature, abs=0.003)
    assert decisions([(0, 0)], advice)[0][:4] == (None, advice.curvature, 0, math.inf)
    assert decisions([(0, 0)], notes.advice(*road.pose(100)))[0].stop


def test_lane_notes_hold_on_their_lane_and_are_heeded_ahead():
    notes = [Note(lane="in", network="a"), Note(lane="back", network="b"), Note(lane="on", stop=True)]
    noted = AnnotatedMap([*notes, Note(lane="left", speed=1)], JUNCTION)
    assert noted.advice(60, 0.6, 0.1)[:3] == ("a", pytest.approx(math.sqrt(2 * 2 * 49)), pytest.approx(50))
    assert noted.advice(60, 0.4, math.pi) == Advice(network="b")
    assert noted.advice(114, 0, 0)[1:3] == (0, 0)
    assert noted.advice(130, 0, 0) == noted.advice(60, 30, 0) == NO_ADVICE


def test_a_noted_turn_leads_the_look_ahead_onto_the_side_road():
    notes = [Note(lane="in", turn_deg=90), Note(lane="on", stop=True), Note(lane="left", speed=1)]
    advice = AnnotatedMap(notes, JUNCTION).advice(87, 0, 0)
    assert advice.turn == pytest.approx((100, 0, math.pi / 2, 13))
    assert (advice.speed, advice.stop_in) == (pytest.approx(7), math.inf)


def test_place_notes_need_no_lanes(tmp_path):
    (tmp_path / "notes.toml").write_text(
        '[[note]]\nat = [100, 0]\nradius = 3\nSTOP = true\nheading_deg = 0\n[[note]]\nat = [0, 0]\nchange = "Left"\n'
    )
    noted = open_annotated_map(tmp_path / "notes.toml")
    assert noted.advice(10, 0, 0)[2:5] == (90, None, "left")
    assert noted.advice(150, 0, math.pi) == noted.advice(50, 10, 0) == NO_ADVICE


@pytest.mark.parametrize(
    ("note", "cause"),
    [
        ("speed = 3", "either `lane` or `at`"),
        ("at = [0, 0]", "says nothing"),
        ("at = [0, 0]\nsped = 3", "did you mean `speed`"),
        ("at = [0, nan]\nstop = true", "finite"),
        ("lane = 7\nstop = true", "`lane` needs a lane map"),
        ('at = [0, 0]\nnetwork = "mud"', "no network called 'mud'; there are a, b"),
    ],
)
def test_a_mistake_names_the_file_and_the_note(tmp_path, note, cause):
    (tmp_path / "notes.toml").write_text(f"[[note]]\n{note}\n")
    with pytest.raises(GridfuseError, match=rf"notes.toml: note\[0\].*{cause}"):
        open_annotated_map(tmp_path / "notes.toml").check_networks("ab")


def test_notes_are_checked_against_the_map():
    with pytest.raises(GridfuseError, match="no lane 'up'"):
        AnnotatedMap([Note(lane="up", stop=True)], JUNCTION)
    with pytest.raises(GridfuseError, match="allows no change to the left"):
        AnnotatedMap([Note(lane="in", change="left")], JUNCTION)


def test_networks_take_turns_on_a_changing_road_and_stop_on_an_unknown_one():
    scores = evaluate_arbitration(seed=1, trials=1, seconds=30)
    assert scores["changing.finished"] == scores["dark.finished"] == 1
    assert min(scores["changing.least_right_share"], scores["dark.least_right_share"]) > 0.95
    assert (scores["mapped.stopped_at_note"], scores["mapped.departures"]) == (1, 0)
    assert scores["mapped.most_speed_where_slow"] == SLOW
    assert scores["unknown.stopped"] == 1 and scores["unknown.most_metres_past"] < 25


@pytest.mark.parametrize(("contour", "sensing"), [("cars", "grid"), ("kerb", "range")])
def test_a_contour_is_followed_to_its_end(contour, sensing):
    run = follow(contour, sensing, seed=2, km=0.25, seconds=40)
    assert (run["departures"], run["collisions"], run["stopped_at_end"]) == (0, 0, True)
    assert run["rms_error"] < 0.25
