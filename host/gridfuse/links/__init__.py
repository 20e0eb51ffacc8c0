"""Links carry frames to an edge and bring results back."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from gridfuse_codegen.errors import GridfuseError

if TYPE_CHECKING:
    from pathlib import Path

    from gridfuse_codegen.rig import Rig

    from .base import Link

# Each kind is a module of this package, imported on first use, with a class that takes a rig and `threads`, and
# `address` if the kind has one.
_KINDS = {
    "local": ("LocalLink", ""),
    "process": ("ProcessLink", ""),
    "cuda": ("CudaLink", ""),
    "emu": ("EmuLink", "BOARD"),
    "serial": ("SerialLink", "PORT"),
    "can": ("CanLink", "INTERFACE/CHANNEL"),
    "ssh": ("SshLink", "USER@HOST"),
    "unix": ("UnixLink", "PATH"),
}
_TAKE_A_MODEL = ("process", "emu", "ssh")
FORMS = {kind: f"{kind}:{address}" if address else kind for kind, (_, address) in _KINDS.items()}


def open_link(spec: str, rig: Rig, threads: int = 1, model: Path | None = None) -> Link:
    """Open the link that `--link` names. The caller closes it. With `model`, a Linux edge is asked to classify."""
    kind, address = split_link(spec)
    options: dict[str, str | Path | None] = {"address": address} if address else {}
    if kind in _TAKE_A_MODEL:
        options["model"] = model
    link: Link = getattr(import_module(f".{kind}", __name__), _KINDS[kind][0])(rig, threads=threads, **options)
    return link


def split_link(spec: str) -> tuple[str, str]:
    """Its kind and its address."""
    kind, _, address = (part.strip() for part in spec.partition(":"))
    kind = kind.lower()
    if kind not in _KINDS:
        raise GridfuseError(f"there is no link {spec!r}; choose one of: {', '.join(FORMS.values())}")
    if bool(address) != bool(_KINDS[kind][1]):
        raise GridfuseError(f"the link {spec!r} is written {FORMS[kind]}")
    return kind, address
