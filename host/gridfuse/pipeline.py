"""The main job: a source's frames flow through an edge, and the results go into a folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from .flow import EdgeChoice, Flow
from .interrupts import StopRequest
from .pacing import paced
from .result_choice import ResultChoice
from .rig_choice import choose_rig
from .sinks import map_files, objects_jsonl, run_mcap, summary_json
from .sinks.base import Sink
from .sinks.output_folder import OutputFolder
from .sinks.run_inputs import RunInputs
from .sinks.summary_json import Summary
from .sources import open_source
from .sources.base import Live, Source
from .sources.motion import Poses, chosen
from .tally import Tally

if TYPE_CHECKING:
    from .display import LiveFeed
    from .lanes.prediction.foresight import Foresight
    from .lanes.prediction.placement import Lanes

FILES = (run_mcap.FILE, *map_files.FILES, objects_jsonl.FILE, summary_json.FILE)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended a run. Its outputs are valid, and hold the frames that `summary` counts."""

    def __init__(self, summary: Summary, signal_number: int) -> None:
        super().__init__()
        self.summary = summary
        self.signal_number = signal_number


def run(
    recording: str | os.PathLike[str] | Source,
    out: str | os.PathLike[str],
    *,
    rig: Rig | str | os.PathLike[str] | None = None,
    poses: Poses | str | os.PathLike[str] | None = None,
    poses_frame: str | None = None,
    topics: Sequence[str] = (),
    link: str = "local",
    results: str = "all",
    frames: int | None = None,
    threads: int = 1,
    classes: bool = True,
    model: str | os.PathLike[str] | None = None,
    lanes: Lanes | str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    inputs: bool | None = None,
    foxglove: int | None = None,
    view: LiveFeed | None = None,
    speed: float | None = None,
    simulated: bool = False,
    extra_sinks: Mapping[str, Callable[[Path], Sink]] | None = None,
    progress: Callable[[int, int | None], None] | None = None,
) -> Summary:
    """Fuse and track a recording, and write run.mcap, the map, objects.jsonl and summary.json into `out`.

    `rig` is a Rig, a rig file or a preset's name; left out, it is derived from the recording. `extra_sinks` maps a
    file name to a function that opens a sink on that file. `progress` is told the frames done and expected.
    `poses` is "auto", "recorded", "lidar", "standing", a pose file, an NMEA or CAN log, or a `Poses` with options.
    `topics` chooses among a recording's LIDARs. Without `inputs`, run.mcap is small and cannot be replayed.
    `results` says what comes back from the edge and how often, as in "objects,risk,grid/10".
    With `classes`, objects are classified, by the default model or by the ONNX file `model`.
    `lanes` is a lane map, or a `Lanes` that also places it. Objects then get predictions, which count in the risk.
    `foxglove` is a port of 127.0.0.1 to serve the results on. `view` is the feed of a `display.Display`.
    `speed` plays a recording at so many times real time; the default is 1 with either, and otherwise flat out, as is 0.
    A run that fails or is interrupted after its first frame writes its outputs before it raises.
    """
    tally = Tally()
    if frames is not None and frames < 1:
        raise GridfuseError(f"frames must be 1 or more, not {frames}")
    if speed is not None and not speed >= 0:
        raise GridfuseError(f"the speed must be 0 or more, not {speed}")
    extra_sinks = extra_sinks or {}
    choice = ResultChoice.parse(results)
    rig_name = os.fspath(rig) if isinstance(rig, str | os.PathLike) else None
    origin = os.fspath(recording) if rig is None and isinstance(recording, str | os.PathLike) else None
    edge = EdgeChoice(link, threads, choice, classes, model, rig_name, origin)
    files = [*FILES, *extra_sinks]
    folder = OutputFolder(Path(out), files, overwrite)
    if isinstance(recording, str | os.PathLike):
        name, rig = os.fspath(recording), None if rig is None else choose_rig(rig)
        motion = chosen(poses)
        if rig and rig.v2x and rig.v2x.standing and motion.keyword == "auto":
            poses = replace(motion, source="standing")
        source = open_source(Path(recording), rig, poses, poses_frame, topics=topics)
    elif rig is None and poses is None:
        name, source = "simulator" if simulated else type(recording).__name__, recording
    else:
        raise GridfuseError("an open source brings its own rig and poses; leave out `rig` and `poses`")
    folder.spare(getattr(source, "path", None))
    expected = min(filter(None, (frames, source.frame_count)), default=None)

    map_notes: list[str] = []
    if inputs is None:  # a run with no end must not fill the disk unasked
        light = not source.rig.cameras and all(sensor.layers < 16 for sensor in source.rig.sensors)
        inputs = light or not isinstance(source, Live)
        map_notes += [] if inputs else ["run.mcap holds no scans, and cannot be replayed; --inputs keeps them"]
    kept = RunInputs(source.rig) if inputs else None
    live = source if isinstance(source, Live) else None
    release = closing(live) if live and source is not recording else nullcontext()
    with release, StopRequest() as stop, folder.draft(keep=lambda: tally.frames > 0) as draft:
        foresight = None if lanes is None else _foresight(lanes, source.rig, recording, poses)
        # A rig that came out of a recording must not make this machine send or listen.
        with closing(Flow(source, edge, tally, origin is None, foresight)) as flow:
            sinks: list[Sink] = [
                *_servers(foxglove, source.rig),
                run_mcap.McapSink(draft, kept),
                objects_jsonl.ObjectsSink(draft),
                map_files.MapSink(draft, source.rig.grid.resolution, map_notes),
                *(open_sink(draft / file) for file, open_sink in extra_sinks.items()),
            ]
            read = tally.timed(islice(source.frames(), frames))
            pace = 0.0 if live else float(foxglove is not None or view is not None) if speed is None else speed
            read = paced(read, pace) if pace else read
            if view:
                view.begin(
                    "Simulated data" if simulated else Path(name).name, source.rig, bool(live), flow.health, pace
                )

            def report(_: object) -> None:
                if progress:
                    progress(tally.frames + tally.dropped, expected)

            failure = flow.pump(kept.noted(read) if kept else read, sinks, stop, report, view)
            health, v2x_notes = flow.edge_health(), flow.station.notes if flow.station else []
        if tally.frames == 0:
            raise failure or _nothing_done(name, source, tally, stop)
        if flow.sink_failure:
            raise flow.sink_failure
        summary = Summary(
            input=name,
            simulated=simulated,
            frames=tally.frames,
            dropped=flow.dropped,
            interrupted=stop.signal is not None,
            error=str(failure) if failure else None,
            grid_sha256=tally.grid_hash.hexdigest(),
            ignored_points=tally.ignored_points,
            most_objects=tally.most_objects,
            alerts=tally.alerts,
            timings=tally.timings(flow.sinks_s),
            link={"name": link, **health},
            notes=[
                *folder.notes,
                *source.notes,
                *map_notes,
                *flow.naming.notes,
                *v2x_notes,
                *(foresight.notes if foresight else ()),
                *_link_notes(health, choice),
            ],
            files=files,
            rig=source.rig.to_dict(),
            classifier=flow.naming.summary(),
            sensors=live.health() if live else {},
            v2x=flow.health()["v2x"],
        )
        summary.save(draft)

    if stop.signal is not None:
        raise Interrupted(summary, stop.signal)
    if isinstance(failure, GridfuseError | OSError):
        raise GridfuseError(f"{failure}\nThe {summary.frames} frames before that are kept in {out}") from failure
    if failure:
        raise failure
    return summary


