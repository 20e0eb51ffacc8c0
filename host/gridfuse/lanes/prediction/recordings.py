"""Recorded traffic with its lane map: CommonRoad scenarios and Argoverse 2 logs, in a folder or an archive."""

from __future__ import annotations

import csv
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from gridfuse_codegen.documents import parse_xml, too_large
from gridfuse_codegen.errors import GridfuseError

from ...planar import Places
from ...sources.entries import MAX_FILE_BYTES, content_of, open_zip
from ...sources.unpacking import open_unpacked
from ..argoverse import read_argoverse
from ..commonroad import read_commonroad
from ..coordinates import MAX_COORDINATE, reading
from ..graph import LaneMap
from .traffic import FUTURE_STEPS, PAST_STEPS, STEP, Flags, Floats, Traffic

MAX_TRACK_STEPS = 20_000_000
"""Tracks times steps of one recording."""
_VEHICLES = {"car", "truck", "bus", "motorcycle", "taxi", "priorityvehicle", "parkedvehicle", "unknown"}
_VEHICLES |= {"regular_vehicle", "large_vehicle", "ego_vehicle", "box_truck", "truck_cab", "vehicular_trailer"}
_VEHICLES |= {"school_bus", "articulated_bus"}


@dataclass(frozen=True)
class Recording:
    name: str
    source: str
    lane_map: LaneMap
    ids: list[str]
    places: Places
    """Tracks by steps of STEP seconds; NaN where a track is absent."""
    length: Floats
    is_vehicle: Flags
    folders: tuple[str, ...] = ()
    """That it lies in, below the path that was read."""

    def moments(self, stride: int = 1) -> Iterator[Moment]:
        """Each that has a whole history before it and a whole future after it."""
        steps = np.arange(PAST_STEPS, self.places.shape[1] - FUTURE_STEPS, stride)
        for step in steps[np.isfinite(self.places[:, steps]).any(axis=0)].tolist():
            tracks = np.flatnonzero(np.isfinite(self.places[:, step]))
            window = self.places[tracks, step - PAST_STEPS : step + FUTURE_STEPS + 1]
            traffic = Traffic.of(window[:, : PAST_STEPS + 1], self.length[tracks], self.is_vehicle[tracks])
            whole = np.isfinite(window).all(axis=1) & traffic.is_vehicle
            if whole.any():
                yield Moment(step * STEP, [self.ids[at] for at in tracks], traffic, window[:, PAST_STEPS + 1 :], whole)


@dataclass(frozen=True)
class Moment:
    time: float
    ids: list[str]
    traffic: Traffic
    future: Places
    whole: Flags
    """The vehicles that are seen throughout."""


@dataclass
class _Track:
    kind: str
    length: float
    states: list[tuple[float, float, float]]
    """Seconds, x and y."""


def read_recordings(path: Path, split: str | None = None) -> Iterator[Recording]:
    """A split is the name of a folder that the recordings lie in."""
    found, halves = False, dict[PurePosixPath, dict[str, bytes]]()
    for member, data in _files(path, split):
        name = str(path) if path.suffix.lower() == ".xml" else f"{path}/{member}"
        if member.suffix.lower() == ".xml":
            if b"<commonRoad" not in data[: 1 << 16]:
                raise GridfuseError(f"{name} is not a CommonRoad scenario in UTF-8")
            found = True
            yield replace(_commonroad(data, name), folders=member.parts[:-1])
            continue
        log = halves.setdefault(member.parent, {})
        log[member.name.lower()] = data
        if len(log) == 2:
            found = True
            del halves[member.parent]
            try:
                recording = _argoverse(log["map.json"], log["tracks.csv"], f"{path}/{member.parent}")
            except csv.Error as error:
                raise GridfuseError(f"{path}/{member.with_name('tracks.csv')}: {error}") from None
            yield replace(recording, folders=member.parts[:-1])
    for folder, log in halves.items():
        raise GridfuseError(f"{path}/{folder}: a log needs map.json and tracks.csv, but has only {next(iter(log))}")
    if not found:
        where = f" in a folder named {split!r}" if split else ""
        raise GridfuseError(f"{path} has no CommonRoad .xml, and no map.json with a tracks.csv{where}")


