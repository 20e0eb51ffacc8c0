"""Simulated floors with a known route through them, scanned by a robot whose wheels drift."""

import math
from dataclasses import replace

import numpy as np

from gridfuse import Frame, Scan


def outline(*corners):
    return list(zip(corners, (*corners[1:], corners[0]), strict=True))


def box(centre, width, depth, turn=0.0):
    corners = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    return outline(*(centre + (corners.real * width + 1j * corners.imag * depth) / 2 * np.exp(1j * turn)))


def ring(width, depth, seed=0, spacing=4.0, regular=False):
    """A corridor around a block, with cupboards along it, and a lap of it. `regular` makes them all alike."""
    draw, centre = np.random.default_rng(seed).uniform, complex(width, depth) / 2
    walls = box(centre, width + 2.6, depth + 2.6) + box(centre, width - 2.6, depth - 2.6)
    for start, end in outline(0, width, complex(width, depth), 1j * depth):
        ahead = (end - start) / abs(end - start)
        for along in np.arange(3, abs(end - start) - 3, spacing):
            place, size = complex(along + draw(-1, 1), 1.15 * np.sign(draw(-1, 1))), draw(0.3, 1.2)
            place, size = (along + 1.15j, 0.6) if regular else (place, size)
            walls += box(start + ahead * place, size, 0.3, np.angle(ahead))
    return walls, [0, width, complex(width, depth), 1j * depth]


def hall(seed=0):
    """Crates in a hall, and a route that crosses itself."""
    draw = np.random.default_rng(seed).uniform
    places = [complex(x + draw(-1, 1), y + draw(-1, 1)) for x in range(-4, 37, 8) for y in range(-4, 29, 8)]
    walls = [wall for place in places for wall in box(place, draw(0.3, 3), draw(0.3, 3), draw(0, 3))]
    return walls + box(16 + 12j, 46, 38), [0, 32, 32 + 16j, 8 + 16j, 8, 24, 24 + 24j, 24j, 0, 16]


def corridor():
    return box(0, 600, 2.4), [0, 40]


def driven(corners, step=0.1):
    """Places and headings: straight from corner to corner, turning on the spot."""
    places, yaws = [complex(corners[0])], [np.angle(corners[1] - corners[0])]
    for corner in corners[1:]:
        way = corner - places[-1]
        turn = math.remainder(np.angle(way) - yaws[-1], math.tau)
        turning, going = math.ceil(abs(turn) / step - 1e-9), math.ceil(abs(way) / step)
        yaws += [*(yaws[-1] + np.linspace(0, turn, turning + 1)[1:]), *[yaws[-1] + turn] * going]
        places += [*[places[-1]] * turning, *(places[-1] + np.linspace(0, way, going + 1)[1:])]
    return np.array(places), np.array(yaws)


def by_wheels(places, yaws, bend=0.5, scale=1.02, noise=1.0, seed=0):
    """`bend` is in degrees a metre. Distances and turns are `scale` times too large."""
    normal = np.random.default_rng(seed).normal
    steps, turns = np.diff(places) * np.exp(-1j * yaws[:-1]), np.diff(yaws)
    spread = noise * np.sqrt(np.abs(steps) + np.abs(turns))
    turns = turns * scale + math.radians(bend) * np.abs(steps) + normal(0, 0.01 * spread)
    headings = yaws[0] + np.append(0, np.cumsum(turns))
    steps = (steps * scale + normal(0, 0.01 * spread)) * np.exp(1j * headings[:-1])
    return places[0] + np.append(0, np.cumsum(steps)), headings


def scanned(walls, places, yaws, span=180, beams=181, reach=20.0, noise=0.01, people=(), seed=0):
    """Frames with their true poses, at 10 Hz. Each of `people` is a place and a velocity."""
    normal, angles = np.random.default_rng(seed).normal, np.radians(np.linspace(-span / 2, span / 2, beams))
    fixed, frames = np.array(walls), []
    for number, (place, yaw) in enumerate(zip(places, yaws, strict=True)):
        walkers = [wall for at, speed in people for wall in box(at + speed * number / 10, 0.25, 0.35, 0.5)]
        starts, ends = (np.vstack([fixed, *walkers]) - place).T
        rays, sides = np.exp(-1j * (angles + yaw))[:, None], ends - starts
        across = (rays * sides).imag + 1e-12
        lengths, along = (starts.conj() * sides).imag / across, -(rays * starts).imag / across
        ranges = np.where((lengths > 0) & (along >= 0) & (along <= 1), lengths, np.inf).min(axis=1)
        scan = Scan(ranges + normal(0, noise, beams), angles[0], angles[1] - angles[0], 0.05, reach)
        frames.append(Frame({"lidar": scan}, number / 10))
    return placed(frames, places, yaws)


def placed(frames, places, yaws):
    poses = np.tile(np.eye(4), (len(places), 1, 1))
    poses[:, 0, 0] = poses[:, 1, 1] = np.cos(yaws)
    poses[:, 1, 0], poses[:, 0, 1] = np.sin(yaws), -np.sin(yaws)
    poses[:, 0, 3], poses[:, 1, 3] = places.real, places.imag
    return [replace(frame, pose=pose) for frame, pose in zip(frames, poses, strict=True)]


def places_of(frames):
    return np.array([complex(*frame.pose[:2, 3]) for frame in frames])


def shape_error(found, truth):
    """The furthest that a place is out, once the two routes are laid over each other."""
    found, truth = found - found.mean(), truth - truth.mean()
    return np.abs(found * np.exp(1j * np.angle(np.vdot(found, truth))) - truth).max()


def doubling(found, truth):
    """How far apart two visits to one place are put, at worst."""
    _, first, place = np.unique(np.round(truth * 2), return_index=True, return_inverse=True)
    return np.abs((found - truth) - (found - truth)[first[place]]).max()
