import json
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import dirichlet

from gridfuse import GridfuseError, Scan
from gridfuse.evaluation.localisation import evaluate_localisation, scores_text
from gridfuse.localisation import Localiser, ObstacleMap, field, kernels
from gridfuse.localisation.likelihood import MODELS, Beams, Likelihood, Tuning
from host.tests import buildings
from host.tests.buildings import by_wheels, driven, placed, scanned
from host.tests.recordings import pose, rig_of, street_cloud

RIG = rig_of({"beams": 360})


def map_of(walls, route):
    obstacles = np.concatenate([np.linspace(a, b, int(abs(b - a) / 0.05) + 2) for a, b in walls])
    around = np.add.outer(np.arange(-4, 5) / 5, 1j * np.arange(-4, 5) / 5).ravel()
    return ObstacleMap(0.05, obstacles, np.add.outer(driven(route, 0.5)[0], around).ravel())


def drive(walls, route, count, first=0, **scanner):
    """Frames whose odometry drifts and has an origin of its own, and the true places and headings."""
    places, yaws = (values[first : first + count] for values in driven(route))
    frames = placed(scanned(walls, places, yaws, span=359, beams=360, **scanner), *by_wheels(places, yaws))
    return [replace(frame, pose=pose(50, -7, 0, (0, 0, 60)) @ frame.pose) for frame in frames], places, yaws


def errors(fixes, places):
    return [abs(complex(*fix.pose[:2, 3]) - at) for fix, at in zip(fixes, places, strict=True) if fix.pose is not None]


