"""gridfuse cone, and gridfuse eval v2x"""

from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options
from .scoring import AsJson, Out, Seed, Seeds, report_scores, seed_range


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
    place = None if position is None else options.degrees_of(position, "--position")
    settings = validate(V2xSettings, table | {"position": place}, "cone")
    said = ""
    with StopRequest(), closing(Cone(settings)) as beacon, suppress(KeyboardInterrupt):
        for state in islice(beacon.announcements(), seconds):
            if state != said:
                typer.echo(said := state, err=True)
    if not beacon.sent:
        raise GridfuseError(f"no announcement went out ({said})")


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
    seeds: Seeds = 1,
    out: Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score the warning that a smartbox gives a vehicle of a pedestrian behind a lorry, in simulation."""
    from ..evaluation import v2x
    from ..evaluation.evidence import Evaluation
    from ..evaluation.table import scores_text

    known = v2x.variants(loss, delay)
    if unknown := [name for name in variant or () if name not in known]:
        raise GridfuseError(f"there is no variant {unknown[0]!r}; choose from {', '.join(known)}")
    chosen = {name: known[name] for name in variant or known}
    job = partial(v2x.evaluate_v2x, seed_range(seed, seeds), chosen, link, gps_error)
    report_scores(Evaluation(job, v2x.FILES, partial(scores_text, headings=v2x.COLUMNS)), as_json, out, overwrite)
