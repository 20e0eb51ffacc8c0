"""Runs the C compiler: zig, which pip installs, unless CC names another."""

import os
import platform
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .board import Board, architecture_of
from .errors import GridfuseError

REQUIRED_FLAGS = ("-std=c99", "-ffp-contract=off")
LINUX_LIBRARIES = ("-pthread", "-ldl", "-lm")
# The linker script places variables by their sections, and the stack's depth is read from the debug information.
FIRMWARE_FLAGS = (
    *("-O2", "-g", "-ffreestanding", "-ffunction-sections", "-fdata-sections", "-fomit-frame-pointer"),
    *("-fno-unwind-tables", "-fno-asynchronous-unwind-tables", "-fno-stack-protector"),
)
FIRMWARE_LINK_FLAGS = ("-nostdlib", "-Wl,--gc-sections", "-Wl,-e,gf_reset", "-Wl,-z,max-page-size=4096")
_ZIG = (sys.executable, "-m", "ziglang", "cc")


def command() -> list[str]:
    return shlex.split(os.environ.get("CC", "")) or list(_ZIG)


def describe() -> str:
    return _run([*command(), "--version"], Path.cwd()).splitlines()[0]


def is_foreign(board: Board) -> bool:
    """Such a board always takes zig, since CC is needed for this machine."""
    return board.architecture != architecture_of(platform.machine())


def board_flags(board: Board) -> list[str]:
    if os.environ.get("CC") and not is_foreign(board):
        return list(board.cpu_flags)
    # Boards spell processors as GCC and Clang do, for the generated Makefile; zig writes cortex_a57.
    flags = [flag.replace("=cortex-", "=cortex_") for flag in board.cpu_flags]
    return ["-target", board.target, *flags] if board.target else flags


def compile_files(
    files: Mapping[str, str], flags: Sequence[str], output: Path, foreign: bool = False, only: Sequence[str] = ()
) -> None:
    """Compile and link every .c among `files`, or `only` some."""
    compiler = _ZIG if foreign else command()
    libraries = () if "-nostdlib" in flags else LINUX_LIBRARIES
    _run_on(files, [*compiler, "-O3", "-g0", *REQUIRED_FLAGS, *flags], output, only or _c_files(files), libraries)


def compile_with_zig(files: Mapping[str, str], arguments: Sequence[str], output: Path) -> None:
    """For targets that CC is not for."""
    _run_on(files, [*_ZIG, *arguments], output)


def compile_firmware(files: Mapping[str, str], board: Board, output: Path) -> None:
    """Compile every .c among `files` into one object. This always takes zig, since CC is needed for this machine."""
    flags = [*FIRMWARE_FLAGS, *REQUIRED_FLAGS, "-fdebug-compilation-dir=.", "-nostdlib"]
    if len(sources := _c_files(files)) > 1:
        _run_on(files, [*_zig_for(board), *flags], output, sources, ["-r"])
    else:
        _run_on(files, [*_zig_for(board), *flags, "-c", *sources], output)


def link_firmware(compiled: Path, script: str, board: Board, output: Path) -> None:
    _run_on({"link.ld": script}, [*_zig_for(board), "-g", *FIRMWARE_LINK_FLAGS, "-T", "link.ld", str(compiled)], output)


def _zig_for(board: Board) -> list[str]:
    return [*_ZIG, "-target", str(board.target), *board.cpu_flags]


def _c_files(files: Mapping[str, str]) -> list[str]:
    return [name for name in files if name.endswith(".c")]


def _run_on(
    files: Mapping[str, str],
    arguments: Sequence[str],
    output: Path,
    sources: Sequence[str] = (),
    linking: Sequence[str] = (),
) -> None:
    """`sources` are first compiled side by side, since a compiler takes its files one after another."""

    def object_of(source: str) -> str:
        compiling = [word for word in arguments if not word.startswith(("-shared", "-Wl,"))]
        _run([*compiling, "-c", source, "-o", f"{source}.o"], Path(folder))
        return f"{source}.o"

    with tempfile.TemporaryDirectory(prefix="gridfuse-") as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        _run([*arguments, *pool.map(object_of, sources), *linking, "-o", str(output)], Path(folder))


def _run(arguments: Sequence[str], folder: Path) -> str:
    # zig's cache of this build's objects is of no further use, so it goes with the temporary folder.
    environment = {**os.environ, "ZIG_LOCAL_CACHE_DIR": str(folder / "zig-cache")}
    try:
        done = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise GridfuseError(
            f"cannot run the compiler {arguments[0]!r}: {error.strerror}; correct CC, or unset it to use zig"
        ) from None
    if done.returncode:
        used = _ZIG if tuple(arguments[: len(_ZIG)]) == _ZIG else command()
        raise GridfuseError(f"the compiler failed ({shlex.join(used)}):\n{done.stderr[-4000:]}")
    return done.stdout
