"""gridfuse cone, and gridfuse eval v2x"""

import json
from contextlib import closing, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options
from .evaluate import AsJson, Seed, Seeds

_COLUMNS = {
    "warning_gain_s": "gain s",
    "lead_time_s": "lead s",
    "lead_time_alone_s": "alone s",
    "position_error_max": "error m",
    "packets_received": "received",
    "packets_lost": "lost",
}


def cone(
    send: Annotated[str, typer.Option(metavar="HOST:PORT", help="The radio's UDP address.")],
    position: Annotated[str | None, typer.Option(metavar="LAT,LON", help="In degrees: 45.218031,5.807104.")] = None,
    gps: Annotated[str | None, typer.Option(metavar="PORT", help="A serial port with NMEA, instead.")] = None,
    gps_baud: Annotated[int, typer.Option(metavar="N", help="The GPS's speed.")] = 9600,
    station_id: Annotated[int | None, typer.Option(metavar="N", help="Default: a random one.")] = None,
    seconds: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: until Ctrl-C.")] = None,
) -> None:
    """Announce a road cone as a roadworks DENM, and cancel it at the end. The radio does the signing."""
    from gridfuse_codegen.settings import validate
    from gridfuse_codegen.v2x_settings import V2xSettings

    from ..interrupts import StopRequest
    from ..v2x.cone import Cone

    if (position is None) == (gps is None):
        raise GridfuseError("give the cone's place with either --position LAT,LON or --gps PORT")
    table = {"send": send, "gps": gps, "gps_baud": gps_baud, "station_id": station_id, "heading_deg": 0}
    settings = validate(V2xSettings, table | {"position": None if position is None else _degrees(position)}, "cone")
    said = ""
    with StopRequest(), closing(Cone(settings)) as beacon, suppress(KeyboardInterrupt):
        for state in islice(beacon.announcements(), seconds):
            if state != said:
                typer.echo(said := state, err=True)
    if not beacon.sent:
        raise GridfuseError(f"no announcement went out ({said})")


def _degrees(text: str) -> tuple[float, float]:
    try:
        latitude, longitude = map(float, text.replace(",", " ").split())
    except ValueError:
        raise GridfuseError(
            f"--position is {text!r}; give latitude and longitude in degrees with a decimal point, south and west "
            "negative, such as 45.218031,5.807104"
        ) from None
    return latitude, longitude


def evaluate_v2x(
    as_json: AsJson = False,
    variant: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this one: pole, moving, lossy or moving_lossy. May be repeated."),
    ] = None,
    loss: Annotated[float, typer.Option(min=0, max=1, metavar="SHARE", help="Of the lossy variants' packets.")] = 0.2,
    delay: Annotated[float, typer.Option(min=0, max=10, metavar="SECONDS", help="In the lossy variants.")] = 0.1,
    gps_error: Annotated[
        float, typer.Option(min=-100, max=100, metavar="METRES", help="Shifts the moving box's fixes to the left.")
    ] = 0.0,
    link: Annotated[
        str, typer.Option("--link", metavar="LINK", help="The box's edge: local, process or emu:smartbox.")
    ] = "local",
    seed: Seed = None,
    seeds: Seeds = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the tracks, the packets and a picture of the warning.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score the warning that a smartbox gives a vehicle of a pedestrian behind a lorry, in simulation."""
    from ..evaluation import v2x
    from ..sinks.output_folder import OutputFolder

    known = v2x.variants(loss, delay)
    if unknown := [name for name in variant or () if name not in known]:
        raise GridfuseError(f"there is no variant {unknown[0]!r}; choose from {', '.join(known)}")
    chosen = {name: known[name] for name in variant or known}
    first = seed or 0
    with OutputFolder(out, v2x.FILES, overwrite).draft(keep=lambda: False) if out else nullcontext() as draft:
        scores = v2x.evaluate_v2x(range(first, first + (seeds or 1)), chosen, link, gps_error, draft)
    if as_json:
        typer.echo(json.dumps(scores))
        return
    for key, value in scores.items():
        if key.startswith("street."):
            typer.echo(f"{key} = {value}")
    typer.echo(f"\n{'Simulated data':16}" + "".join(f"{heading:>10}" for heading in _COLUMNS.values()))
    for name, prefix in ({name: f"{name}." for name in chosen} | {"overall": ""}).items():
        cells = (scores[prefix + key] for key in _COLUMNS)
        typer.echo(f"{name:16}" + "".join(f"{'-' if cell is None else cell:>10}" for cell in cells))
