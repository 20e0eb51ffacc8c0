"""gridfuse flash"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from .generate import Prefix, RigArgument

if TYPE_CHECKING:
    from gridfuse_codegen.board import Board
    from gridfuse_codegen.rig import Rig


def flash(
    rig: RigArgument,
    board: Annotated[str, typer.Option(metavar="NAME", help="The board's name, or its folder.")],
    link: Annotated[str | None, typer.Option(metavar="ssh:USER@HOST", help="Where a Linux board is.")] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A classifier for a Linux board, in place of the default.")
    ] = None,
    onnxruntime: Annotated[
        str | None, typer.Option(metavar="LIBRARY", help="The full path of libonnxruntime.so on a Linux board.")
    ] = None,
    cuda: Annotated[bool, typer.Option("--cuda", help="Fuse and track on a Jetson's GPU.")] = False,
    gdb: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Use this gdb server, not pyOCD.")] = None,
    probe: Annotated[
        str | None, typer.Option(metavar="ID", help="Part of the probe's id, if there are several.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also keep the C code and the images here.")] = None,
    prefix: Prefix = "gf",
) -> None:
    """Build a board's program, put it on the board, verify it and start it."""
    from gridfuse_codegen.board import load_board
    from gridfuse_codegen.budget import measure
    from gridfuse_codegen.build import build

    from ..rig_choice import choose_rig

    chosen_rig, chosen_board = choose_rig(rig), load_board(board)
    if cuda and not chosen_board.cuda_arch:
        raise GridfuseError(f"--cuda does not apply to the board {chosen_board.name}, which has no cuda_arch")
    if chosen_board.firmware:
        _refuse(f"the microcontroller {chosen_board.name}", link=link, model=model, onnxruntime=onnxruntime)
        install = _through_debugger(chosen_board, gdb, probe)
    else:
        _refuse(f"the Linux board {chosen_board.name}", gdb=gdb, probe=probe)
        install = _through_ssh(chosen_board, link, model, onnxruntime, cuda)
    typer.echo(str(build(chosen_rig, chosen_board, out, prefix)[0] if out else measure(chosen_rig, chosen_board)))
    install(chosen_rig)
    typer.echo(f"Flashed, verified and started. Its rig hash is {chosen_rig.digest:016x}.")


def _refuse(board: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise GridfuseError(f"--{given[0]} does not apply to {board}")


def _through_debugger(board: "Board", gdb: str | None, probe: str | None) -> Callable[["Rig"], None]:
    from gridfuse_codegen.program import firmware

    from ..flashing.gdb import flash_through_gdb
    from ..flashing.probe import choose_probe, flash_through_probe

    if gdb is not None and probe is not None:
        raise GridfuseError("give either --gdb or --probe")
    if gdb is not None:
        return lambda rig: flash_through_gdb(firmware(rig, board), gdb)
    if not (target := board.firmware and board.firmware.pyocd_target):
        raise GridfuseError(f"the board {board.name} names no firmware.pyocd_target; add it, or give --gdb")
    return lambda rig: flash_through_probe(firmware(rig, board), choose_probe(probe), target)


def _through_ssh(
    board: "Board", link: str | None, model: Path | None, onnxruntime: str | None, cuda: bool
) -> Callable[["Rig"], None]:
    from gridfuse_codegen.plan import make_plan
    from gridfuse_codegen.program import program

    from ..classification import DEFAULT_MODEL
    from ..flashing.deploy import deploy
    from ..flashing.edge_service import edge_service, socket_name
    from ..links import split_link
    from ..links.remote import Remote

    kind, address = split_link(link) if link and ":" in link else ("", "")
    if kind != "ssh":
        raise GridfuseError(f"the board {board.name} is not a microcontroller; give --link ssh:USER@HOST")
    if onnxruntime is not None and not onnxruntime.startswith("/"):
        raise GridfuseError(f"--onnxruntime {onnxruntime}: give the library's full path on the board")
    remote = Remote.parse(address)
    if model:
        from ..classification.network import Network

        Network(model)  # a board without a runtime would take any file
    weights = (model or DEFAULT_MODEL).read_bytes()

    def install(rig: "Rig") -> None:
        service = edge_service(program(make_plan(rig, board)).read_bytes(), remote.folder, weights, onnxruntime, cuda)
        installed = deploy(remote, board, [service])
        socket = f"unix:{installed.runtime_folder}/{socket_name(remote.folder)}"
        offered = {
            "boot": f"on the board, from boot on, as {socket}",
            "login": f"on the board as {socket} while you are logged in; `loginctl enable-linger` there keeps it up",
            "absent": "none, since this user has no systemd there; the ssh: link does not need it",
        }[installed.units_start_at]
        rows = [("Installed", installed.folder), *(("Self-test", line) for line in installed.self_test)]
        typer.echo("\n".join(f"{name:<12} {text}" for name, text in [*rows, ("Service", offered)]))

    return install
