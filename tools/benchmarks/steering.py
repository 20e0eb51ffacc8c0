"""Learning and steering on a real model car's drive, by the API and by the commands, against PyTorch."""

import sys
from functools import cache
from itertools import islice
from pathlib import Path
from unittest.mock import patch

from gridfuse.steering import offline
from gridfuse.steering.follower import Follower
from gridfuse.steering.learner import Learner
from gridfuse.steering.network import steer
from gridfuse.steering.recordings import open_drive
from gridfuse_codegen.steering_network import CONTRAST_FLOOR

from .inputs import DATA
from .timing import Case, command, each, program

TABLE = DATA / "vision/donkeycar-steering/workshop.csv"
PEER = sys.executable, Path(__file__).with_name("steering_torch.py")


def _lessons(count):
    return [(image.pixels(), curvature) for image, curvature in islice(open_drive(TABLE), count)]


def _taught(count):
    """A network, and how many times its training went over the frames."""
    lessons = _lessons(count)
    with patch.object(Learner, "learn", autospec=True, side_effect=Learner.learn) as learn:
        return offline.train(lambda: lessons, None, open_drive(TABLE).full_lock), learn.call_count // count


@cache
def _network():
    return _taught(400)[0]


def _table(count):
    Path("drive.zip").symlink_to(TABLE.with_suffix(".zip"))
    Path("drive.csv").write_text("".join(TABLE.read_text().splitlines(keepends=True)[: count + 1]))
    return "drive.csv"


def _twin(network):
    """The PyTorch network with the same weights, which has to give the same answer."""
    import torch

    from .steering_torch import Alvinn

    twin, retina = Alvinn(network.hidden, CONTRAST_FLOOR), Follower(network).retina.look(_lessons(1)[0][0])
    ours = {name: getattr(network, name.replace(".weight", "_weights").replace(".", "_")) for name in twin.state_dict()}
    twin.load_state_dict({name: torch.tensor(values) for name, values in ours.items()})
    (lock, confidence), answer = twin.steer(torch.tensor(retina).float()), steer(network, retina)
    assert abs(lock - answer.curvature / network.full_lock) < 1e-3 and abs(confidence - answer.confidence) < 0.05
    return twin


def learn(count):
    lessons, network = _lessons(count), _network()
    ours = Learner(network.retina, network.full_lock)

    def baseline():
        from . import steering_torch

        theirs = steering_torch.Learner()
        return each(lambda lesson: theirs.learn(lesson[0], lesson[1] / network.full_lock), lessons)

    yield Case(each(lambda lesson: ours.learn(*lesson), lessons), baseline)


def follow(count):
    pictures = [pixels for pixels, _ in _lessons(count)]

    def baseline():
        from .steering_torch import shrunk

        twin = _twin(_network())
        return each(lambda pixels: twin.steer(shrunk(pixels)), pictures)

    yield Case(each(Follower(_network()).steer, pictures), baseline)


def train(count):
    def baseline():
        _twin(_network())
        return program(*PEER, "train", table, _taught(count)[1], "a.pt")

    table = _table(count)
    yield Case(command("steer", "train", table, "--hold-out", 0, "--out", "a.json", "--overwrite"), baseline)


def run(count):
    def baseline():
        import torch

        torch.save(_twin(_network()).state_dict(), "a.pt")
        return program(*PEER, "run", table, "a.pt", "a.jsonl")

    table = _table(count)
    Path("a.json").write_bytes(_network().to_bytes())
    yield Case(command("steer", "run", table, "--network", "a.json", "--out", "out", "--overwrite"), baseline)
