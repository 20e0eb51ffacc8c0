"""The tactical pilot, judged by the simulator's truth."""

import json
import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image

from gridfuse import GridfuseError, Tracker
from gridfuse.evaluation.evidence import Evaluation
from gridfuse.evaluation.manoeuvres import FILES, evaluate_manoeuvres, manoeuvres_text
from gridfuse.evaluation.manoeuvres.equipment import CAMERA, LANE_WIDTH, RIG, taught_networks
from gridfuse.evaluation.manoeuvres.runs import run_trial
from gridfuse.evaluation.manoeuvres.scenarios import BLOCKAGES, Trial, make_trial
from gridfuse.results import Grid, Scene
from gridfuse.sim import Body, Route, Still, models
from gridfuse.sim.roads import Road
from gridfuse.steering.annotated_map import Note
from gridfuse.steering.driving import Command, Course, Teacher, drive
from gridfuse.steering.tactics import Pilot, Style
from gridfuse.steering.tactics.lane import Lane
from gridfuse.steering.tactics.paths import Spot, pursue, seen_free

FOOTPRINT = (-1.0, 3.0, -1.0, 1.0)


def straight(bodies=(), kind="lined", **road):
    return Course(Road(kind, 1, 300, straight=300, **road), bodies=bodies, speed=8.0, camera=CAMERA, rig=RIG)


def run_for(seconds, course, **trial):
    return run_trial(Trial(course, {}, lambda loop: loop.vehicle.time > seconds - 1, **trial))


def free_length(cell, value, bend=0.0):
    index = np.full((400, 400), -1, np.int8)
    index[int((cell.imag + 20) * 10), int((cell.real + 20) * 10)] = value
    path = pursue(Lane(Spot(0, 1), 1, bend).places(np.arange(0, 30, 0.1)), Spot(0, 1), 2, 1, 12, 0.07)
    return seen_free(Scene(0, np.eye(4), Grid(index, (-20, -20), 0.1, 0.04)), path, FOOTPRINT, 0.3)


@pytest.mark.parametrize("value", [0, 5], ids=["unknown", "occupied"])
def test_one_cell_that_is_not_free_ends_the_way_wherever_the_body_would_meet_it(value):
    for left in np.arange(-1.25, 1.3, 0.1):
        assert free_length(complex(10.05, left), value) == pytest.approx(7, abs=0.15)
    assert free_length(10.05 + 1.45j, value) >= 12
    assert free_length(1 + 0.5j, value) >= 12, "the vehicle's own cells"


def test_the_front_swings_wide_in_a_bend():
    def on_circle(radius):
        return 10j - 1j * radius * np.exp(1j)

    outer_corner = math.hypot(11.3, 3)
    assert free_length(on_circle(outer_corner - 0.15), 5, bend=0.1) < 8
    assert free_length(on_circle(outer_corner + 0.2), 5, bend=0.1) >= 12


def test_seeded_manoeuvres_succeed_and_their_evidence_bears_the_scores_out(tmp_path):
    scores = Evaluation(partial(evaluate_manoeuvres, range(2), ["lane-change", "avoidance", "turn"]), FILES).run(
        tmp_path
    )
    assert [scores[f"{name}.succeeded"] for name in ("lane_change", "avoidance", "turn")] == [2, 2, 2]
    assert scores["collisions"] == scores["departures"] == 0 and "lane_change" in manoeuvres_text(scores)
    assert json.loads((tmp_path / "summary.json").read_text())["scores"] == scores
    lines = [json.loads(line) for line in (tmp_path / "runs.jsonl").read_text().splitlines()]
    change, turn = ([line for line in lines if line["run"] == f"{name}.seed_0"] for name in ("lane_change", "turn"))
    assert change[0]["lane"] + change[-1]["lane"] == 1
    assert math.degrees(abs(turn[-1]["yaw"] - turn[0]["yaw"])) > 30 and turn[-1]["road"] == 1
    assert Image.open(tmp_path / "manoeuvres.png").height > 600


@pytest.mark.parametrize("seed", range(len(BLOCKAGES)), ids=BLOCKAGES)
def test_a_blocked_way_ends_in_a_stop_with_a_reason(seed):
    run = run_trial(make_trial("blocked", seed))
    assert run.result == "stopped" and run.outcome.least_clearance > 0.3
    assert run.intents[-1].state == "stopping" and run.intents[-1].reason


