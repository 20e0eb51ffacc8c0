"""A rig can be named by its file or by a preset."""

from __future__ import annotations

import os
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from .presets import load_preset, preset_names


def choose_rig(choice: Rig | str | os.PathLike[str]) -> Rig:
    """A file wins over a preset of the same name; a folder does not."""
    if isinstance(choice, Rig):
        return choice
    if not isinstance(choice, str | os.PathLike):
        raise GridfuseError(
            f"a rig is a Rig, such as a recording's `rig`, a file or a preset, not a {type(choice).__name__}"
        )
    path = Path(choice)
    if os.fspath(choice).lower() in preset_names() and not path.is_file():
        return load_preset(path.name)
    if not path.exists():
        raise GridfuseError(f"{path}: no such rig file or preset; the presets are {', '.join(preset_names())}")
    return Rig.load(path)
