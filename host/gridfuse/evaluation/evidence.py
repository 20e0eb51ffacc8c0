"""What every evaluation gives: flat scores, and the files that lie behind them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gridfuse_codegen.rig import Rig

from ..sinks import summary_json
from ..sinks.output_folder import OutputFolder
from .table import Scores as Scores
from .table import listed_text


@dataclass(frozen=True)
class Evaluation:
    """One run of `gridfuse eval`."""

    evaluate: Callable[[Path | None], Scores]
    """If it is given a folder, it writes `files` there."""
    files: Sequence[str] = ()
    text: Callable[[Scores], str] = listed_text
    rig: Rig | None = None
    notes: Sequence[str] = ()
    """May grow during the run."""

    def run(self, out: Path | None = None, overwrite: bool = False) -> Scores:
        """The files and a summary of the scores appear in `out` only if the evaluation finishes."""
        if out is None:
            return self.evaluate(None)
        files = [*self.files, summary_json.FILE]
        with OutputFolder(out, files, overwrite).draft() as draft:
            scores = self.evaluate(draft)
            summary_json.save(
                draft, {"scores": scores, "files": files} | ({"rig": self.rig.to_dict()} if self.rig else {})
            )
        return scores


def append_records(file: Path, records: Iterable[Mapping[str, object]]) -> None:
    """As JSON lines."""
    with file.open("a", encoding="utf-8") as lines:
        lines.writelines(json.dumps(record) + "\n" for record in records)
