"""Runs a Linux board's program on this machine, under qemu-user."""

import os
import shutil
from pathlib import Path

from gridfuse_codegen.board import Board
from gridfuse_codegen.errors import GridfuseError

# The Debian package with each architecture's C library, where it puts that, and the library's loader.
_C_LIBRARIES = {
    "aarch64": ("libc6-arm64-cross", "/usr/aarch64-linux-gnu", "lib/ld-linux-aarch64.so.1"),
    "arm": ("libc6-armhf-cross", "/usr/arm-linux-gnueabihf", "lib/ld-linux-armhf.so.3"),
}


def qemu_user(board: Board) -> list[str]:
    """The words to put before the program."""
    if not board.qemu_cpu or board.architecture not in _C_LIBRARIES:
        raise GridfuseError(
            f"emu:{board.name}: only microcontrollers and ARM boards with a qemu_cpu are emulated; use --link process"
        )
    package, usual_root, loader = _C_LIBRARIES[board.architecture]
    emulator, root = f"qemu-{board.architecture}", os.environ.get("QEMU_LD_PREFIX") or usual_root
    if not shutil.which(emulator):
        raise GridfuseError(f"the emulator {emulator} is not installed; Debian and Ubuntu have it in qemu-user")
    if not any(Path(folder, loader).exists() for folder in (root, "/")):  # QEMU looks in both
        raise GridfuseError(
            f"{root} holds no C library for {board.architecture}; Debian and Ubuntu have it as {package}, "
            "or set QEMU_LD_PREFIX to a copy of the board's root folder"
        )
    return [emulator, "-cpu", board.qemu_cpu, "-L", root]
