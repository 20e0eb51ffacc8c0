"""`gridfuse steer run`: a feed's moments go through the networks, and the answers into a folder."""

from __future__ import annotations

import json
import math
import re
from array import array
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.steering_network import SteeringNetwork

from ..interrupts import StopRequest
from ..sinks import summary_json
from ..sinks.films import Film, Gif, Mp4
from ..sinks.output_folder import OutputFolder
from .agreement import correlation
from .crew import Crew, Methods, sources_of
from .feeds import Feed, Inputs, open_feeds
from .overlay import Sheet

if TYPE_CHECKING:
    from .placed_notes import PlacedNotes

LINES, SHEET = "steering.jsonl", "steering.png"
_FILMS: dict[str, Callable[[Path], Film]] = {"gif": Gif, "mp4": Mp4}
_LONGEST_PAUSE_S = 0.5


def run(
    name: str | Path,
    out: str | Path,
    methods: Methods,
    inputs: Inputs | None = None,
    *,
    frames: int | None = None,
    film: str | None = None,
    overwrite: bool = False,
    on_line: Callable[[str], object] | None = None,
    progress: Callable[[int, int | None], None] | None = None,
) -> dict[str, Any]:
    """Writes steering.jsonl, steering.png and summary.json, and returns the summary.

    `film` is "gif" or "mp4". `on_line` is given each line at once. After Ctrl-C or SIGTERM the files are whole,
    and the summary has the `signal`. A run that fails after its first frame writes its files before it raises.
    """
    if film and film not in _FILMS:
        raise GridfuseError(f"a film is gif or mp4, not {film!r}")
    name, inputs = str(name), inputs or Inputs()
    if inputs.rig and inputs.rig.steering and not (methods.networks or methods.ralph):
        methods = replace(methods, networks=[inputs.rig.steering.network])
    networks = methods.load()
    inputs = _as_taught(inputs, list(networks.values()))
    files = [LINES, SHEET, *([f"steering.{film}"] if film else []), summary_json.FILE]
    folder, notes = OutputFolder(Path(out), files, overwrite), _notes(methods, [*networks, *["ralph"] * methods.ralph])
    feeds = open_feeds(name, inputs, sources_of(networks, methods), False, bool(notes) or methods.tactical(networks))
    if len(feeds) > 1:
        raise GridfuseError(f"{name}: holds {len(feeds)} recordings; name one of them, such as {feeds[0].name}")
    feed, failure, log = feeds[0], None, _Log()
    if notes and not feed.has_poses:
        raise GridfuseError(f"{feed.name}: a map needs the vehicle's place, which a {feed.format} does not have")
    expected = min(filter(None, (frames, feed.count)), default=None)

    with StopRequest() as stop, folder.draft(keep=lambda: log.frames > 0) as draft:
        with ExitStack() as stack:
            crew = Crew(methods, networks, feed, notes, inputs.rig, stack)
            lines = stack.enter_context((draft / LINES).open("w", 1 if feed.live else -1, "utf-8"))
            reel = _Reel(stack.enter_context(closing(_FILMS[film](draft / files[2])))) if film else None
            sheet, moments = Sheet(expected), stack.enter_context(closing(feed.moments()))
            stop.patience = 1
            try:
                for moment in islice(moments, frames):
                    if notes and not log.frames and moment.pose is not None:
                        notes.start(moment.pose, None if feed.simulated else Path(name), inputs.poses, feed.notes)
                    decision, details = crew.step(moment)
                    number, stick = log.frames, _stick(decision.curvature, inputs.controls.full_lock)
                    record = {"frame": number, "t": moment.time, **decision.record(), "stick": stick}
                    log.add(record := record | {"driver": moment.curvature} | details)
                    lines.write((line := json.dumps(record)) + "\n")
                    if on_line:
                        on_line(line)
                    feed.obey(decision)
                    if sheet.wants(number):
                        sheet.add(crew.picture(moment, decision))
                    if reel and reel.wants(crew.seconds):
                        reel.film.add(crew.picture(moment, decision), reel.played)
                    if progress:
                        progress(log.frames, expected)
                    if stop.signal:
                        break
            except (GridfuseError, BrokenPipeError) as error:
                failure = error
            about = _about(feed) | {"tactics": crew.tactical, "link": crew.link_health()}
        if not log.frames:
            raise failure or GridfuseError("\n".join([f"{feed.name}: holds no frames", *feed.notes]))
        sheet.picture(feed.name + " (simulated)" * feed.simulated, log.course).save(draft / SHEET, compress_level=1)
        ending = {"signal": stop.signal, "error": failure and str(failure), "notes": feed.notes}
        summary = summary_json.save(draft, {**about, **log.figures(), **feed.figures(), **ending, "files": files})
    if failure:
        raise GridfuseError(f"{failure}\nThe {log.frames} frames before that are kept in {out}")
    return summary


def _as_taught(inputs: Inputs, networks: list[SteeringNetwork]) -> Inputs:
    """What is not stated about the vehicle is taken from the first network."""
    if not networks:
        return inputs
    controls = replace(inputs.controls, full_lock=inputs.controls.full_lock or max(networks[0].full_lock, 1e-3))
    cameras = (network.retina.camera for network in networks if network.retina.source == "camera")
    return replace(inputs, controls=controls, live_camera=inputs.live_camera or next(cameras, None))


def _about(feed: Feed) -> dict[str, object]:
    return {"input": feed.name, "format": feed.format, "simulated": feed.simulated}


def _stick(curvature: float, full_lock: float | None) -> float | None:
    return min(max(0.0 - curvature / full_lock, -1.0), 1.0) if full_lock else None


def _notes(methods: Methods, names: list[str]) -> PlacedNotes | None:
    if not (methods.notes or methods.lanes):
        return None
    from .placed_notes import PlacedNotes

    notes = PlacedNotes(methods.notes, methods.lanes)
    notes.check_networks(names)
    return notes


class _Reel:
    """A film that leaves out a recording's pauses."""

    def __init__(self, film: Film) -> None:
        self.film, self.played, self._seconds = film, 0.0, 0.0

    def wants(self, seconds: float) -> bool:
        self.played, self._seconds = self.played + min(seconds - self._seconds, _LONGEST_PAUSE_S), seconds
        return self.film.wants(self.played)


class _Log:
    def __init__(self) -> None:
        self.frames, self._rows, self._steered_by, self._warnings = 0, array("d"), Counter[str](), 0
        self._stopped_for = Counter[str]()

    def add(self, record: dict[str, Any]) -> None:
        driver = math.nan if record["driver"] is None else record["driver"]
        self._rows.extend(
            (record["curvature"] if record["network"] else math.nan, driver, record["confidence"], record["stop"])
        )
        self._steered_by.update([record["network"]] if record["network"] else [])
        if record["stop"]:
            self._stopped_for[re.sub(r"\d+(\.\d+)?", "…", record["reason"].partition(";")[0])] += 1
        self._warnings += bool((record.get("lane") or {}).get("warning"))
        self.frames += 1

    @property
    def course(self) -> NDArray[np.float64]:
        return np.array(self._rows).reshape(-1, 4)

    def figures(self) -> dict[str, object]:
        curvature, driver, confidence, stops = self.course.T
        both = ~np.isnan(driver + curvature)
        return {
            "frames": self.frames,
            "stops": int(stops.sum()),
            "stopped_for": dict(self._stopped_for.most_common()),
            "mean_confidence": float(confidence.mean()),
            "correlation": correlation(curvature[both], driver[both]) if both.any() else None,
            "steered_by": dict(self._steered_by),
            "departure_warnings": self._warnings,
        }
