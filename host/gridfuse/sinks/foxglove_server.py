"""Serves a run's topics to Foxglove, on loopback only."""

from __future__ import annotations

import threading

import numpy as np

from gridfuse_codegen.errors import GridfuseError, missing_extra
from gridfuse_codegen.rig import Rig

from ..results import Scene
from . import ros_messages
from .ros_topics import TYPES, RosTopics

try:
    import foxglove
    from foxglove.websocket import Capability
except ImportError as error:
    raise missing_extra(f"--foxglove needs foxglove-sdk ({error})", "foxglove") from None

HOST = "127.0.0.1"
GOODBYE_SECONDS = 0.5
BACKLOG = 64
"""Messages that wait for one client. Beyond that it loses the oldest, and the run goes on."""


class FoxgloveSink:
    def __init__(self, port: int, rig: Rig) -> None:
        if not 0 < port < 65536:
            raise GridfuseError(f"the Foxglove port must be from 1 to 65535, not {port}")
        self._topics = RosTopics(mounts=[np.array(sensor.mount) for sensor in rig.sensors])
        self._context = context = foxglove.Context()  # its channels close when it is collected
        self._channels = {
            topic: foxglove.Channel(topic, schema=_schema(kind), message_encoding="cdr", context=context)
            for topic, kind in TYPES.items()
        }
        try:
            self._server = foxglove.start_server(
                name="gridfuse",
                host=HOST,
                port=port,
                capabilities=[Capability.Time],
                context=context,
                message_backlog_size=BACKLOG,
            )
        except RuntimeError as error:
            raise GridfuseError(f"cannot serve on {HOST}:{port}: {error}; choose another --foxglove-port") from None

    def write(self, frame_number: int, scene: Scene) -> None:
        time = self._topics.nanoseconds(scene)
        if any(channel.has_sinks() for channel in self._channels.values()):
            self._server.broadcast_time(time)
            for topic, _, message in self._topics.messages(scene):
                self._channels[topic].log(message, log_time=time)

    def close(self) -> None:
        # The server says goodbye to each client, which never ends for one that has stopped reading.
        stopping = threading.Thread(target=self._server.stop, name="gridfuse foxglove", daemon=True)
        stopping.start()
        stopping.join(GOODBYE_SECONDS)


def _schema(kind: str) -> foxglove.Schema:
    name, definition = kind.replace("/", "/msg/"), ros_messages.definition(kind).encode()
    return foxglove.Schema(name=name, encoding="ros2msg", data=definition)
