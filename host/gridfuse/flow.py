"""The heart of `run` and `serve`: frames go over a link, and the scenes that come back go to the sinks."""

from __future__ import annotations

import math
import os
import shlex
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from .classification.naming import Naming
from .interrupts import StopRequest
from .links import open_link
from .links.base import Link
from .links.handshake import MismatchError
from .readings import Frame
from .result_choice import EVERYTHING, ResultChoice
from .results import Scene
from .session import scenes
from .sinks.background import BackgroundSinks
from .sinks.base import Sink
from .sources.base import Live, Source
from .tally import Tally

if TYPE_CHECKING:
    from .display import LiveFeed
    from .lanes.prediction.foresight import Foresight
    from .v2x import Station


@dataclass(frozen=True)
class EdgeChoice:
    link: str = "local"
    threads: int = 1
    results: ResultChoice = EVERYTHING
    classes: bool = True
    model: str | os.PathLike[str] | None = None
    rig_name: str | None = None
    origin: str | None = None
    """The recording that the rig was derived from, if it was. With `rig_name`, it words the advice to flash."""


class Flow:
    """Holds the edge open until it is closed. With `v2x`, the rig's [v2x] table may send and listen."""

    def __init__(
        self, source: Source, choice: EdgeChoice, tally: Tally, v2x: bool, foresight: Foresight | None = None
    ) -> None:
        self._foresight = foresight
        self._rig, self._choice, self._tally = source.rig, choice, tally
        self._live = source if isinstance(source, Live) else None
        self._silent: Sequence[str] = ()
        self.station: Station | None = None
        self.sink_failure: Exception | None = None
        self.sinks_s = 0.0
        self._background: BackgroundSinks | None = None
        self._unanswered = 0
        with ExitStack() as opened:
            self.naming = Naming(source.rig, choice.model, choice.classes, live=bool(self._live))
            opened.callback(self.naming.close)
            self._edge = opened.enter_context(closing(_open(source.rig, choice, self.naming.model)))
            self.naming.share_with(self._edge)
            if v2x and source.rig.v2x:
                from .v2x import Station

                self.station = opened.enter_context(closing(Station(source.rig, live=bool(self._live))))
            self._sender = self.station and _Sender(self.station)
            self.close = opened.pop_all().close

    def pump(
        self,
        frames: Iterable[Frame],
        sinks: Sequence[Sink],
        stop: StopRequest,
        watch: Callable[[Scene | None], object],
        view: LiveFeed | None = None,
    ) -> Exception | None:
        """Pass scenes on until they end, something fails or the user stops it. Returns the source's or link's failure.

        It closes the sinks. `watch` is told of each frame at once; None is one that the link lost.
        """
        urgent = [sink for sink in (view, self._sender) if sink]
        results = scenes(
            self._rig, self._edge, self._counted(frames), self._choice.results, bool(self._live), self.naming.on_edge
        )
        # Predictions need the classes, and the tally needs their risk, so then neither can wait for the sinks' thread.
        finish: Callable[[Scene], Scene] = (lambda scene: scene) if self._foresight else self._labelled
        with closing(BackgroundSinks([*urgent, *sinks], finish)) as background:
            self._background = background
            failure = self._pass_on(results, background, stop, watch, view)
        self.sink_failure, self.sinks_s = background.failure, background.busy_s
        return failure

    def confirm_empty(self, time: float) -> None:
        """For a frame that was not fused, since nothing had moved. V2X messages then keep their times."""
        # A frame that is still with the edge must not be overtaken.
        if self._sender and self._background and self._unanswered == 0:
            self._background.call(partial(self._sender.confirm, time))

    @property
    def dropped(self) -> int:
        return self._tally.dropped + (self._live.dropped if self._live else 0)

    def health(self) -> dict[str, dict[str, Any]]:
        """What is known without asking the edge. Any thread may call it."""
        sensors = self._live.health() if self._live else {sensor.name: {} for sensor in self._rig.sensors}
        return {
            "link": {"name": self._choice.link, "frames": self._tally.frames, "dropped": self.dropped},
            "sensors": {name: counters | {"silent": name in self._silent} for name, counters in sensors.items()},
            "v2x": self.station.health() if self.station else {},
        }

    def edge_health(self) -> dict[str, int | str]:
        try:
            return self._edge.health()
        except (GridfuseError, OSError) as error:
            return {"error": str(error)}

    def _counted(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            self._unanswered += 1
            yield frame

    def _labelled(self, scene: Scene) -> Scene:
        """What came over the radio has its class already, and no cells to look at."""
        if not (remote := tuple(thing for thing in scene.objects if thing.remote)):
            return self.naming.label(scene)
        own = self.naming.label(replace(scene, objects=tuple(thing for thing in scene.objects if not thing.remote)))
        return replace(own, objects=own.objects + remote)

    def _pass_on(
        self,
        results: Iterator[Scene | None],
        sinks: BackgroundSinks,
        stop: StopRequest,
        watch: Callable[[Scene | None], object],
        view: LiveFeed | None,
    ) -> Exception | None:
        tally = self._tally
        try:
            while stop.signal is None and sinks.failure is None:
                with tally.waiting():
                    scene = next(results)
                self._unanswered -= 1
                if scene is None:
                    tally.dropped += 1
                else:
                    if tally.frames == 0:
                        stop.patience = 1  # there is something to save now; a second signal still ends a stuck link
                    scene = self.station.receive(scene) if self.station else scene
                    scene = self._foresight.add_to(self._labelled(scene)) if self._foresight else scene
                    number, self._silent = tally.frames + tally.dropped, scene.silent
                    if view:
                        view.expect(number)
                    sinks.write(number, scene)
                    tally.count(scene)
                watch(scene)
        except StopIteration:
            pass
        except KeyboardInterrupt:
            stop.signal = stop.signal or signal.SIGINT
        except Exception as error:
            return error
        finally:
            stop.patience = math.inf
        return None


class _Sender:
    """The station as a sink. The flow closes the station itself."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._latest: Scene | None = None

    def write(self, frame_number: int, scene: Scene) -> None:
        self._station.write(frame_number, scene)
        self._latest = scene

    def confirm(self, time: float) -> None:
        if self._latest and not self._latest.objects:
            self._station.write(0, replace(self._latest, time=time))

    def close(self) -> None:
        pass


def _open(rig: Rig, choice: EdgeChoice, model: Path | None) -> Link:
    try:
        return open_link(choice.link, rig, choice.threads, model)
    except MismatchError as error:
        first = f"gridfuse init {shlex.quote(choice.origin)} --out rig.toml" if choice.origin else ""
        name = shlex.quote(choice.rig_name) if choice.rig_name else "rig.toml" if choice.origin else "RIG"
        raise MismatchError(error.difference, error.board, name, first, error.link) from None
