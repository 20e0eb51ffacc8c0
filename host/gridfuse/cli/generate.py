"""gridfuse generate and gridfuse build"""

from pathlib import Path
from typing import Annotated

import typer

from . import options

RigArgument = Annotated[str, typer.Argument(metavar="RIG", help=f"A rig file or a preset ({options.PRESETS}).")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the C code.")]
Board = Annotated[
    str,
    typer.Option(
        metavar="NAME", help="A board, such as jetson-orin or stm32f405, or your own folder; host is this machine."
    ),
]
Prefix = Annotated[str, typer.Option(metavar="NAME", help="What the C symbols and file names start with.")]


def generate(rig: RigArgument, out: Out, board: Board = "host", prefix: Prefix = "gf") -> None:
    """Write C for a rig and a board, and print its budget."""
    from gridfuse_codegen import emit
    from gridfuse_codegen.board import load_board

    from ..rig_choice import choose_rig

    typer.echo(str(emit.generate(choose_rig(rig), load_board(board), out, prefix)))
    typer.echo(f"Wrote {out}")


def build(rig: RigArgument, out: Out, board: Board = "host", prefix: Prefix = "gf") -> None:
    """Generate the C, and compile the board's edge program."""
    from gridfuse_codegen import build as builder
    from gridfuse_codegen.board import load_board

    from ..rig_choice import choose_rig

    budget, program = builder.build(choose_rig(rig), load_board(board), out, prefix)
    typer.echo(str(budget))
    typer.echo(f"Built {program}")