def _foresight(
    lanes: Lanes | str | os.PathLike[str], rig: Rig, recording: object, poses: Poses | str | os.PathLike[str] | None
) -> Foresight:
    from .lanes.prediction.foresight import Foresight
    from .lanes.prediction.placement import Lanes, recorded_origin

    origin = recorded_origin(Path(recording), chosen(poses)) if isinstance(recording, str | os.PathLike) else None
    return Foresight(rig, lanes if isinstance(lanes, Lanes) else Lanes(lanes), origin)


def _servers(foxglove_port: int | None, rig: Rig) -> Iterator[Sink]:
    if foxglove_port is not None:
        from .sinks.foxglove_server import FoxgloveSink

        yield FoxgloveSink(foxglove_port, rig)


def _link_notes(health: Mapping[str, int | str], choice: ResultChoice) -> Iterator[str]:
    if health.get("resets"):
        yield f"the edge was reset {health['resets']} time(s), and its tracker started afresh each time"
    if health.get("tracker") == "no":
        yield f"the edge on {health['board']} only fuses, so there are no objects and no risk"
    if "grid" not in choice.every:
        yield "the map is empty, since the results leave out the grid"


def _nothing_done(name: str, source: Source, tally: Tally, stop: StopRequest) -> BaseException:
    if stop.signal is not None:
        return KeyboardInterrupt()
    cause = f"all {tally.dropped} frames were lost on the link" if tally.dropped else "holds no frames"
    return GridfuseError("\n".join([f"{name}: {cause}", *source.notes]))
