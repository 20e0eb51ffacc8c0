"""Runs sinks on a thread of their own, so that compressing and writing overlap with fusion."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from ..results import Scene
from .base import Sink

_BACKLOG = 8


class BackgroundSinks:
    """A sink made of sinks. The first failure is kept in `failure`, and the other sinks still get what was sent."""

    def __init__(self, sinks: Sequence[Sink], prepare: Callable[[Scene], Scene] = lambda scene: scene) -> None:
        """`prepare` finishes each scene, in order and on a further thread, while the sinks write the one before."""
        self._prepare, self._preparer = prepare, ThreadPoolExecutor(1, "gridfuse finisher")
        self.busy_s = 0.0
        self.failure: Exception | None = None
        self._sinks = sinks
        self._scenes: queue.Queue[tuple[int, Scene, Future[Scene]] | Callable[[], None] | None] = queue.Queue(_BACKLOG)
        self._thread = threading.Thread(target=self._work, name="gridfuse sinks", daemon=True)
        self._thread.start()

    def write(self, frame_number: int, scene: Scene) -> None:
        self._scenes.put((frame_number, scene, self._preparer.submit(self._prepare, scene)))

    def call(self, action: Callable[[], None]) -> None:
        """On the sinks' thread, after the scenes that were written before."""
        self._scenes.put(action)

    def close(self) -> None:
        self._scenes.put(None)
        self._thread.join()
        self._preparer.shutdown()

    def _work(self) -> None:
        working = list(self._sinks)
        while item := self._scenes.get():
            if callable(item):
                self._succeeds(item)
                continue
            frame_number, scene, prepared = item
            try:
                scene = prepared.result()
            except Exception as error:
                self.failure = self.failure or error
            working = [sink for sink in working if self._succeeds(partial(sink.write, frame_number, scene))]
        for sink in self._sinks:
            self._succeeds(sink.close)

    def _succeeds(self, action: Callable[[], None]) -> bool:
        started = time.perf_counter()
        try:
            action()
        except Exception as error:
            self.failure = self.failure or error
            return False
        finally:
            self.busy_s += time.perf_counter() - started
        return True
