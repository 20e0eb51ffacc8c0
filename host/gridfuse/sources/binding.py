"""Which of a recording's LIDARs each sensor of a rig reads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from .recording import CameraStream, Recording, Stream

Named = TypeVar("Named", Stream, CameraStream)


def listing(streams: Sequence[Stream]) -> str:
    return "".join(f"\n  {s.name}" + (f" (frame {s.frame_id})" if s.frame_id else "") for s in streams)


def choose_topics(recording: Recording, topics: Sequence[str]) -> None:
    """Leaves the recording only the streams that are named, in that order."""
    chosen: list[Stream] = []
    for topic in topics:
        found = candidates(topic, None, recording.streams)
        if len(found) != 1:
            cause = "fits several LIDARs" if found else "fits no LIDAR"
            raise GridfuseError(f"{recording.path}: --topic {topic} {cause}; it has:{listing(recording.streams)}")
        if found[0] not in chosen:
            chosen.append(found[0])
    recording.streams = [replace(stream, settings={**stream.settings, "topic": stream.name}) for stream in chosen]


def bind(rig: Rig, recording: Recording) -> dict[str, Stream]:
    """The stream for each sensor's name, in the rig's order."""
    streams = recording.streams
    offered = listing(streams)
    bound: dict[str, Stream] = {}
    for sensor in rig.sensors:
        # A run's own file knows its sensors by name, and no longer by the topics that they were first read from.
        found = [stream for stream in streams if recording.rig and stream.name == sensor.name]
        found = found or candidates(sensor.name, sensor.topic, streams)
        if not found and len(rig.sensors) == len(streams) == 1:
            found = streams
            if sensor.topic is not None:
                recording.note(f"{recording.path}: has no {sensor.topic}; {sensor.name!r} reads {streams[0].name}")
        if len(found) != 1:
            cause = "fits several LIDARs" if found else "fits no LIDAR by name"
            cause = f"has topic = {sensor.topic!r}, which is not there" if sensor.topic and not found else cause
            raise GridfuseError(
                f'{recording.path}: sensor {sensor.name!r} {cause}; give --topic, or set topic = "..." in its '
                f"[[sensor]] table, to one of:{offered}"
            )
        for other, stream in bound.items():
            if stream is found[0]:
                raise GridfuseError(
                    f"{recording.path}: sensors {other!r} and {sensor.name!r} both read {stream.name}; "
                    f"give each its own topic, of:{offered}"
                )
        bound[sensor.name] = found[0]
    if unused := [stream.name for stream in streams if stream not in bound.values()]:
        recording.note(f"{recording.path}: the rig has no sensor for {', '.join(unused)}")
    return bound


def candidates(name: str, topic: str | None, streams: list[Named]) -> list[Named]:
    """The streams that fit by the strictest rule that any fits."""
    wanted = (topic or name).strip("/")
    rules = [[s for s in streams if s.name.strip("/") == wanted]]
    if topic is None:
        rules.append([s for s in streams if s.frame_id == wanted])
        rules.append([s for s in streams if _words(wanted) in _words(s.name) or _words(wanted) in _words(s.frame_id)])
    return next(filter(None, rules), [])


def _words(name: str) -> str:
    """Whole words only: `front` is in /front/scan and in laser_front, and not in /frontier."""
    return "/" + name.casefold().replace("_", "/").replace("-", "/") + "/"