@pytest.mark.parametrize("model", MODELS)
def test_likelihoods_follow_their_formulas(model):
    random, tuning = np.random.default_rng(0), Tuning(0.2, independent_beams=999)
    posts = np.array([0, 0.4 + 0.1j, 3, 3.3j, 3.3 + 0.3j]) + (5e5 + 5e6j)
    world = ObstacleMap(0.1, posts, posts, ("wall", "pole", "car"), np.array([0, 1, 2, 0, 0], np.uint8), (2,))
    likelihood = Likelihood(world, model, tuning)
    window = likelihood.field.around(posts[0])
    for _ in range(150):
        cell = window.inside(random.choice(posts) + complex(*random.normal(0, 0.25, 2)))
        end = window.corner + (complex(cell.real // 1, cell.imag // 1) + 0.5 + 0.5j) * window.cell
        classes, yaw, beam = random.dirichlet([1.5] * 3), random.uniform(-3, 3), 4 + 3j
        sigmas = np.array([np.abs(posts[world.labels == label] - end).min() for label in range(3)]) / 0.2
        sigmas = np.floor(sigmas * 8 + 0.5) / 8
        near, unmapped = np.exp(-(sigmas**2) / 2) * (sigmas < 3.5), 0.1 * math.exp(-5 / 80)
        kept = near * [1, 1, tuning.stays]

        def recognised(parameters, classes=classes):
            return 0.7 * dirichlet.pdf(classes, parameters) / dirichlet.pdf(classes, [1, 1, 1]) + 0.3

        expected = {
            "geometric": near.max() + unmapped,
            "naive": kept[classes.argmax()] + unmapped,
            "dirichlet": kept.max() * recognised(3 * near + 1) + unmapped * recognised([1, 1, 4]),
        }[model]
        weigh = likelihood.of(Beams(np.array([beam]), np.array([True]), classes[None]))
        if classes.max() > 0.36:
            assert math.exp(weigh(np.array([end - beam * np.exp(1j * yaw)]), np.array([yaw]))[0]) == pytest.approx(
                expected
            )


@pytest.mark.parametrize("model", MODELS)
def test_uniform_classes_leave_geometry_alone(model):
    random = np.random.default_rng(1)
    places, ends = (random.normal(0, 2, (2, 200)).T @ [1, 1j] for _ in range(2))
    world = ObstacleMap(0.05, places, places, ("wall", "pole", "car"), random.integers(0, 2, 200, np.uint8), (2,))
    beams, poses = Beams(ends, np.ones(200, bool), np.full((200, 3), 1 / 3)), (places[:9], np.arange(9.0))
    plain = Likelihood(world, "geometric", Tuning(0.1)).of(beams)(*poses)
    assert Likelihood(world, model, Tuning(0.1)).of(beams)(*poses) == pytest.approx(plain)


def test_resampling_keeps_each_particle_in_proportion():
    weights = np.random.default_rng(0).dirichlet(np.full(50, 0.3))
    assert np.abs(np.bincount(kernels.resampled(weights, 400, 0.37), minlength=50) - 400 * weights).max() < 1


def test_it_finds_itself_among_people_and_outlasts_drifting_wheels():
    walls, route = buildings.hall()
    frames, places, _ = drive(walls, route, 150, first=250, people=[(27 + 1j, 0.8), (31 + 3j, -0.5j)])
    localiser = Localiser(map_of(walls, route), RIG)
    found = errors([localiser.step(frame.readings, frame.time, frame.pose) for frame in frames], places)
    assert len(found) > 120 and max(found) < 0.1


def test_a_large_map_is_followed_across_its_windows(monkeypatch):
    monkeypatch.setattr(field, "_WHOLE_MAP_CELLS", 0)
    walls, route = buildings.hall()
    frames, places, _ = drive(walls, route, 60, first=50)
    world, far = map_of(walls, route), 4e5 + 5e6j
    world = replace(world, obstacles=np.append(world.obstacles, 9e3 + 9e3j) + far, free=world.free + far)
    localiser = Localiser(world, RIG, (far.real + 5.2, far.imag - 0.2, 0.04))
    found = errors([localiser.step_frame(frame) for frame in frames], places + far)
    assert len(found) == 60 and max(found) < 0.1
    with pytest.raises(GridfuseError, match=r"too large to search.*--start"):
        Localiser(world, RIG)


def test_a_carried_robot_is_lost_and_then_found_and_never_misplaced():
    walls, route = buildings.hall()
    frames, places, yaws = drive(walls, route, 70)
    later, elsewhere, _ = drive(walls, route, 50, first=420)
    frames[20:] = [replace(frame, readings=other.readings) for frame, other in zip(frames[20:], later, strict=True)]
    localiser = Localiser(map_of(walls, route), RIG, (0, 0, yaws[0]))
    fixes = [localiser.step_frame(frame) for frame in frames]
    assert [fixes[n].status for n in (19, 20, 69)] == ["tracking", "lost", "tracking"]
    assert max(errors(fixes, [*places[:20], *elsewhere])) < 0.15


def test_a_wrong_start_is_not_believed():
    walls, route = buildings.hall()
    frames, places, _ = drive(walls, route, 40)
    localiser = Localiser(map_of(walls, route), RIG, (16, 16, 0))
    fixes = [localiser.step_frame(frame) for frame in frames]
    assert fixes[0].pose is None and fixes[-1].status == "tracking" and max(errors(fixes, places)) < 0.1


@pytest.mark.parametrize(
    ("mapped", "walked"),
    [(buildings.hall(1), buildings.hall(0)), [buildings.ring(20, 12, spacing=99)] * 2, [buildings.corridor()] * 2],
    ids=["another hall", "a ring that is the same turned round", "a bare corridor"],
)
def test_no_pose_is_given_where_none_can_be_known(mapped, walked):
    localiser = Localiser(map_of(*mapped), RIG)
    assert {localiser.step_frame(frame).status for frame in drive(*walked, 60, first=30)[0]} == {"searching"}


def test_a_blinded_scanner_is_uncertain_and_then_lost():
    walls, route = buildings.hall()
    frames, _, _ = drive(walls, route, 30)
    blind = {"lidar": Scan(np.full(360, np.inf), 0, 0.01)}
    localiser = Localiser(map_of(walls, route), RIG, (0, 0, 0))
    fixes = [
        localiser.step(blind if n > 4 else frame.readings, frame.time, frame.pose) for n, frame in enumerate(frames)
    ]
    assert [fixes[n].status for n in (4, 5, 29)] == ["tracking", "uncertain", "lost"]
    assert all(fix.pose is None for fix in fixes[5:])


def test_a_cloud_keeps_each_points_own_classes_and_leaves_out_the_ground():
    cloud = street_cloud(pose(3, 1, 1.73, (0, 0, 17)))
    posts = street_cloud(np.eye(4))[:1200:3, :2] @ [1, 1j]
    world = ObstacleMap(0.1, posts, posts, ("right", "left"), np.zeros(400, np.uint8))
    localiser = Localiser(world, rig_of({"layers": 16, "position": [0, 0, 1.73]}), (3.2, 1.1, 0.31))
    fix = localiser.step({"lidar": cloud}, 0.0, probabilities={"lidar": np.eye(2)[(cloud[:, 1] > 0).astype(int)]})
    assert fix.pose == pytest.approx(pose(3, 1, 0, (0, 0, 17)), abs=0.05) and fix.figures["hits"] > 0.95
    assert (localiser.beams.probabilities[:, 1] == (localiser.beams.ends.imag > 0)).all()
    for table, cause in ((np.ones((5, 2)), "4200 × 2"), (-np.ones((4200, 2)), "logits")):
        with pytest.raises(GridfuseError, match=cause):
            localiser.step({"lidar": cloud}, 0.1, probabilities={"lidar": table})


def test_the_evaluation_ranks_the_models_and_its_files_bear_it_out(tmp_path):
    scores = evaluate_localisation(range(3), tmp_path)
    assert scores["dirichlet_error_at_80"] < scores["geometric_error"]
    assert scores["dirichlet_error_at_20"] < scores["naive_error_at_20"]
    assert (scores["recognised_at_80"], scores["recognised_at_20"]) == pytest.approx((0.8, 0.2), abs=0.08)
    rows = [json.loads(line) for line in (tmp_path / "runs.jsonl").read_text().splitlines()]
    apart = [math.dist(row["estimate"][:2], row["truth"][:2]) for row in rows if row["run"] == "geometric_error"]
    assert np.mean(apart) == pytest.approx(scores["geometric_error"], abs=2e-4)
    assert "seed_2: speed=" in scores_text(scores)
