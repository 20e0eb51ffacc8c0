"""A rig's V2X station: a stage that adds what is received to each scene, and a sink that sends."""

from __future__ import annotations

import secrets
import threading
from contextlib import ExitStack, closing

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig
from gridfuse_codegen.settings import validate
from gridfuse_codegen.v2x_settings import V2xSettings

from ..planar import position_of
from ..results import Scene
from ..sources.motion.gps import open_gps
from . import uper
from .inbox import Inbox
from .locator import Locator, Whereabouts
from .merging import Merger
from .messages import STATION_TYPES
from .radio import Listener, Transmitter
from .sender import Sender

_REMEMBERED_SCENES = 32


def with_options(rig: Rig, **options: object) -> Rig:
    """The rig, with those of `options` that are not None in its [v2x] table. `gps` replaces a surveyed position."""
    given = {key: value for key, value in options.items() if value is not None}
    if not given:
        return rig
    table = rig.to_dict().get("v2x", {})
    if "gps" in given:
        table.pop("position", None)
    return rig.model_copy(update={"v2x": validate(V2xSettings, table | given, "[v2x]")})


def station_id(settings: V2xSettings) -> int:
    """Unless it is given, a new one at each start, so that it does not identify a vehicle for good."""
    return secrets.randbits(32) if settings.station_id is None else settings.station_id


class Station:
    """`receive` and `write` may be called on different threads. Without `live`, scene times are taken as UTC."""

    def __init__(self, rig: Rig, live: bool = False) -> None:
        if (settings := rig.v2x) is None:
            raise GridfuseError("the rig has no [v2x] table")
        self.id, self._settings = station_id(settings), settings
        with ExitStack() as opened:
            if settings.send or settings.listen:
                uper.types()  # now, since frames would be dropped meanwhile
            self._transmitter = opened.enter_context(closing(Transmitter(settings.send))) if settings.send else None
            self._listener = opened.enter_context(closing(Listener(settings.listen))) if settings.listen else None
            gps = settings.gps and opened.enter_context(closing(open_gps(settings.gps, settings.gps_baud)))
            self._opened = opened.pop_all()
        self._locator = Locator(settings, gps or None, live)
        self._located: dict[float, Whereabouts | None] = {}
        self._lock = threading.Lock()
        self._sender = Sender(rig, self.id, STATION_TYPES[settings.kind])
        self._inbox, self._merger = Inbox(self.id), Merger(rig)
        self._counts = dict.fromkeys(("sent_cpm", "sent_cam", "unsent"), 0)

    def receive(self, scene: Scene) -> Scene:
        """The scene with the received objects among its own, and in its risk."""
        where = self._locate(scene, anew=True)
        if self._listener is None:
            return scene
        if where is None:
            self._inbox.counts["unplaced"] += sum(1 for _ in self._listener.waiting())
            return scene
        here = where.tie.degrees_at(position_of(scene.pose))
        self._inbox.expire(where.time_ms)
        for packet in self._listener.waiting():
            self._inbox.take(packet, where.time_ms, here)
        return self._merger.merged(scene, where, self._inbox.entries.values())

    def write(self, frame_number: int, scene: Scene) -> None:
        """Sends the CAM and the CPM that are due."""
        if self._transmitter is None:
            return
        if (where := self._locate(scene)) is None:
            self._counts["unsent"] += 1
            return
        for name, packet in self._sender.packets(scene, where):
            self._counts[f"sent_{name}"] += self._transmitter.send(packet)

    def health(self) -> dict[str, int | str]:
        health: dict[str, int | str] = {"station_id": self.id, "position": self._locator.trouble or "known"}
        if self._transmitter:
            health |= {**self._counts, "send_errors": self._transmitter.errors}
        if self._listener:
            health |= {"stations": len(self._inbox.peers), **self._inbox.counts}
        return health

    @property
    def notes(self) -> list[str]:
        notes, counts = list[str](), self._inbox.counts
        if self._locator.trouble and (self._transmitter or self._listener):
            notes.append(f"V2X is silent and deaf while the station cannot be placed: {self._locator.trouble}")
        if self._transmitter and self._transmitter.errors:
            notes.append(f"V2X: sending to {self._settings.send} failed: {self._transmitter.last_error}")
        if counts["dropped_stale"] + counts["dropped_implausible"] > counts["received"]:
            notes.append("V2X: most messages were stale or implausible; check the stations' clocks and positions")
        return notes

    def close(self) -> None:
        self._opened.close()

    def _locate(self, scene: Scene, anew: bool = False) -> Whereabouts | None:
        with self._lock:
            if anew or scene.time not in self._located:
                self._located[scene.time] = self._locator.locate(scene)
                if len(self._located) > _REMEMBERED_SCENES:
                    del self._located[next(iter(self._located))]
            return self._located[scene.time]