def test_it_will_not_change_onto_the_verge():
    run = run_for(3, straight(), wish=(0.5, "right"))
    assert run.intents[-1][3:5] == ("waiting", "no lane is recognised on the right")
    assert np.abs(run.outcome.column("y")).max() < 0.3


def test_a_change_is_aborted_when_a_car_races_up_in_that_lane():
    racer = Body(models.car(), Route([(-58, LANE_WIDTH), (0, LANE_WIDTH)], 22.0))
    run = run_for(10, straight([racer]), wish=(0.8, "left"))
    states = [intent.state for intent in run.intents]
    assert states.index("changing") < states.index("aborting") and run.outcome.least_clearance > 0.5
    assert run.outcome.steps[-1].lane == 1, "it changes once the car has gone"


def test_the_map_asks_for_a_lane_change_and_a_stop():
    notes = [Note(at=(15, 0), radius=8, change="left"), Note(at=(55, 2), stop=True)]
    run = run_trial(Trial(straight(), {}, notes=notes))
    assert run.result == "stopped" and "the map says to stop" in run.intents[-1].reason
    assert (run.outcome.steps[-1].x, run.outcome.steps[-1].y) == pytest.approx((54, LANE_WIDTH), abs=1)


def intent_at_rest(course, style, rig=RIG, change=lambda scene: scene, blind=False, networks=None):
    tracker, pilot, intents = Tracker(rig), Pilot(networks or taught_networks(), rig, style), []

    def watch(senses):
        scene = change(tracker.step(senses.frame.readings, senses.time, senses.pose))
        intents.append(pilot.step(scene, None if blind else senses.picture))
        return Command(0.0, 0.0)

    drive(replace(course, rig=rig, speed=0.0), watch, seconds=0.6)
    return intents[-1]


def test_it_stops_for_a_stale_or_repeated_scene_and_without_a_picture():
    def last(**options):
        return intent_at_rest(straight(), Style(5), **options)

    assert last().speed > 0
    for change in ({"stale": True}, {"time": 0.0}, {"risk": None}, {"absent": frozenset({"objects"})}):
        assert last(change=lambda scene, change=change: replace(scene, **change)).stop
    assert last(blind=True).stop and last(blind=True).reason == "no network is confident"


def test_it_passes_only_where_it_may_and_can_see_behind():
    course = straight([Body(models.car(), Still(14, 0))])
    forward_only = RIG.model_copy(update={"sensors": (RIG.sensors[0].model_copy(update={"fov_deg": (-135, 45)}),)})
    assert intent_at_rest(course, Style(5)).state == "changing"
    assert intent_at_rest(course, Style(5, passes=())).state == "following"
    assert "the left lane is not seen free" in intent_at_rest(course, Style(5), forward_only).reason


@pytest.mark.parametrize("wrong", [{"speed": 0}, {"speed": math.nan}, {"braking": -1}, {"passes": ("up",)}])
def test_a_style_that_cannot_be_driven_is_refused(wrong):
    with pytest.raises(GridfuseError, match=r"must be above 0|\"left\" or \"right\""):
        Style(**{"speed": 5} | wrong)


def test_on_a_recording_it_keeps_up_with_a_driver_who_ignores_it():
    course = replace(straight(), road=Road("lined", 4, 300))
    tracker, pilot, pairs = Tracker(RIG), Pilot(taught_networks(), RIG, Style(8)), []

    def watch(senses, curvature):
        if round(senses.time * 20) % 2 == 0:
            scene = tracker.step(senses.frame.readings, senses.time, senses.pose)
            pairs.append((pilot.step(scene, senses.picture), curvature))
        teacher.driver.offset = LANE_WIDTH * min(max(senses.time - 1, 0) / 2, 1)

    drive(course, teacher := Teacher(course, watch, lookahead=10), seconds=7, keep_lane=False)
    assert all(intent.speed and intent.curvature == pytest.approx(taught, abs=0.005) for intent, taught in pairs[-15:])


def test_it_stays_out_of_a_kind_of_lane_that_it_was_not_taught():
    course, networks = straight([Body(models.car(), Still(14, 0))]), {"own": taught_networks()["right lane"]}
    assert "no lane is recognised on the left" in intent_at_rest(course, Style(5), networks=networks).reason
