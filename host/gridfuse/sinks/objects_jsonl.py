"""objects.jsonl: a line of tracked objects and risk per frame."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gridfuse_codegen.records import CLASSES

from ..results import Risk, Scene, TrackedObject

FILE = "objects.jsonl"


def class_record(probabilities: Sequence[float]) -> dict[str, Any]:
    """Both are None for what has not been classified."""
    by_class = {name: round(probability, 4) for name, probability in zip(CLASSES, probabilities, strict=False)}
    return {"class": max(by_class, key=by_class.__getitem__, default=None), "probabilities": by_class or None}


def object_record(thing: TrackedObject) -> dict[str, Any]:
    record = vars(thing) | class_record(thing.probabilities)
    remote = record.pop("remote")
    if predictions := record.pop("predictions"):
        record["predictions"] = [vars(way) | {"probability": round(way.probability, 4)} for way in predictions]
    return record | {"remote": vars(remote)} if remote else record


def risk_record(risk: Risk | None) -> dict[str, Any] | None:
    if risk is None:
        return None
    return vars(risk) | {"probability": [round(p, 4) for p in risk.probability], "alert": risk.alert.name.lower()}


def frame_record(frame_number: int, scene: Scene) -> dict[str, Any]:
    objects = None if "objects" in scene.absent else list(map(object_record, scene.objects))
    line: dict[str, Any] = {"frame": frame_number, "t": float(scene.time), "objects": objects}
    if scene.stale:
        line["stale"] = True
    if scene.silent:
        line["silent"] = scene.silent
    return line | {"risk": risk_record(scene.risk)}


class ObjectsSink:
    def __init__(self, folder: Path) -> None:
        self._file = (folder / FILE).open("w", 1, "utf-8", newline="\n")  # line by line, in case the run is killed

    def write(self, frame_number: int, scene: Scene) -> None:
        self._file.write(json.dumps(frame_record(frame_number, scene)) + "\n")

    def close(self) -> None:
        self._file.close()
