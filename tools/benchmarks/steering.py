"""Learning and steering, by the API and by the commands, against PyTorch and against a camera's 20 Hz.

The times are CPU time, with the two sides taking turns. GRIDFUSE_DATA names the folder of real recordings.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import steering_torch
import torch
from speed import command

from gridfuse.steering import offline
from gridfuse.steering.follower import Follower
from gridfuse.steering.learner import Learner
from gridfuse.steering.network import steer
from gridfuse.steering.recordings import open_drive
from gridfuse_codegen.steering_network import CONTRAST_FLOOR

TABLE = "vision/donkeycar-steering/workshop.csv"
FRAME_MS, CALLS, ROUNDS = 50.0, 1000, 3


def compare(title, peer, ours, calls, frames):
    """Prints the median CPU time for each of `frames`, which `calls` of either side get through."""
    times = {peer: [], ours: []}
    for _ in range(ROUNDS + 1):
        for call, taken in times.items():
            start = sum(os.times()[:4])
            for number in range(calls):
                call(number)
            taken.append((sum(os.times()[:4]) - start) / frames * 1e3)
    slow, fast = (statistics.median(taken[1:]) for taken in times.values())
    print(f"{title:<34} PyTorch {slow:6.3f} ms, gridfuse {fast:6.3f} ms: {slow / fast:4.1f}×, ", end="")
    print(f"and {FRAME_MS / fast:4.0f}× the frame rate", flush=True)


def twin_of(network, retina):
    """The PyTorch network with the same weights, which has to give the same answer."""
    twin = steering_torch.Alvinn(network.hidden, CONTRAST_FLOOR)
    parts = {"weight": "weights", "bias": "bias"}
    names = {name: "{}_{}".format(name.split(".")[0], parts[name.split(".")[1]]) for name in twin.state_dict()}
    twin.load_state_dict({name: torch.tensor(getattr(network, ours)) for name, ours in names.items()})
    (lock, confidence), answer = twin.steer(torch.tensor(retina).float()), steer(network, retina)
    assert abs(lock - answer.curvature / network.full_lock) < 1e-3 and abs(confidence - answer.confidence) < 0.05
    return twin


def main():
    table = Path(os.environ.get("GRIDFUSE_DATA") or sys.exit(__doc__), TABLE)
    drive = open_drive(table)
    lessons = [(image.pixels(), curvature) for image, curvature in drive]
    with patch.object(Learner, "learn", autospec=True, side_effect=Learner.learn) as learn:
        network = offline.train(lambda: lessons, None, drive.full_lock)
    passes = learn.call_count // len(lessons)

    theirs, ours = steering_torch.Learner(), Learner(network.retina, drive.full_lock)
    learning = lambda n: theirs.learn(lessons[n][0], lessons[n][1] / drive.full_lock), lambda n: ours.learn(*lessons[n])
    compare("Learner.learn", *learning, CALLS, CALLS)
    follower = Follower(network)
    twin = twin_of(network, follower.retina.look(lessons[0][0]))
    steering = lambda n: twin.steer(steering_torch.shrunk(lessons[n][0])), lambda n: follower.steer(lessons[n][0])
    compare("Follower.steer", *steering, len(lessons), len(lessons))

    with tempfile.TemporaryDirectory() as scratch:
        weights, file, lines, out = (f"{scratch}/{name}" for name in ("a.pt", "a.json", "a.jsonl", "out"))
        peer, gridfuse = (sys.executable, steering_torch.__file__), (sys.executable, "-m", "gridfuse", "steer")
        train = command(*gridfuse, "train", table, "--hold-out", "0", "--out", file, "--overwrite")
        compare(
            f"steer train, {passes} passes",
            command(*peer, "train", table, str(passes), weights),
            train,
            1,
            len(lessons),
        )
        run = command(*gridfuse, "run", table, "--network", file, "--out", out, "--overwrite")
        compare("steer run", command(*peer, "run", table, weights, lines), run, 1, len(lessons))


if __name__ == "__main__":
    main()
