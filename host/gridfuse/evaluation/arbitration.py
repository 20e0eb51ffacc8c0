"""Scores arbitration in the closed loop: on roads that change their kind, with a map, and where no network fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gridfuse_codegen.steering_network import SteeringNetwork

from ..lanes import Lane, LaneMap
from ..lanes.graph import linked
from ..sim.paint import NIGHT
from ..sim.road_kinds import UNFAMILIAR
from ..sim.roads import Road
from ..steering.annotated_map import AnnotatedMap, Note
from ..steering.driving import Course, Outcome, course, drive
from ..steering.learner import Teaching
from ..steering.piloting import Arbitrated, teach
from ..steering.road_lessons import FULL_LOCK, LOOKAHEAD, TEACHING_S, road_layout, teaching_course

Networks = Mapping[str, SteeringNetwork]
Scores = dict[str, float | str | None]

KNOWN = ("lined", "unlined", "paved")
SLOW = 8.0
"""The speed that the map notes for the second stretch, in m/s."""
_SETTLING = 30.0  # metres either side of a change, where both kinds are in view


def teach_networks(seed: int, seconds: float) -> dict[str, SteeringNetwork]:
    """One for the camera on each known kind, and one for the laser at night."""
    teaching = Teaching(lookahead=LOOKAHEAD, seed=seed)
    return {
        kind: teach(teaching_course(kind, seed, seconds), road_layout(kind), FULL_LOCK, teaching, seconds)
        for kind in (*KNOWN, "night")
    }


def evaluate_arbitration(seed: int = 0, trials: int = 20, seconds: float = TEACHING_S) -> Scores:
    """Each scenario is driven on `trials` unseen roads, after `seconds` of teaching for each network."""
    networks, seeds = teach_networks(seed, seconds), range(seed * trials, (seed + 1) * trials)
    scores: Scores = {"data": "simulated", "trials": trials, "teaching_s": seconds}
    for name, scenario in {"changing": changing, "mapped": mapped, "dark": dark, "unknown": unknown}.items():
        results = [scenario(networks, each) for each in seeds]
        for key in results[0]:
            combine = np.max if key.startswith("most_") else np.min if key.startswith("least_") else np.sum
            scores[f"{name}.{key}"] = round(combine([result[key] for result in results]).item(), 3)
    return scores


def changing(networks: Networks, seed: int) -> dict[str, float]:
    """The three known kinds in any order, with no map."""
    run, kinds, borders = _changing_course(seed)
    outcome = drive(run, pilot := Arbitrated(networks, run))
    stations = outcome.column("station")
    settled = np.abs(stations[:, None] - borders[1:-1]).min(axis=1) > _SETTLING
    under = np.take(kinds, np.searchsorted(borders[1:-1], stations))
    # The laser's network was taught on lined roads, and sees them by day as well.
    chosen = np.array(["lined" if each.network == "night" else str(each.network) for each in pilot.decisions])
    return _counts(outcome) | {"finished": not outcome.stopped, "least_right_share": (chosen == under)[settled].mean()}


def mapped(networks: Networks, seed: int) -> dict[str, float]:
    """The same with a lane for each stretch: notes name its network, slow the second and stop at the end.

    Within 20 m of a change the map may steer, from the true pose.
    """
    run, kinds, borders = _changing_course(seed)
    notes = [Note(lane=str(number), network=kind) for number, kind in enumerate(kinds)]
    notes += [Note(lane="1", speed=SLOW), Note(lane=str(len(kinds) - 1), stop=True)]
    notes += [Note(at=run.road.pose(border)[:2], radius=20, by_map=True) for border in borders[1:-1]]
    outcome = drive(run, Arbitrated(networks, run, AnnotatedMap(notes, lane_map_of(run.road, borders))))
    stations, speeds = outcome.column("station"), outcome.column("speed")
    short_by = borders[-1] - stations[-1]
    return _counts(outcome) | {
        "stopped_at_note": outcome.stopped and 0 <= short_by <= 2,
        "most_speed_where_slow": speeds[(stations > borders[1]) & (stations < borders[2])].max(initial=0),
    }


def dark(networks: Networks, seed: int) -> dict[str, float]:
    """A lined road at night, where the map wrongly names the camera's network."""
    run = replace(course("lined", seed, 400.0), light=NIGHT)
    pilot = Arbitrated(networks, run, AnnotatedMap([Note(at=(0, 0), radius=1000, network="lined")]))
    outcome = drive(run, pilot)
    by_laser = float(np.mean([decision.network == "night" for decision in pilot.decisions]))
    return _counts(outcome) | {"finished": not outcome.stopped, "least_right_share": by_laser}


def unknown(networks: Networks, seed: int) -> dict[str, float]:
    """A known road that turns into one that no network was taught."""
    border = np.random.default_rng(seed).uniform(100, 250)
    run = course(KNOWN[seed // 3 % 3], seed, border + 200, [(border, UNFAMILIAR[seed % 3])])
    outcome = drive(run, Arbitrated(networks, run))
    past = outcome.steps[-1].station - border
    return _counts(outcome) | {"stopped": outcome.stopped and past > -_SETTLING, "most_metres_past": past}


def lane_map_of(road: Road, borders: Sequence[float]) -> LaneMap:
    """Lane 0 as a chain of lanes named 0, 1 and so on, which meet at these stations."""
    lanes, half = [], road.kinds[0].lane_width / 2
    for number, (start, end) in enumerate(pairwise(borders)):
        stations = np.linspace(start, end, round((end - start) / 4) + 2).tolist()
        centre, left, right = (np.array([road.pose(at, aside)[:2] for at in stations]) for aside in (0, half, -half))
        lanes.append(Lane(str(number), centre, left, right, successors=(str(number + 1),)))
    return LaneMap(linked(lanes))


def _changing_course(seed: int) -> tuple[Course, list[str], list[float]]:
    random = np.random.default_rng(seed)
    kinds, borders = random.permutation(KNOWN).tolist(), [0.0, *random.uniform(150, 300, 3).cumsum().tolist()]
    return course(kinds[0], seed, borders[-1] + 50, list(zip(borders[1:-1], kinds[1:], strict=True))), kinds, borders


def _counts(outcome: Outcome) -> dict[str, float]:
    return {"km": outcome.km, "departures": outcome.departures}
