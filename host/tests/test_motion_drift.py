from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from gridfuse import GridfuseError
from gridfuse.sources import open_source
from gridfuse.sources.motion import atlas, survey
from gridfuse.sources.motion.drift import drift_corrected
from host.tests import buildings
from host.tests.buildings import by_wheels, doubling, driven, placed, places_of, scanned, shape_error
from host.tests.recordings import BagWriter, pose, rig_of, write_drive

RIG = rig_of({"beams": 720})
ESCORT = [(2 + 0.6j, 1.0), (1.5 - 0.6j, 1.0), (-2 + 0.5j, 1.1), (20 - 0.7j, -1.2)]
FLOORS = {
    "ring": (buildings.ring(20, 12), {}),
    "ring of like doors": (buildings.ring(24, 16, spacing=2, regular=True), {"reach": 8}),
    "bare ring": (buildings.ring(40, 20, spacing=99), {"reach": 6, "span": 240, "noise": 0.02}),
    "hall": (buildings.hall(), {"reach": 12, "noise": 0.02}),
    "corridor": (buildings.corridor(), {"span": 359, "beams": 360, "noise": 0.03}),
    "corridor with people": (buildings.corridor(), {"span": 270, "beams": 541, "people": ESCORT}),
}


@cache
def floor(name):
    """Its frames with true poses, and the route's places and headings."""
    (walls, corners), scanner = FLOORS[name]
    route = driven(corners + corners[:2] * ("ring" in name))
    return scanned(walls, *route, **scanner), *route


def corrected(frames, rig=RIG):
    notes = []
    return list(drift_corrected(frames, frames, rig, notes)), " ".join(notes)


@pytest.mark.parametrize(
    ("name", "most"), [("ring", 0.15), ("ring of like doors", 0.3), ("bare ring", 0.5), ("hall", 0.15)]
)
def test_a_drifting_route_is_straightened_and_meets_itself(name, most):
    frames, places, yaws = floor(name)
    drifting = placed(frames, *by_wheels(places, yaws))
    found, note = corrected(drifting)
    assert shape_error(places_of(drifting), places) > 4
    assert shape_error(places_of(found), places) < most
    assert doubling(places_of(found), places) < 0.12
    assert np.abs(np.abs(np.diff(places_of(found))) - np.abs(np.diff(places))).max() < 0.1  # no jump for the tracker
    assert "from frame 0 on they are corrected" in note and "--poses recorded" in note


@pytest.mark.parametrize("name", FLOORS)
def test_right_poses_are_left_untouched(name):
    frames = floor(name)[0]
    assert corrected(frames) == (frames, "")


@pytest.mark.parametrize("name", ["corridor", "corridor with people"])
def test_a_bare_corridor_takes_its_heading_from_the_walls_and_its_length_from_the_wheels(name):
    frames, places, yaws = floor(name)
    found, _ = corrected(placed(frames, *by_wheels(places, yaws, scale=1, noise=0.2)))
    assert np.abs(places_of(found) - places).max() < 0.2


def test_a_vehicle_that_stops_among_people_stays_exactly_still():
    walls, corners = buildings.ring(20, 12)
    places, yaws = (np.append(part, [part[-1]] * 80) for part in driven([*corners[:2], 20 + 6j]))
    people = [(20.6 - 20j, 1j), (19.4 - 21j, 1j), (20.5 + 40j, -1j)]
    found, note = corrected(placed(scanned(walls, places, yaws, people=people), *by_wheels(places, yaws)))
    assert note and all((frame.pose == found[-1].pose).all() for frame in found[-75:])


def test_odometry_that_stalls_in_a_turn_is_bridged():
    frames, places, yaws = floor("ring")
    claimed = by_wheels(places, yaws)
    for part in claimed:
        part[205:214] = part[204]
    found, _ = corrected(placed(frames, *claimed)[:300])
    assert (
        np.abs(np.array([f.pose - true.pose for f, true in zip(found, frames, strict=False)]))[:, :2, :2].max() < 0.11
    )


def test_a_scanner_that_looks_down_is_not_matched():
    frames, places, yaws = floor("ring")
    drifting = placed(frames, *by_wheels(places, yaws))[:300]
    assert corrected(drifting, rig_of({"rpy_deg": [0, 40, 0]})) == (drifting, "")


