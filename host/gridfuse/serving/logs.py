"""What a box keeps: events and objects in files that rotate, and its present state."""

from __future__ import annotations

import fcntl
import json
import logging
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from gridfuse_codegen.errors import GridfuseError

from ..results import Scene
from ..sinks.objects_jsonl import FILE as OBJECTS
from ..sinks.objects_jsonl import frame_record
from ..sinks.summary_json import earlier_summary

EVENTS, STATUS, TOKEN = "serve.log", "status.json", "display-token"
_FILES_EACH, _EVENTS_SHARE = 5, 0.05
log = logging.getLogger("gridfuse")


class _Rotating(RotatingFileHandler):
    """A full or broken disk costs lines, and never stops the box."""

    def __init__(self, path: Path, total_bytes: float) -> None:
        super().__init__(path, "a", round(total_bytes / _FILES_EACH), _FILES_EACH - 1, "utf-8")
        self.lost_lines = 0
        with path.open("rb+") as file:  # a power cut may have left half a line
            if file.seek(0, os.SEEK_END) and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
                file.write(b"\n")

    def handleError(self, record: logging.LogRecord) -> None:
        self.lost_lines += 1

    def close(self) -> None:
        with suppress(OSError):
            super().close()


class Logs:
    """Owns a folder until it is closed. `objects` is a Sink."""

    def __init__(self, folder: Path, megabytes: float) -> None:
        if earlier_summary(folder):
            raise GridfuseError(f"{folder}: holds the result of a run; choose another --out")
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as opened:
            lock = os.open(folder, os.O_RDONLY)
            opened.callback(os.close, lock)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise GridfuseError(f"{folder}: another gridfuse serve is using it; choose another --out") from None
            events = _Rotating(folder / EVENTS, 1e6 * megabytes * _EVENTS_SHARE)
            self._objects = _Rotating(folder / OBJECTS, 1e6 * megabytes * (1 - _EVENTS_SHARE))
            opened.callback(self._objects.close)
            opened.callback(log.setLevel, log.level)
            log.setLevel(logging.INFO)
            for handler in (events, logging.StreamHandler()):
                handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
                log.addHandler(handler)
                opened.callback(handler.close)
                opened.callback(log.removeHandler, handler)
            self.objects = _ObjectLog(self._objects)
            self.close = opened.pop_all().close

    def save_status(self, status: Mapping[str, Any]) -> None:
        draft = self._folder / f".{STATUS}"
        with suppress(OSError):
            draft.write_text(json.dumps({**status, "lost_log_lines": self._objects.lost_lines}, indent=2) + "\n")
            draft.replace(self._folder / STATUS)

    def token(self) -> str:
        """The display's. It is kept, so that a tablet's bookmark outlasts a restart."""
        from ..display.access import is_token, new_token

        path = self._folder / TOKEN
        path.touch(0o600)
        if not is_token(token := path.read_text(errors="replace").strip()):
            path.write_text((token := new_token()) + "\n")
        return token


class _ObjectLog:
    def __init__(self, file: _Rotating) -> None:
        self._file = file

    def write(self, frame_number: int, scene: Scene) -> None:
        self._file.handle(logging.makeLogRecord({"msg": json.dumps(frame_record(frame_number, scene))}))

    def close(self) -> None:
        """The file outlasts restarts."""
