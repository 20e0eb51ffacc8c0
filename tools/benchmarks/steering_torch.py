"""ALVINN in PyTorch, the steering's baseline: the same layers, views a frame, buffer, batch and optimiser.

As a program: `train LIST.csv PASSES WEIGHTS.pt`, or `run LIST.csv WEIGHTS.pt OUT.jsonl`. Its views are shears, and
its buffer is a plain ring, so it does less than gridfuse does.
"""

import csv
import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

VIEWS, POOL, BUFFER, BATCH = 14, 256, 8192, 64
LOCKS = torch.linspace(-1.25, 1.25, 30)
GREY = torch.tensor([0.299, 0.587, 0.114])
torch.set_num_threads(1)  # the fastest, for layers this small


class Alvinn(nn.Module):
    def __init__(self, hidden=4, floor=8.0):
        super().__init__()
        self.hidden, self.steering, self.echo = nn.Linear(960, hidden), nn.Linear(hidden, 30), nn.Linear(hidden, 240)
        self.floor = floor

    def forward(self, retinas):
        rows = retinas - retinas.mean(2, keepdim=True)
        inputs = rows / (rows.square().mean((1, 2), keepdim=True) + self.floor**2).sqrt()
        hidden = self.hidden(inputs.flatten(1)).tanh()
        return self.steering(hidden), self.echo(hidden), functional.avg_pool2d(inputs, 2).flatten(1)

    @torch.inference_mode()
    def steer(self, retina):
        """The steering in full locks, and the confidence."""
        scores, echo, small = self(retina[None])
        return float(scores.softmax(1) @ LOCKS), float(functional.cosine_similarity(echo, small))


def shrunk(pixels, size=(30, 32)):
    return functional.adaptive_avg_pool2d((torch.tensor(pixels).float() @ GREY)[None], size)[0]


class Learner:
    def __init__(self):
        self.network, self.count = Alvinn(), 0
        self.optimiser = torch.optim.Adam(self.network.parameters(), 1e-3, fused=True)
        self.retinas, self.locks = torch.zeros(BUFFER, 30, 32), torch.zeros(BUFFER)
        self.shifts = torch.linspace(-0.2, 0.2, POOL)
        shears = torch.eye(2, 3).repeat(POOL, 1, 1)
        shears[:, 0, 1:] = self.shifts[:, None]
        self.grids = functional.affine_grid(shears, (POOL, 1, 30, 32), align_corners=False)

    def learn(self, pixels, lock):
        views, places = torch.randint(POOL, (VIEWS + 1,)), torch.arange(self.count, self.count + VIEWS + 1) % BUFFER
        image = shrunk(pixels).expand(VIEWS + 1, 1, -1, -1)
        self.retinas[places] = functional.grid_sample(image, self.grids[views], "bilinear", "border", False)[:, 0]
        self.locks[places], self.count = lock + self.shifts[views], self.count + VIEWS + 1
        batch = torch.randint(min(self.count, BUFFER), (BATCH,))
        scores, echo, small = self.network(self.retinas[batch])
        bumps = (-50 * (LOCKS - self.locks[batch, None]).square()).softmax(1)
        self.optimiser.zero_grad()
        (functional.cross_entropy(scores, bumps) + functional.mse_loss(echo, small)).backward()
        self.optimiser.step()


def frames(table):
    with zipfile.ZipFile(table.with_suffix(".zip")) as packed, table.open() as rows:
        for row in csv.DictReader(rows):
            yield np.asarray(Image.open(packed.open(row["file"]))), -float(row["steering"])


def main(job, table, first, second):
    if job == "train":
        learner, lessons = Learner(), list(frames(Path(table)))
        for lesson in lessons * int(first):
            learner.learn(*lesson)
        torch.save(learner.network.state_dict(), second)
    else:
        (network := Alvinn()).load_state_dict(torch.load(first))
        with Path(second).open("w") as lines:
            lines.writelines(json.dumps(network.steer(shrunk(pixels))) + "\n" for pixels, _ in frames(Path(table)))


if __name__ == "__main__":
    main(*sys.argv[1:])
