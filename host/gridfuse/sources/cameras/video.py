"""A video file. Its times are read without decoding; a picture is decoded by the thread that asks for it."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from gridfuse_codegen.camera import MAX_IMAGE_SIDE
from gridfuse_codegen.errors import GridfuseError

from ...readings import Image, Pixels
from .opencv import opencv, size_of

_SAME_MS = 0.5
_SEEK_BEYOND_MS = 5000.0
_SEEK_EARLY_MS = 200.0


class Video:
    def __init__(self, path: Path) -> None:
        path.open("rb").close()  # OpenCV would not say why it cannot
        self._path, self._cv2, self._threads = path, opencv(), threading.local()
        self._counted = False
        packets, times = self._capture(self._cv2.CAP_PROP_FORMAT, -1), []
        width, height = size_of(packets)
        if max(width, height) > MAX_IMAGE_SIDE:
            raise GridfuseError(f"{path}: it is {width}×{height}; the limit is {MAX_IMAGE_SIDE} a side")
        while packets.grab():
            times.append(self._place(packets))
        self._times = sorted({time for time in times if time > -_SAME_MS})
        if not self._times:
            raise GridfuseError(f"{path}: not a video that OpenCV can read, or cut off before its index")
        if 2 * len(set(times)) <= len(times):
            raise GridfuseError(f"{path}: its pictures have no times; copy the stream into an MP4 or Matroska file")
        # AVI holds only the times of decoding, which run late where pictures are reordered. Its rate is constant.
        self._counted = path.suffix.lower() == ".avi" and self._place(self._rewound()) > self._times[0] + _SAME_MS

    def images(self, start: float) -> Iterator[Image]:
        """`start` is the time at which the video begins."""
        return (Image(start + time / 1000, partial(self._pixels, time)) for time in self._times)

    def _capture(self, *settings: int) -> Any:
        return self._cv2.VideoCapture(str(self._path), self._cv2.CAP_FFMPEG, list(settings))

    def _place(self, capture: Any) -> float:
        """The time of the picture that was grabbed last, in milliseconds."""
        if self._counted:
            return self._times[min(max(int(capture.get(self._cv2.CAP_PROP_POS_FRAMES)), 1), len(self._times)) - 1]
        return float(capture.get(self._cv2.CAP_PROP_POS_MSEC))

    def _pixels(self, time: float) -> Pixels:
        # Each thread has a decoder of its own, so that two at different places do not seek to and fro.
        capture = getattr(self._threads, "capture", None) or self._rewound()
        if not -_SAME_MS <= time - self._place(capture) < _SEEK_BEYOND_MS:
            capture.set(self._cv2.CAP_PROP_POS_MSEC, max(time - _SEEK_EARLY_MS, 0.0))
            if not capture.grab() or self._place(capture) > time + _SAME_MS:  # it seeks by the mean rate
                capture = self._rewound()
        while self._place(capture) < time - _SAME_MS and capture.grab():
            pass
        decoded, picture = capture.retrieve()
        if not decoded or abs(self._place(capture) - time) > _SAME_MS:
            raise GridfuseError(f"{self._path}: the picture at {time / 1000:.3f} s cannot be decoded")
        pixels: Pixels = self._cv2.cvtColor(picture, self._cv2.COLOR_BGR2RGB)
        return pixels

    def _rewound(self) -> Any:
        self._threads.capture = capture = self._capture()
        capture.grab()
        return capture
