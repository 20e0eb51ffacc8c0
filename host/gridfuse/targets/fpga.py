"""FPGAs: flashed by openFPGALoader, and emulated by their own Verilog, compiled."""

import shutil
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from gridfuse_codegen.board import Board
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.fpga.design import Options, design_of
from gridfuse_codegen.fpga.tools import emulator, place_and_route
from gridfuse_codegen.rig import Rig

from ..links.channel import CobsChannel
from ..links.child import ChildStream
from . import VERIFIED, Emulated, FlashOptions

_LOADER = "openFPGALoader"


def emulate(rig: Rig, board: Board, started: ExitStack, threads: int, model: Path | None) -> Emulated:
    return Emulated(CobsChannel(ChildStream([str(emulator(design_of(rig, board)))])))


def flasher(board: Board, options: FlashOptions) -> Callable[[Rig], str]:
    options.allow_only(f"the FPGA {board.name}", "probe")
    if not shutil.which(_LOADER):
        raise GridfuseError(f"{_LOADER} is not installed; Debian and Ubuntu have it as openfpgaloader")
    command = [_LOADER, "--board", board.options_as(Options).loader, "--write-flash", "--verify"]
    command += [f"--ftdi-serial={options.probe}"] if options.probe else []

    def install(rig: Rig) -> str:
        bitstream = place_and_route(design_of(rig, board)).bitstream
        done = subprocess.run([*command, str(bitstream)], capture_output=True, text=True, errors="replace")
        if done.returncode:
            said = (done.stdout + done.stderr).strip()[-1000:]
            raise GridfuseError(f"{_LOADER} failed; is the board plugged in, and its serial port free? It said: {said}")
        return VERIFIED

    return install