def _files(path: Path, split: str | None) -> Iterator[tuple[PurePosixPath, bytes]]:
    def wanted(name: str, size: int) -> bool:
        member = PurePosixPath(name)
        known = member.suffix.lower() == ".xml" or member.name.lower() in ("map.json", "tracks.csv")
        if not known or member.name.startswith(".") or (split and split not in (path.name, *member.parts[:-1])):
            return False
        if size > MAX_FILE_BYTES:
            raise too_large(f"{path}: {name}", MAX_FILE_BYTES, "one file")
        return True

    try:
        if path.is_dir():
            for file in sorted(file for file in path.rglob("*") if file.is_file()):
                if wanted(name := file.relative_to(path).as_posix(), file.stat().st_size):
                    yield PurePosixPath(name), file.read_bytes()
                elif file.parent == path and file.name.lower().endswith((".zip", ".tar", ".tar.xz", ".tar.gz")):
                    yield from ((name / member, data) for member, data in _files(file, split))
        elif path.suffix.lower() == ".xml":
            if wanted(path.as_posix(), path.stat().st_size):
                yield PurePosixPath(path.name), path.read_bytes()
        elif path.suffix.lower() == ".zip":
            with open_zip(path) as packed:
                for entry in packed.infolist():
                    if wanted(entry.filename, entry.file_size):
                        yield PurePosixPath(entry.filename), content_of(zipfile.Path(packed, entry.filename))
        else:
            with open_unpacked(path) as content, tarfile.open(fileobj=content, mode="r|", bufsize=1 << 16) as archive:
                for item in archive:
                    if item.isfile() and wanted(item.name, item.size) and (stream := archive.extractfile(item)):
                        yield PurePosixPath(item.name), stream.read()
    except (tarfile.TarError, lzma.LZMAError, zlib.error, EOFError):
        raise GridfuseError(f"{path} is not a folder, a scenario, or a whole .zip or .tar archive") from None
    except OSError as error:
        raise GridfuseError(f"{error.filename or path}: {error.strerror or error}") from None


def _commonroad(data: bytes, name: str) -> Recording:
    """Only places are read: NGSIM's stated speeds come from the step that follows."""
    with reading(name):
        root = parse_xml(data)
        seconds = float(root.attrib["timeStepSize"])
    tracks = {}
    for obstacle in (*root.iterfind("obstacle"), *root.iterfind("dynamicObstacle")):
        with reading(f"{name}: obstacle {obstacle.get('id')}"):
            states = []
            for state in (*obstacle.iterfind("initialState"), *obstacle.iterfind("trajectory/state")):
                fields = ("time/exact", "position/point/x", "position/point/y")
                step, x, y = (float(state.findtext(field) or "nan") for field in fields)
                states.append((step * seconds, x, y))
            length = float(obstacle.findtext("shape/rectangle/length") or 1)
            tracks[obstacle.attrib["id"]] = _Track(obstacle.findtext("type", ""), length, states)
    return _recording(name, "commonroad", read_commonroad(root, name), tracks)


def _argoverse(lanes: bytes, table: bytes, name: str) -> Recording:
    tracks: dict[str, _Track] = {}
    with reading(f"{name}/tracks.csv"):
        text = table.decode("utf-8-sig").lstrip()
    rows = csv.DictReader(io.StringIO(text, None), restval="", delimiter=max(",;\t", key=text.partition("\n")[0].count))
    rows.fieldnames = [field.strip().lower() for field in rows.fieldnames or ()]
    if missing := [
        column for column in ("track_id", "category", "t", "x", "y", "length") if column not in rows.fieldnames
    ]:
        raise GridfuseError(f"{name}/tracks.csv: the first row must name the columns, but lacks {', '.join(missing)}")
    for row in (row for row in rows if "".join(map(str, row.values())).strip()):
        with reading(f"{name}/tracks.csv, line {rows.line_num}"):
            if not re.fullmatch(r"\s*[A-Za-z_]+\s*", row["category"]):
                raise ValueError(f"{row['category']!r} is not a category, such as REGULAR_VEHICLE")
            track = tracks.setdefault(row["track_id"], _Track(row["category"], float(row["length"]), []))
            track.states.append((float(row["t"]), float(row["x"]), float(row["y"])))
    return _recording(name, "argoverse2", read_argoverse(lanes, f"{name}/map.json"), tracks)


def _recording(name: str, source: str, lane_map: LaneMap, tracks: dict[str, _Track]) -> Recording:
    states = {key: np.array(sorted(track.states)).reshape(-1, 3) for key, track in tracks.items()}
    for key, rows in states.items():
        if not (len(rows) and np.isfinite(rows).all() and np.abs(rows[:, 1:]).max() < MAX_COORDINATE):
            raise GridfuseError(f"{name}: track {key} lacks an exact time or place")
        if not 0 <= tracks[key].length < 1000:
            raise GridfuseError(f"{name}: track {key} has a length of {tracks[key].length} m")
    start = min((rows[0, 0] for rows in states.values()), default=0)
    seconds = max((rows[-1, 0] for rows in states.values()), default=0) - start
    steps = round(min(seconds / STEP, MAX_TRACK_STEPS)) + 1
    if steps * len(tracks) > MAX_TRACK_STEPS:
        raise GridfuseError(f"{name}: {len(tracks)} tracks over {seconds:.6g} s are too much; cut it into parts")
    places = np.full((len(tracks), steps), np.nan, complex)
    for row, (time, x, y) in zip(places, (rows.T for rows in states.values()), strict=True):
        at = (time - start) / STEP
        first, last = round(at[0]), round(at[-1])
        row[first : last + 1] = np.interp(np.arange(first, last + 1), at, x + 1j * y)
        for gap in np.flatnonzero(np.diff(at) > 2.5):
            row[round(at[gap]) + 1 : round(at[gap + 1])] = np.nan
    lengths = np.array([track.length for track in tracks.values()])
    is_vehicle = np.array([track.kind.strip().lower() in _VEHICLES for track in tracks.values()], bool)
    return Recording(name, source, lane_map, list(tracks), places, lengths, is_vehicle)
