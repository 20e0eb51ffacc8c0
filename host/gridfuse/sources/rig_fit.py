"""The rig to run a recording with: the user's, the recording's own, or an inferred one."""

from __future__ import annotations

from collections.abc import Sequence

from gridfuse_codegen.rig import Rig

from .binding import bind, choose_topics
from .inference import dropout_settings, first_sweeps, infer_rig
from .recording import Recording


def fitted_rig(recording: Recording, rig: Rig | None, topics: Sequence[str] = ()) -> Rig:
    """Where the user's rig is silent on what a planar scanner's +inf means, the recording decides."""
    if topics:
        choose_topics(recording, [topics] if isinstance(topics, str) else topics)
    if rig is None and recording.rig:
        table, names = recording.rig.to_dict(), [stream.name for stream in recording.streams]
        for camera in table.get("camera", ()):  # its images are in the recording, and on the frames' clock
            camera.pop("source", None)
            camera.pop("time_offset", None)
        return Rig.from_dict(table | {"sensor": [sensor for sensor in table["sensor"] if sensor["name"] in names]})
    if rig is None:
        return infer_rig(recording)
    table = rig.to_dict()
    for sensor, stream in zip(table["sensor"], bind(rig, recording).values(), strict=True):
        if sensor["layers"] == 1 and "no_return_frees" not in sensor:
            sensor |= dropout_settings(recording, stream, first_sweeps(recording, [stream.name])[stream.name])
    return rig if table == rig.to_dict() else rig.model_copy(update={"sensors": Rig.from_dict(table).sensors})
