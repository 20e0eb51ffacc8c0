"""Random changes that make clean samples look like those of a run on another day."""

from io import BytesIO

import numpy as np
from PIL import Image

from ...readings import Pixels
from .samples import Floats

LARGEST_SIDE = 128
LOOSE_SHARE, FAR_SHARE = 0.15, 0.35
UNTRACKED_SHARE = 0.2


def shrunk(picture: Pixels) -> Pixels:
    """No larger than augmentation can use, since training holds every picture in memory."""
    image = Image.fromarray(picture)
    image.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    return np.asarray(image)


def vary_picture(picture: Pixels, random: np.random.Generator) -> Pixels:
    return _relight(_rescale(_reframe(picture, random), random), random)[:, :: random.choice((1, -1))]


def side_by_side(first: Pixels, second: Pixels, random: np.random.Generator) -> Pixels:
    """Blends the second picture into the first's right edge. Two people make a crowd."""
    height = len(first)
    width = max(round(second.shape[1] * height / len(second)), 1)
    second = np.asarray(Image.fromarray(second).resize((width, height), Image.Resampling.BICUBIC))
    overlap = int(min(first.shape[1], width) * random.uniform(0.3, 0.8))
    start = first.shape[1] - overlap
    fade = np.clip(np.linspace(-2, 3, overlap), 0, 1)[:, None]
    seam = (first[:, start:] * (1 - fade) + second[:, :overlap] * fade).astype(np.uint8)
    return np.hstack([first[:, :start], seam, second[:, overlap:]])


def _reframe(picture: Pixels, random: np.random.Generator) -> Pixels:
    """Moves each edge. A tracked box is sometimes far off: too tall for a car, or on one side of it only."""
    height, width = picture.shape[:2]
    least, most = (-0.2, 0.3) if random.random() < LOOSE_SHARE else (-0.07, 0.04)
    moves = np.trunc(random.uniform(least, most, (2, 2)) * [[height], [width]]).astype(int)
    (top, bottom), (left, right) = np.maximum(-moves, 0)
    kept = picture[top : height - bottom, left : width - right]
    return np.pad(kept, [*np.maximum(moves, 0).tolist(), (0, 0)], "edge")


def _rescale(picture: Pixels, random: np.random.Generator) -> Pixels:
    """Stretches a little, and sometimes shrinks as distance would, with the marks that JPEG leaves on small things."""
    height, width = picture.shape[:2]
    scale = min(1, 20 * 3.5 ** random.random() / height) if random.random() < FAR_SHARE else 1
    size = max(round(width * scale * random.uniform(0.92, 1.08)), 1), max(round(height * scale), 1)
    image = Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC)
    if scale == 1:
        return np.asarray(image)
    image.save(packed := BytesIO(), "JPEG", quality=int(random.integers(65, 96)))
    return np.asarray(Image.open(packed))


def _relight(picture: Pixels, random: np.random.Generator) -> Pixels:
    colours = picture.astype(np.float32) / 255
    if random.random() < 0.3:
        colours = colours[..., random.permutation(3)]
    colours **= np.exp(random.uniform(-0.6, 0.4))
    grey = colours.mean(2, keepdims=True)
    colours = grey + (colours - grey) * random.uniform(0.3, 1.4)
    gain = np.exp(random.uniform(-0.4, 0.5)) * random.uniform(0.93, 1.07, 3)
    return np.asarray(np.clip(colours * gain * 255, 0, 255), np.uint8)


def vary_patches(patches: Floats, motions: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Mirrors and shifts a batch, and hides some of its tracks, so that a single scan can be classified too."""
    mirrored = patches[..., :: random.choice((1, -1)), :: random.choice((1, -1))]
    shifted = np.roll(mirrored, random.integers(-1, 2, 2), (2, 3))
    noisy = np.where(motions < 0, motions, motions * random.uniform(0.9, 1.1, motions.shape))
    noisy[random.random(len(noisy)) < UNTRACKED_SHARE] = -1
    return shifted, noisy.astype(np.float32)
