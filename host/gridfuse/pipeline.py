"""The main job: frames go from a source over a link, and the scenes that come back go to the sinks."""

from __future__ import annotations

import math
import os
import shlex
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from itertools import islice
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from .classification.naming import Naming
from .interrupts import StopRequest
from .links import open_link
from .links.base import Link
from .links.handshake import MismatchError
from .pacing import paced
from .result_choice import ResultChoice
from .results import Scene
from .rig_choice import choose_rig
from .session import scenes
from .sinks import map_files, objects_jsonl, run_mcap, summary_json
from .sinks.background import BackgroundSinks
from .sinks.base import Sink
from .sinks.output_folder import OutputFolder
from .sinks.run_inputs import RunInputs
from .sinks.summary_json import Summary
from .sources import open_source
from .sources.base import Live, Source
from .sources.motion import Poses
from .tally import Tally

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
    overwrite: bool = False,
    inputs: bool | None = None,
    foxglove: int | None = None,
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
    `foxglove` is a port of 127.0.0.1 to serve the results on. `speed` plays a recording at so many times real time;
    the default is 1 with `foxglove`, and otherwise as fast as it goes, as is 0.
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
    files = [*FILES, *extra_sinks]
    folder = OutputFolder(Path(out), files, overwrite)
    if isinstance(recording, str | os.PathLike):
        name, rig = os.fspath(recording), None if rig is None else choose_rig(rig)
        source = open_source(Path(recording), rig, poses, poses_frame, topics=topics)
    elif rig is None and poses is None:
        name, source = "simulator" if simulated else type(recording).__name__, recording
    else:
        raise GridfuseError("an open source brings its own rig and poses; leave out `rig` and `poses`")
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
        naming = Naming(source.rig, model, classes, live=bool(live))
        with closing(naming), closing(_open(link, source.rig, threads, naming.model, rig_name, origin)) as edge:
            naming.share_with(edge)
            every_sink: list[Sink] = [
                *_servers(foxglove, source.rig),
                run_mcap.McapSink(draft, kept),
                objects_jsonl.ObjectsSink(draft),
                map_files.MapSink(draft, source.rig.grid.resolution, map_notes),
                *(open_sink(draft / file) for file, open_sink in extra_sinks.items()),
            ]
            with closing(BackgroundSinks(every_sink, naming.label)) as sinks:
                read = tally.timed(islice(source.frames(), frames))
                if not live and (pace := float(foxglove is not None) if speed is None else speed):
                    read = paced(read, pace)
                read = kept.noted(read) if kept else read
                answers = scenes(source.rig, edge, read, choice, bool(live), naming.on_edge)
                failure = _pump(answers, sinks, tally, stop, lambda done: progress and progress(done, expected))
            health = _health(edge)
        if tally.frames == 0:
            raise failure or _nothing_done(name, source, tally, stop)
        if sinks.failure:
            raise sinks.failure
        summary = Summary(
            input=name,
            simulated=simulated,
            frames=tally.frames,
            dropped=tally.dropped + (live.dropped if live else 0),
            interrupted=stop.signal is not None,
            error=str(failure) if failure else None,
            grid_sha256=tally.grid_hash.hexdigest(),
            ignored_points=tally.ignored_points,
            most_objects=tally.most_objects,
            alerts=tally.alerts,
            timings=tally.timings(sinks.busy_s),
            link={"name": link, **health},
            notes=[*folder.notes, *source.notes, *map_notes, *naming.notes, *_link_notes(health, choice)],
            files=files,
            rig=source.rig.to_dict(),
            classifier=naming.summary(),
            sensors=live.health() if live else {},
        )
        summary.save(draft)

    if stop.signal is not None:
        raise Interrupted(summary, stop.signal)
    if isinstance(failure, GridfuseError | OSError):
        raise GridfuseError(f"{failure}\nThe {summary.frames} frames before that are kept in {out}") from failure
    if failure:
        raise failure
    return summary


def _servers(foxglove_port: int | None, rig: Rig) -> Iterator[Sink]:
    if foxglove_port is not None:
        from .sinks.foxglove_server import FoxgloveSink

        yield FoxgloveSink(foxglove_port, rig)


def _open(link: str, rig: Rig, threads: int, model: Path | None, rig_name: str | None, origin: str | None) -> Link:
    """`origin` is the recording that the rig was derived from, if it was."""
    try:
        return open_link(link, rig, threads, model)
    except MismatchError as error:
        first = f"gridfuse init {shlex.quote(origin)} --out rig.toml" if origin else ""
        name = shlex.quote(rig_name) if rig_name else "rig.toml" if origin else "RIG"
        raise MismatchError(error.difference, error.board, name, first, error.link) from None


def _link_notes(health: Mapping[str, int | str], choice: ResultChoice) -> Iterator[str]:
    if health.get("resets"):
        yield f"the edge was reset {health['resets']} time(s), and its tracker started afresh each time"
    if health.get("tracker") == "no":
        yield f"the edge on {health['board']} only fuses, so there are no objects and no risk"
    if "grid" not in choice.every:
        yield "the map is empty, since the results leave out the grid"


def _pump(
    results: Iterator[Scene | None],
    sinks: BackgroundSinks,
    tally: Tally,
    stop: StopRequest,
    report: Callable[[int], object],
) -> Exception | None:
    """Pass scenes on until they end, something fails or the user stops it. Returns the source's or link's failure."""
    try:
        while stop.signal is None and sinks.failure is None:
            with tally.waiting():
                scene = next(results)
            if scene is None:
                tally.dropped += 1
            else:
                if tally.frames == 0:
                    stop.patience = 1  # there is something to save now; a second signal still ends a stuck link
                sinks.write(tally.frames + tally.dropped, scene)
                tally.count(scene)
            report(tally.frames + tally.dropped)
    except StopIteration:
        pass
    except KeyboardInterrupt:
        stop.signal = stop.signal or signal.SIGINT
    except Exception as error:
        return error
    finally:
        stop.patience = math.inf
    return None


def _health(edge: Link) -> dict[str, int | str]:
    try:
        return edge.health()
    except (GridfuseError, OSError) as error:
        return {"error": str(error)}


def _nothing_done(name: str, source: Source, tally: Tally, stop: StopRequest) -> BaseException:
    if stop.signal is not None:
        return KeyboardInterrupt()
    cause = f"all {tally.dropped} frames were lost on the link" if tally.dropped else "holds no frames"
    return GridfuseError("\n".join([f"{name}: {cause}", *source.notes]))