def test_a_long_recording_streams_and_forgets(monkeypatch):
    monkeypatch.setattr(survey, "KEYS_AHEAD", 100)
    monkeypatch.setattr(atlas, "MAX_POINTS", 25_000)
    walls, corners = buildings.ring(20, 12)
    places, yaws = driven(corners * 4, step=0.2)
    right = len(places) // 4
    claimed = [
        np.append(t[:right], w) for t, w in zip((places, yaws), by_wheels(places[right:], yaws[right:]), strict=True)
    ]
    frames, read, kept, add = placed(scanned(walls, places, yaws), *claimed), [], [], atlas.Atlas.add
    monkeypatch.setattr(atlas.Atlas, "add", lambda self, *key: (kept.append(len(self.keys)), add(self, *key)))
    stream = drift_corrected(frames, (read.append(frame) or frame for frame in frames), RIG, [])
    found = [next(stream)]
    assert len(read) < len(frames) / 3 and found[0] is frames[0]
    found += stream
    assert doubling(places_of(found), places) < 0.15
    assert max(kept) < 0.75 * len(kept)


def test_readings_of_other_moments_move_with_their_frame():
    frames, places, yaws = floor("ring")
    drifting = placed(frames, *by_wheels(places, yaws))[:300]
    last = corrected([replace(f, reading_poses={"lidar": f.pose @ pose(-0.01)}, silent=["b"]) for f in drifting])[0][-1]
    assert np.allclose(last.reading_poses["lidar"], last.pose @ pose(-0.01)) and last.silent == ["b"]
    assert not np.allclose(last.pose, drifting[-1].pose, atol=0.3)


@pytest.mark.parametrize(
    ("world", "poses", "kept"), [("odom", None, False), ("odom", "recorded", True), ("map", None, True)]
)
def test_a_bags_odom_frame_is_corrected_unless_it_is_to_be_kept(tmp_path, world, poses, kept):
    bag, truth, claimed = BagWriter("mcap"), [pose(2, -1)], [pose(2, -1)]
    bag.tf(0, "base_link", "laser", pose(0.2), "/tf_static")
    for n in range(100):
        bag.tf(n / 10, world, "base_link", claimed[-1])
        bag.scan("/scan", n / 10, truth[-1] @ pose(0.2))
        truth.append(truth[-1] @ pose(0.1, rpy=(0, 0, 3)))
        claimed.append(claimed[-1] @ pose(0.1, rpy=(0, 0, 3.2)))
    source = open_source(bag.write(tmp_path), poses=poses)
    found = np.array([frame.pose for frame in source.frames()])
    assert np.abs(found - (claimed if kept else truth)[:-1])[:, :2].max() < (1e-6 if kept else 0.02)
    assert any("corrected by scan matching" in note for note in source.notes) != kept


def test_poses_that_were_not_recorded_cannot_be_kept(tmp_path):
    with pytest.raises(GridfuseError, match="no poses of its own for --poses recorded"):
        open_source(write_drive(tmp_path, count=2)[0], poses="recorded")


def test_odometry_that_restarts_from_zero_does_not_break_the_map():
    frames, places, yaws = floor("ring")
    claimed, headings = by_wheels(places, yaws)
    claimed[150:], headings[150:] = (
        (claimed[150:] - claimed[150]) * np.exp(-1j * headings[150]),
        headings[150:] - headings[150],
    )
    assert np.abs(places_of(corrected(placed(frames, claimed, headings)[:300])[0]) - places[:300]).max() < 0.15


def test_a_fault_that_the_survey_meets_first_leaves_the_frames_before_it():
    frames, places, yaws = floor("ring")

    def read():
        yield from placed(frames, *by_wheels(places, yaws))[:300]
        raise GridfuseError("broken")

    found = []
    with pytest.raises(GridfuseError, match="broken"):
        found += drift_corrected(read(), read(), RIG, [])
    assert np.abs(places_of(found) - places[:300]).max() < 0.15


def test_a_standing_scanner_is_not_read_to_its_end_before_the_first_frame(monkeypatch):
    monkeypatch.setattr(survey, "FRAMES_AHEAD", 50)
    frames = floor("ring")[0][:1] * 1000
    ahead = iter(frames)
    assert next(drift_corrected(frames, ahead, RIG, [])) is frames[0]
    assert len(list(ahead)) > 800
