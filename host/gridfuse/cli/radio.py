"""The options with which `run` and `serve` fill in the rig's [v2x] table."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from gridfuse_codegen.rig import Rig

Send = Annotated[
    str | None, typer.Option("--v2x-send", metavar="HOST:PORT", help="The V2X radio. Nothing is sent without one.")
]
Listen = Annotated[str | None, typer.Option("--v2x-listen", metavar="[HOST:]PORT", help="Where V2X messages come in.")]
Gps = Annotated[str | None, typer.Option("--gps", metavar="PORT", help="A serial port that gives NMEA, for V2X.")]


def rig_with_radio(name: str, send: str | None, listen: str | None, gps: str | None) -> "Rig":
    from ..rig_choice import choose_rig

    rig = choose_rig(name)
    if send or listen or gps:
        from ..v2x import with_options

        return with_options(rig, send=send, listen=listen, gps=gps)
    return rig
