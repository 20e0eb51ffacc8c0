"""Puts a run's files in place only once they are whole, and never over what was not asked for."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError

from . import run_mcap, summary_json

DRAFT_PREFIX = "unfinished-"


def unfinished_runs(folder: Path) -> list[Path]:
    """The recordings of runs that were killed, failed or are still going, oldest first."""
    return sorted(folder.glob(f"{DRAFT_PREFIX}*/{run_mcap.FILE}"), key=lambda file: file.stat().st_mtime)


class OutputFolder:
    """Files are written in a draft folder inside `path`, and moved out of it at the end."""

    def __init__(self, path: Path, names: Collection[str], overwrite: bool) -> None:
        self.path = path
        self._names = names
        self._overwrite = overwrite
        self._earlier_files()
        self.notes = [
            f"{file} is from a run that did not finish; `gridfuse run` and `gridfuse render` read it"
            for file in unfinished_runs(path)
        ]

    def spare(self, recording: Path | None) -> None:
        """Refuses to replace what is being read."""
        if recording and (own := self.path / run_mcap.FILE).exists() and own.samefile(recording):
            raise GridfuseError(f"{recording}: is this run's input, and would be replaced; choose another --out")

    @contextlib.contextmanager
    def draft(self, keep: Callable[[], bool] = lambda: False) -> Iterator[Path]:
        """A folder to write in. After a failure it is removed, unless `keep` says that it holds something."""
        created = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            draft = Path(tempfile.mkdtemp(prefix=DRAFT_PREFIX, dir=self.path))
        except OSError as error:
            raise GridfuseError(f"{self.path}: cannot write here: {error.strerror}; choose another --out") from None
        try:
            yield draft
            self._publish(draft)
        except BaseException as error:
            if not keep():
                shutil.rmtree(draft, ignore_errors=True)
                with contextlib.suppress(OSError):
                    for folder in created:
                        folder.rmdir()
            elif isinstance(error, OSError | GridfuseError):
                cause = f"{self.path}: cannot write: {error.strerror or error}" if isinstance(error, OSError) else error
                raise GridfuseError(f"{cause}\nWhat this run could write is in {draft}") from error
            raise

    def _publish(self, draft: Path) -> None:
        for name in self._earlier_files().difference(self._names):  # asked again: another run may have ended here
            (self.path / name).unlink()
        for name in sorted(self._names, key=lambda name: name == summary_json.FILE):
            (draft / name).replace(self.path / name)
        draft.rmdir()

    def _earlier_files(self) -> set[str]:
        """The files of an earlier result, once it is certain that they may go and nothing else is in the way."""
        if not self.path.exists():
            return set()
        if not self.path.is_dir():
            raise GridfuseError(f"{self.path}: is a file, but --out names a folder")
        listed = summary_json.earlier_summary(self.path).get("files", [])
        earlier = {file.name for file in self.path.iterdir() if file.name in listed and file.is_file()}
        for name in self._names:
            if name not in earlier and os.path.lexists(self.path / name):
                raise GridfuseError(
                    f"{self.path / name}: already exists, and no {summary_json.FILE} there lists it as gridfuse's, "
                    "so it is never overwritten; move it, or choose another --out"
                )
        if run_mcap.FILE in earlier and run_mcap.FILE not in self._names:
            raise GridfuseError(
                f"{self.path / run_mcap.FILE}: may be the only recording of its run, so only another run replaces it; "
                "choose another --out"
            )
        if earlier and not self._overwrite:
            raise GridfuseError(f"{self.path}: already holds a result; choose another --out, or add --overwrite")
        return earlier
