"""Scores the marking detector on TuSimple's images, follows it through the Udacity clip, and draws both.

python tools/lane_markings.py DATA/vision OUT

Neither set has a calibration. Each camera is set once, from where the lanes meet and a lane's width of 3.66 m.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from gridfuse.evaluation.ralph import own_line
from gridfuse.lanes.localisation.detector import MarkingDetector
from gridfuse.lanes.localisation.top_view import COLUMNS, TopView
from gridfuse.readings import Pixels
from gridfuse.steering.ralph.calibration import camera_of

TOLERANCE, BRIGHTER = 20, 1.25


def visible_paint(pixels: Pixels, labels: Pixels, view: TopView) -> np.ndarray:
    """Labels run on through gaps and vehicles. One in each row counts if it is within the view from above, and the
    brightest 3 pixels within the tolerance are a quarter brighter than the median of the road on each side of it."""
    grey = cv2.blur(pixels[..., :2].mean(axis=2), (3, 1))
    seen = np.flatnonzero(view.shares >= 0)
    outline = cv2.convexHull(view.pixels(view.places(*np.divmod(seen, COLUMNS))))
    found = []
    for line in np.unique(labels)[1:]:
        for row in np.flatnonzero((labels == line).any(axis=1)):
            column = round(np.flatnonzero(labels[row] == line).mean())
            if 3 * TOLERANCE <= column < grey.shape[1] - 3 * TOLERANCE:
                left, middle, right = np.split(grey[row, column - 3 * TOLERANCE : column + 3 * TOLERANCE], 3)
                inside = cv2.pointPolygonTest(outline, (column, int(row)), False) >= 0
                if inside and middle.max() >= BRIGHTER * max(np.median(left), np.median(right)):
                    found.append((column, row))
    return np.array(found)


def near(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.norm(points[:, None] - others, axis=2).min(axis=1) <= TOLERANCE)


def overlay(pixels: Pixels, *layers: tuple[np.ndarray, str]) -> Image.Image:
    picture = Image.fromarray(pixels)
    for points, colour in layers:
        for x, y in points:
            ImageDraw.Draw(picture).ellipse([x - 2, y - 2, x + 2, y + 2], colour)
    return picture


def sheet(pictures: list[Image.Image], path: Path) -> None:
    cells = [np.array(picture.resize((800, 450))) for picture in pictures]
    Image.fromarray(np.vstack([np.hstack(cells[n : n + 2]) for n in range(0, len(cells), 2)])).save(path)


def tusimple(folder: Path, out: Path) -> dict[str, float]:
    detector = MarkingDetector(camera_of((1280, 720), 1000, (655, 235), 1.6))
    right, recalled, pictures = [], [], []
    for path in sorted(folder.glob("*.jpg")):
        pixels = np.array(Image.open(path))
        labels = np.array(Image.open(path.with_name(f"{path.stem}_lanes.png")).convert("L"))
        sighting = detector.detect(pixels)
        found, paint = sighting.view.pixels(sighting.points), visible_paint(pixels, labels, sighting.view)
        right.append(near(found, np.argwhere(labels)[:, ::-1]))
        recalled.append(near(paint, found))
        layers = (paint[~recalled[-1]], "blue"), (found[right[-1]], "lime"), (found[~right[-1]], "red")
        pictures.append(overlay(pixels, *layers))
    sheet(pictures, out / "tusimple.png")
    precision, recall = np.concatenate(right).mean(), np.concatenate(recalled).mean()
    return {"precision": precision, "recall": recall, "f1": 2 * precision * recall / (precision + recall)}


def udacity(clip: Path, out: Path) -> dict[str, float]:
    detector, video = MarkingDetector(camera_of((960, 540), 870, (480, 305), 1.25)), cv2.VideoCapture(str(clip))
    lines: list[list[float]] = []
    pictures = []
    while (frame := video.read()[1]) is not None:
        sighting = detector.detect(pixels := np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), np.uint8))
        if len(lines) % 60 == 0:
            pictures.append(overlay(pixels, (sighting.view.pixels(sighting.points), "red")))
        lines.append([own_line(sighting, 1), own_line(sighting, -1)])
    sheet(pictures, out / "udacity.png")
    steps, widths = np.abs(np.diff(lines, axis=0)), -np.diff(lines, axis=1)
    return {
        "frames": len(lines),
        "both_lines_found": np.isfinite(widths).mean(),
        "step_rms": np.sqrt(np.nanmean(steps**2)),
        "step_max": np.nanmax(steps),
        "width": np.nanmean(widths),
        "width_deviation": np.nanstd(widths),
    }


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    out.mkdir(parents=True, exist_ok=True)
    print("TuSimple", json.dumps(tusimple(data / "tusimple-sample", out)))
    print("Udacity", json.dumps(udacity(data / "udacity-highway/solidWhiteRight.mp4", out)))
