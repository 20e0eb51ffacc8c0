"""Donkey Car's tubs: a manifest with catalogs, or the older record_N.json for each picture."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from gridfuse_codegen.documents import parse_json
from gridfuse_codegen.errors import GridfuseError

from ...sources.entries import Entry, content_of
from ...sources.recording import Tally
from ...sources.text import numbered_lines
from .drive import Controls, Drive, Scale, unit_named
from .listed import Pictures, Record, listed_samples

CAMERA_KEY = "cam/image_array"
STEERING_KEYS = ("user/angle", "user/steering")
_OLD_RECORD = re.compile(r"record_(\d+)\.json")
Entries = Mapping[str, Entry]


def is_tub(entries: Entries) -> bool:
    return _has_catalogs(entries) or any(map(_OLD_RECORD.fullmatch, entries))


def read_tub(folder: Entry, entries: Entries, controls: Controls) -> Drive:
    notes: list[str] = []
    scale = Scale(controls, unit_named(controls.steering or ""), notes, folder)
    texts = _catalogued(entries) if _has_catalogs(entries) else _one_a_file(entries)
    pictures = Pictures([entries["images"], folder] if "images" in entries else [folder])
    samples = listed_samples(_records(texts, controls, scale, notes), pictures, folder, notes)
    return Drive(folder.name, "Donkey Car tub", samples.__iter__, len(samples), scale.full_lock, notes)


def _has_catalogs(entries: Entries) -> bool:
    return "manifest.json" in entries and any(name.endswith(".catalog") for name in entries)


def _catalogued(entries: Entries) -> Iterator[tuple[str, str | bytes]]:
    """The manifest's fifth line lists the catalogs, and the deleted records by their place in all of them."""
    manifest = entries["manifest.json"]
    content = content_of(manifest)
    try:
        listing = parse_json(content.strip().splitlines()[4])
        names, deleted = [name.lower() for name in listing["paths"]], set(listing["deleted_indexes"])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise GridfuseError(f"{manifest}: line 5 must list the paths and deleted_indexes; it is damaged") from None
    index = 0
    for name in names:
        if name not in entries:
            raise GridfuseError(f"{manifest}: lists {name[:80]}, which is not there")
        for number, line in numbered_lines(entries[name]):
            if index not in deleted:
                yield f"{entries[name]}: line {number}", line
            index += 1


def _one_a_file(entries: Entries) -> Iterator[tuple[str, str | bytes]]:
    listing = entries.get("exclude.json")
    try:
        excluded = set(map(int, parse_json(content_of(listing)))) if listing else set()
    except (ValueError, TypeError, OverflowError):
        raise GridfuseError(f"{listing}: is not a list of record numbers") from None
    files = {int(named[1]): file for name, file in entries.items() if (named := _OLD_RECORD.fullmatch(name))}
    return ((str(files[number]), content_of(files[number])) for number in sorted(files.keys() - excluded))


def _records(
    texts: Iterator[tuple[str, str | bytes]], controls: Controls, scale: Scale, notes: list[str]
) -> Iterator[Record]:
    broken, piloted = Tally(notes), Tally(notes)
    camera, keys = controls.camera or CAMERA_KEY, (controls.steering,) if controls.steering else STEERING_KEYS
    seen: dict[str, Any] = {}
    for place, text in texts:
        try:
            fields = dict(parse_json(text))
            seen |= dict.fromkeys(fields)
            picture, milliseconds = str(fields[camera]), fields.get("_timestamp_ms", fields.get("milliseconds"))
            time = None if milliseconds is None else int(milliseconds) / 1000
            value = next((float(fields[key]) for key in keys if fields.get(key) is not None), None)
        except (ValueError, KeyError, TypeError, OverflowError):
            broken.add(f"{place}: is left out, as it is damaged or has no {camera}")  # as when the power was cut
            continue
        if not controls.steering and fields.get("user/mode") not in ("user", None):
            piloted.add(f"{place}: the autopilot steered, so there is no driver to learn from")
            value = None
        yield Record(place, picture, time, None if value is None else scale.curvature(value, place))
    if seen and (asked := next((key for key in (camera, controls.steering) if key and key not in seen), None)):
        raise GridfuseError(f"{place}: has no {asked}; give --camera or --steering one of: {', '.join(seen)[:400]}")
