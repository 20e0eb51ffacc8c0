"""gridfuse init"""

from pathlib import Path
from typing import Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from ..presets import preset_names, preset_path
from ..sinks.whole_file import drafted_file
from . import options
from .report import print_notes

DEFAULT_PRESET = "kitti"


def init(
    recording: Annotated[
        Path | None, typer.Argument(metavar="[INPUT]", help="A recording to take the sensors from.")
    ] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"One of {options.PRESETS}. Default: {DEFAULT_PRESET}.")
    ] = None,
    topic: options.Topics = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The rig file to write.")] = Path("rig.toml"),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented rig file, from a recording or a preset."""
    if recording and preset:
        raise GridfuseError("give either a recording or --preset, not both")
    if out.is_dir():
        raise GridfuseError(f"{out}: is a folder, but --out names the file to write, such as {out / 'rig.toml'}")
    if out.exists() and not overwrite:
        raise GridfuseError(f"{out}: already exists; choose another --out, or add --overwrite")
    if recording and not recording.exists() and str(recording).lower() in preset_names():
        recording, preset = None, str(recording)

    if recording:
        origin, text = str(recording), _rig_of(recording, topic or [])
    else:
        path = preset_path(preset or DEFAULT_PRESET)
        origin, text = f"the preset {path.stem}", path.read_text(encoding="utf-8")
    if out.exists() and not out.is_file():
        raise GridfuseError(f"{out}: is not a plain file; choose another --out")
    with drafted_file(out) as draft:
        draft.write_text(text, encoding="utf-8")
    typer.echo(f"Wrote {out} from {origin}. Check each sensor's position, then pass it to `gridfuse run --rig`.")


def _rig_of(recording: Path, topics: list[str]) -> str:
    from ..rig_text import rig_text
    from ..sources import open_source

    source = open_source(recording, topics=topics)
    text = rig_text(source.rig)
    print_notes(source.notes)
    return text
