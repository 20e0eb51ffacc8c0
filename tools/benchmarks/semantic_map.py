"""Semantic mapping against OpenCV warps, numpy votes and a library graph cut.

Both sides map the same simulated label pictures of 480 × 240 onto flat ground, in cells of 0.1 m out to 20 m.
The baseline's graph cut is PyMaxflow's, a GPL package that is no dependency.
"""

import math
from functools import cache, partial
from itertools import islice

import cv2
import numpy as np

from gridfuse.evaluation.semantic_drives import recognised, survey_rig
from gridfuse.semantics.classes import CAMVID
from gridfuse.semantics.mapping.labelling import smoothed
from gridfuse.semantics.mapping.manifest import TILE
from gridfuse.semantics.mapping.projection import Projector
from gridfuse.semantics.mapping.settings import Settings
from gridfuse.semantics.mapping.votes import GROUND, Ballot
from gridfuse.sim import make_scenario
from gridfuse.sources.transforms import SENSOR_TO_OPTICAL

from .inputs import to_and_fro
from .timing import Case, each

VIEWS, SIDE = 40, 2048
SETTINGS = Settings(CAMVID)
RIG = survey_rig(0.1, 512, 480, (0,))
CAMERA = RIG.cameras[0]


def our_votes(views, projector):
    ballot = Ballot(len(CAMVID))
    for labels, pose in views:
        projector.vote(ballot, labels, pose, pose)
    return ballot


def opencv_votes(views):
    """One warp a view, of only the box around what the camera sees, and unweighted votes."""
    votes, cell = np.zeros((len(CAMVID), SIDE, SIDE), np.uint16), SETTINGS.resolution
    lens = np.array([[CAMERA.focal[0], 0, CAMERA.centre[0]], [0, CAMERA.focal[1], CAMERA.centre[1]], [0, 0, 1]])
    to_image = lens @ (SENSOR_TO_OPTICAL @ np.linalg.inv(CAMERA.mount))[:3][:, [0, 1, 3]]
    rim = SETTINGS.reach * np.exp(1j * np.linspace(-math.pi / 4, math.pi / 4, 9))
    fan = np.array([[*rim.real, 0], [*rim.imag, 0], [1] * 10])
    for labels, pose in views:
        to_world = pose[[0, 1, 3]][:, [0, 1, 3]]
        outline = ((to_world @ fan)[:2].T / cell).round().astype(np.int32)
        left, bottom, width, height = cv2.boundingRect(outline)
        from_cells = np.array([[cell, 0, (left + 0.5) * cell], [0, cell, (bottom + 0.5) * cell], [0, 0, 1]])
        homography = to_image @ np.linalg.inv(to_world) @ from_cells
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        above = cv2.warpPerspective(labels, homography, (width, height), flags=flags, borderValue=255)
        inside = cv2.fillConvexPoly(np.zeros_like(above), outline - (left, bottom), 1)
        rows, columns = np.nonzero(inside & (above != 255))
        votes[above[rows, columns], rows + bottom + SIDE // 2, columns + left + SIDE // 2] += 1
    return votes


def library_cut(votes):
    from maxflow.fastmin import aexpansion_grid

    costs = -np.log(votes.transpose(1, 2, 0) + 2.0)
    return aexpansion_grid(np.ascontiguousarray(costs, np.float64), 1.2 * (1 - np.eye(len(votes))), max_cycles=2)


@cache
def street_views():
    moments = islice(make_scenario("street").simulation(RIG).moments(), VIEWS)
    return [(recognised(m.views[CAMERA.name], 0.8, (n,))[..., 0].copy(), m.frame.pose) for n, m in enumerate(moments)]


def votes(count):
    cv2.setNumThreads(1)
    views = to_and_fro(street_views(), count)
    yield Case(partial(our_votes, views, Projector(CAMERA, SETTINGS)), lambda: partial(opencv_votes, views))


def crf(count):
    ballot, nothing = our_votes(street_views(), Projector(CAMERA, SETTINGS)), np.zeros((TILE, TILE), bool)
    fullest = sorted((votes.counts[GROUND, :-1].astype(np.float32) for votes in ballot.values()), key=np.sum)[-2:]
    tiles = to_and_fro(fullest, count)
    yield Case(
        each(lambda votes: smoothed(votes, nothing, SETTINGS.resolution), tiles), lambda: each(library_cut, tiles)
    )
