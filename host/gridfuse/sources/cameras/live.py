"""V4L2 and RTSP cameras. Each has a thread that keeps its latest pictures; a frame takes what is there."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gridfuse_codegen.camera import MAX_IMAGE_SIDE, Camera
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.settings import without_credentials

from ...readings import Frame, Image
from ..live.driver import RETRY_S
from .matching import with_images
from .opencv import opencv, size_of

OPEN_WAIT_S, READ_WAIT_S = 6.0, 2.0
MAX_DELAY_S = 1.0
"""The most that time_offset may state."""
LATE_S, LATE_FOR_S = 0.1, 2.0
"""A stream whose pictures all come so late for so long is opened afresh, which empties its buffers."""
KEPT = 12
_CLOCK_DRIFT = 1e-3
_log = logging.getLogger("gridfuse")


class StreamClock:
    """From a stream's own times to time.monotonic(). The picture that was least delayed says how to read them."""

    def __init__(self) -> None:
        self._last, self._offset = (math.inf, 0.0), 0.0
        self._caught_up = False

    def taken(self, stamp: float, arrived: float) -> float | None:
        """None for the old pictures that a stream starts with, which come faster than they were taken."""
        step, waited = stamp - self._last[0], arrived - self._last[1]
        if step > 0:
            self._offset = min(arrived - stamp, self._offset + _CLOCK_DRIFT * waited)
            self._caught_up |= waited > 0.8 * step
        else:
            self._offset, self._caught_up = arrived - stamp, math.isfinite(step)
        self._last = stamp, arrived
        return stamp + self._offset if self._caught_up else None


class LiveCamera:
    """A Finder. `lead` gives the run's clock less time.monotonic()."""

    def __init__(self, camera: Camera, lead: Callable[[], float]) -> None:
        self.camera, self._lead, self._cv2 = camera, lead, opencv()
        self._address = without_credentials(camera.source or "")
        self._latest: deque[tuple[float, Any]] = deque(maxlen=KEPT)
        self._received = self._outages = self.frames_with = self.frames_without = 0
        self._fault = self._last_fault = ""
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work, name="gridfuse camera", daemon=True)
        self._thread.start()

    def __call__(self, frame_time: float) -> Image | None:
        shift, cv2 = self._lead() + self.camera.time_offset, self._cv2
        if not (latest := self._latest.copy()):
            return None
        taken, picture = min(latest, key=lambda entry: abs(entry[0] + shift - frame_time))
        return Image(taken + shift, lambda: cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))

    def health(self) -> dict[str, int | str]:
        counts = {"images": self._received, "frames_without_image": self.frames_without, "silences": self._outages}
        return {"source": self._address, **counts}

    def notes(self) -> list[str]:
        frames, cause = self.frames_with + self.frames_without, self._last_fault and f": {self._last_fault}"
        text = f"camera {self.camera.name!r} had no image for {self.frames_without} of {frames} frames{cause}"
        return [text] if self.frames_without else []

    def stop(self) -> None:
        self._stop.set()

    def wait(self) -> None:
        self._thread.join(OPEN_WAIT_S + READ_WAIT_S)

    def _work(self) -> None:
        while not self._stop.is_set():
            try:
                fault = self._receive()
            except self._cv2.error:
                fault = "sent something that cannot be decoded"
            if not self._stop.is_set():
                self._outages += not self._fault
                if (fault := f"{self._address} {fault}") != self._fault:
                    _log.warning("camera %r: %s; trying again", self.camera.name, fault)
                self._fault = self._last_fault = fault
            self._stop.wait(RETRY_S)

    def _receive(self) -> str:
        """Keeps pictures until something is wrong, and says what."""
        capture, clock, punctual = self._opened(), StreamClock(), math.inf
        try:
            if not capture.isOpened():
                return "cannot be opened; check the address, the password or permissions, and that it is on"
            if max(size_of(capture)) > MAX_IMAGE_SIDE:
                return f"sends pictures of more than {MAX_IMAGE_SIDE} a side, which is the limit"
            while not self._stop.is_set() and capture.grab():
                arrived = time.monotonic()
                taken = clock.taken(capture.get(self._cv2.CAP_PROP_POS_MSEC) / 1000, arrived)
                if taken is None:
                    continue
                punctual = arrived if arrived - taken < LATE_S else min(punctual, arrived)
                if arrived - punctual > LATE_FOR_S:
                    return "falls behind; choose a smaller stream"
                decoded, picture = capture.retrieve()
                if not decoded:
                    break
                if misfit := self.camera.misfit(picture.shape[1], picture.shape[0]):
                    return f"does not fit: {misfit}"
                self._latest.append((taken, picture))
                self._received += 1
                if self._fault:
                    self._fault = ""
                    _log.warning("camera %r is back", self.camera.name)
            return "stopped sending"
        finally:
            capture.release()

    def _opened(self) -> Any:
        cv2, (width, height) = self._cv2, self.camera.size
        kind, _, place = (self.camera.source or "").partition(":")
        if kind.lower() == "v4l2":
            capture = cv2.VideoCapture(place, cv2.CAP_V4L2)
            # Uncompressed, USB 2 carries only a few large pictures a second. A device keeps what it cannot change.
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
            return capture
        settings = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, int(OPEN_WAIT_S * 1000)]
        settings += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, int(READ_WAIT_S * 1000)]
        settings += [cv2.CAP_PROP_N_THREADS, 1]  # each further thread holds a picture back
        return cv2.VideoCapture(f"{kind.lower()}:{place}", cv2.CAP_FFMPEG, settings)


class LiveCameras:
    """Those of a rig."""

    def __init__(self, cameras: Sequence[Camera], lead: Callable[[], float], notes: list[str]) -> None:
        for camera in cameras:
            if not camera.live:
                notes.append(f"camera {camera.name!r} has no images: live, its source must be v4l2:... or rtsp://...")
            elif abs(camera.time_offset) > MAX_DELAY_S:
                raise GridfuseError(f"camera {camera.name!r}: a live camera's time_offset is at most {MAX_DELAY_S:g} s")
        self._running = {camera: LiveCamera(camera, lead) for camera in cameras if camera.live}

    def added_to(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        for frame in with_images(frames, self._running, [], live=True) if self._running else frames:
            for camera, running in self._running.items():
                running.frames_with += camera.name in frame.images
                running.frames_without += camera.name not in frame.images
            yield frame

    def notes(self) -> list[str]:
        return [note for running in self._running.values() for note in running.notes()]

    def health(self) -> dict[str, dict[str, int | str]]:
        return {f"camera {camera.name}": running.health() for camera, running in self._running.items()}

    def close(self) -> None:
        for running in self._running.values():
            running.stop()
        for running in self._running.values():
            running.wait()
