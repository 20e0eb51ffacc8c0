"""gridfuse flash"""

from pathlib import Path
from typing import Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from .generate import Prefix, RigArgument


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
    serve: Annotated[
        str | None,
        typer.Option(
            metavar="ARGUMENTS", help="Also install `gridfuse serve`, with these. The board smartbox always gets it."
        ),
    ] = None,
    python: Annotated[
        str | None,
        typer.Option(metavar="PROGRAM", help="The full path of a Python on the board that has gridfuse's libraries."),
    ] = None,
    gdb: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Use this gdb server, not pyOCD.")] = None,
    probe: Annotated[
        str | None, typer.Option(metavar="ID", help="Part of the probe's id, if there are several.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also keep the C code and the images here.")] = None,
    prefix: Prefix = "gf",
) -> None:
    """Build a board's program, put it on the board, verify it and start it."""
    from gridfuse_codegen.board import load_board
    from gridfuse_codegen.build import build
    from gridfuse_codegen.kinds import kind_of

    from ..rig_choice import choose_rig
    from ..targets import FlashOptions, target_of

    chosen_rig, chosen = choose_rig(rig), load_board(board)
    if cuda and not chosen.cuda_arch:
        raise GridfuseError(f"--cuda does not apply to the board {chosen.name}, which has no cuda_arch")
    install = target_of(chosen).flasher(chosen, FlashOptions(link, model, onnxruntime, cuda, gdb, probe, serve, python))
    report, _ = build(chosen_rig, chosen, out, prefix) if out else kind_of(chosen).build(chosen_rig, chosen, prefix)
    typer.echo(str(report))
    typer.echo(f"{install(chosen_rig)} Its rig hash is {chosen_rig.digest:016x}.")
