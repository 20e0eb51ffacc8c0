"""A rig with a steering network, as its users meet it."""

import json
import re
import subprocess
from itertools import islice

import numpy as np
import pytest

from edge.tests.builds import need
from edge.tests.steering_networks import ON_GRID, random_network, rig_with, road_retinas
from gridfuse import Fuser, GridfuseError, Rig
from gridfuse.links import open_link
from gridfuse.presets import load_preset
from gridfuse.rig_text import rig_text
from gridfuse.steering.learner import Learner
from gridfuse.steering.network import steer, steer_all
from gridfuse.steering.on_board import BoardSteering, steering_rig
from gridfuse.steering.recordings import open_drive
from gridfuse.steering.retina import MODEL_CAR_LOCK, Retina
from gridfuse_codegen.board import load_board
from gridfuse_codegen.emit import generate
from gridfuse_codegen.steering_network import RetinaLayout
from hil_tests.scenes import planar_rig, room_frames

ROOM = planar_rig("host")
RETINAS = road_retinas(20)


@pytest.fixture
def rig(tmp_path):
    return rig_with(random_network(ON_GRID), tmp_path, ROOM)


def test_a_network_from_real_frames_steers_as_in_floats(lidar_data, tmp_path):
    learner, retinas = Learner(RetinaLayout(), MODEL_CAR_LOCK), []
    for sample in islice(open_drive(lidar_data.with_name("vision") / "donkeycar-steering/office.csv"), 600):
        learner.learn(pixels := sample.image.pixels(), sample.curvature)
        retinas.append(learner.retina.look(pixels))
    with BoardSteering(rig_with(learner.network(), tmp_path, ROOM)) as board:
        answers, floats = np.transpose([*map(board.steer, retinas)]), steer_all(board.network, np.array(retinas))
    assert answers == pytest.approx(np.array(floats), abs=0.001)
    assert np.ptp(answers[0]) > MODEL_CAR_LOCK / 2


@pytest.mark.parametrize("heading", [0.0, 0.6, -2.5])
def test_the_board_s_own_retina_of_the_grid_is_the_host_s(rig, heading):
    with BoardSteering(rig) as board:
        retina = Retina(board.network.retina)
        for scene, steering in board.scenes(room_frames(12, heading)):
            expected = steer(board.network, retina.look(retina.grid_image(scene.grid, scene.pose)))
            assert steering == pytest.approx(expected, abs=0.02 * board.network.full_lock)
            assert steering.confidence > 0


def test_the_edge_program_gives_the_answers_of_local(rig):
    def session(link):
        with BoardSteering(rig, link) as board:
            pairs = zip(board.scenes(room_frames(5)), RETINAS, strict=False)
            answers = [(scene.grid.index.tobytes(), own, board.steer(retina)) for (scene, own), retina in pairs]
            assert (board.health()["retinas"], board.health()["retinas_lost"]) == (5, 0)
        with pytest.raises(GridfuseError, match="closed"):
            board.steer(RETINAS[0])
        return answers

    assert session("process") == session("local")


def test_a_wrong_retina_or_rig_is_named(rig):
    with BoardSteering(rig) as board:
        for wrong in (RETINAS[0].T, RETINAS[0] / 255, RETINAS):
            with pytest.raises(GridfuseError, match=re.escape("a retina is uint8 [30, 32], not")):
                board.steer(wrong)
    for attempt in (lambda: BoardSteering(ROOM), lambda: open_link("local", ROOM).steer(bytes(960))):
        with pytest.raises(GridfuseError, match=re.escape("add a [steering] table")):
            attempt()


def test_the_hash_follows_the_weights_and_not_the_path(rig, tmp_path):
    (tmp_path / "network.json").rename(tmp_path / "moved.json")
    (tmp_path / "rig.toml").write_text(rig_text(ROOM) + '[Steering]\nNetwork = "moved.json"\n')
    retrained = rig_with(random_network(ON_GRID, seed=1), tmp_path, ROOM)
    assert Rig.load(tmp_path / "rig.toml").digest == rig.digest
    assert len({ROOM.digest, rig.digest, retrained.digest}) == 3


def test_a_rig_without_steering_keeps_its_released_hash():
    assert load_preset("zoe").digest == 0x0D8B98F68D9D83C9


def test_a_stored_rig_fuses_without_its_network_and_takes_no_other(tmp_path):
    stored = json.dumps(rig_with(random_network(seed=2), tmp_path, ROOM).to_dict())
    rig_with(random_network(seed=3), tmp_path)
    with pytest.raises(GridfuseError, match="not the network that the rig was made with"):
        BoardSteering(Rig.from_dict(json.loads(stored)))
    (tmp_path / "network.json").unlink()
    assert Fuser(Rig.from_dict(json.loads(stored))).fuse(next(room_frames(1)).readings).index.any()


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), (b"{", "cut short"), (b"[]", "not a steering")])
def test_a_bad_file_is_named_with_its_key(tmp_path, content, cause):
    if content:
        (tmp_path / "road.json").write_bytes(content)
    with pytest.raises(GridfuseError, match=rf"steering\.network: .*road\.json: .*{cause}"):
        steering_rig(tmp_path / "road.json")


@pytest.mark.parametrize("board", ["ecp5", "ice40-up5k", "hls", "micropython", "rv32-manycore"])
def test_a_board_that_only_fuses_refuses(board, tmp_path):
    with pytest.raises(GridfuseError, match=f"steering: the board {board} fuses only"):
        generate(rig_with(random_network(), tmp_path), load_board(board), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_generated_folder_has_the_prefix_and_tests_its_weights(rig, tmp_path):
    need("make", "gcc", "nm")
    out = tmp_path / "car"
    assert "4 hidden units" in str(generate(rig, load_board("host"), out, "car"))
    check = ["make", "check", "CC=gcc", "CFLAGS=-O0"]
    assert b"self-test passed" in subprocess.run(check, cwd=out, capture_output=True).stdout
    symbols = subprocess.run(
        ["nm", *out.glob("car_steering*.o"), out / "car_grid_retina.o"], capture_output=True
    ).stdout
    defined = re.findall(rb" ([A-TV-Zbd]) (\w+)", symbols)
    assert (b"T", b"car_steer") in defined
    assert all(kind in b"TR" and name.startswith(b"car_") for kind, name in defined)
    tables = out / "car_steering_tables.c"
    tables.write_text(re.sub(r"(\{\{\s+-?)\d+", r"\g<1>30000", tables.read_text(), count=1))
    assert b"self-test FAILED" in subprocess.run(check, cwd=out, capture_output=True).stdout
