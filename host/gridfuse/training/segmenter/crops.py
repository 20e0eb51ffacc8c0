"""Draws training crops that look as if another camera had taken them on another day."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from ...readings import Pixels
from ...semantics.classes import ClassSet

Ids = NDArray[np.uint8]
Floats = NDArray[np.float32]

HEIGHT, WIDTH = 224, 256
ZOOMS = (0.75, 1.9)
AIMED_SHARE, SHADOWED_SHARE, PASTED_SHARE = 0.4, 0.35, 0.3
_AIMING_STRIDE = 4


class Crops:
    def __init__(self, examples: Sequence[tuple[Pixels, Ids]], classes: ClassSet) -> None:
        self._examples, self._classes = examples, classes
        counts = np.array([np.bincount(ids.ravel(), minlength=256)[: len(classes)] for _, ids in examples])
        self.shares: NDArray[np.float64] = counts.sum(0) / counts.sum()
        self._areas = np.sqrt(counts)
        self._rarities = np.where(self.shares > 0, (self.shares + 1e-3) ** -0.5, 0)
        self._noise = np.random.default_rng(0).standard_normal((2 * HEIGHT, 2 * WIDTH, 3), np.float32)

    def draw(self, random: np.random.Generator) -> tuple[Floats, Ids]:
        """RGB in 0..1, and its class ids. Many crops are aimed at a rare class."""
        aim = None
        if random.random() < AIMED_SHARE:
            aim = int(random.choice(len(self._classes), p=self._rarities / self._rarities.sum()))
        rgb, ids = self._cut(aim, random)
        if random.random() < PASTED_SHARE:
            rgb, ids = self._with_strangers(rgb, ids, random)
        colours = rgb.astype(np.float32) / np.float32(255)
        if random.random() < SHADOWED_SHARE:
            colours *= _shadows(random)
        return self._relit(colours, random), ids

    def _cut(self, aim: int | None, random: np.random.Generator) -> tuple[Pixels, Ids]:
        chances = None if aim is None else self._areas[:, aim] / self._areas[:, aim].sum()
        rgb, ids = self._examples[random.choice(len(self._examples), p=chances)]
        zoom = ZOOMS[0] * (ZOOMS[1] / ZOOMS[0]) ** (random.random() ** 1.3)
        whole = np.array(ids.shape[::-1])
        size = np.minimum(np.array([WIDTH * random.uniform(0.87, 1.15), HEIGHT]) / zoom, whole)
        # Corners are drawn from past the edges and pushed back, or the picture's rim would seldom be seen.
        corner = random.uniform(-0.15, 1.15, 2) * (whole - size)
        if aim is not None and (places := np.argwhere(ids[::_AIMING_STRIDE, ::_AIMING_STRIDE] == aim)).size:
            corner = random.choice(places)[::-1] * _AIMING_STRIDE - random.uniform(0.15, 0.85, 2) * size
        corner = np.clip(corner, 0, whole - size)
        (left, top), (right, bottom) = corner, np.minimum(corner + size, whole)
        box, step = (left, top, right, bottom), random.choice((1, -1))
        return (
            np.asarray(Image.fromarray(rgb).resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC, box))[:, ::step],
            np.asarray(Image.fromarray(ids).resize((WIDTH, HEIGHT), Image.Resampling.NEAREST, box))[:, ::step],
        )

    def _with_strangers(self, rgb: Pixels, ids: Ids, random: np.random.Generator) -> tuple[Pixels, Ids]:
        """Pastes in a rare class from another picture, so that it is known by its looks and not by its street."""
        aim = int(random.choice(len(self._classes), p=self._rarities**2 / (self._rarities**2).sum()))
        other_rgb, other_ids = self._cut(aim, random)
        taken = other_ids == aim
        return np.where(taken[..., None], other_rgb, rgb), np.where(taken, other_ids, ids)

    def _relit(self, colours: Floats, random: np.random.Generator) -> Floats:
        colours **= np.float32(np.exp(random.uniform(-0.55, 0.5)))
        saturation = np.exp(random.uniform(-0.7, 0.7))
        mixing = saturation * np.eye(3) + (1 - saturation) / 3 + random.normal(0, 0.025, (3, 3))
        gain = np.exp(random.uniform(-0.5, 0.5)) * random.uniform(0.93, 1.07, 3)
        top, left = random.integers((HEIGHT, WIDTH))
        noise = self._noise[top : top + HEIGHT, left : left + WIDTH] * np.float32(0.025 * random.random() ** 3)
        return np.asarray(np.clip(colours @ (mixing * gain).astype(np.float32) + noise, 0, 1), np.float32)


def _shadows(random: np.random.Generator) -> Floats:
    """The hard, bluish shadows of a sunny day, as a factor for each pixel's colours."""
    size = np.array([WIDTH, HEIGHT]) // 2
    mask = Image.new("L", tuple(size))
    for _ in range(random.integers(1, 6)):
        reach = size * random.uniform((0.2, 0.03), (0.7, 0.3))
        corners = random.random(2) * size + random.normal(size=(random.integers(3, 8), 2)) * reach
        ImageDraw.Draw(mask).polygon(corners.ravel().tolist(), 255)
    cover = np.asarray(mask.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR), np.float32)[..., None] / 255
    light = random.uniform(0.25, 0.7) * (1 + random.uniform(0, 0.2) * np.array([-1, 0, 1]))
    return np.asarray(1 - cover * (1 - light).astype(np.float32), np.float32)
