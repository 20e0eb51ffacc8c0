"""gridfuse lanes: look at a lane map, and serve it."""

from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from ..sinks.whole_file import drafted_file, refuse_existing
from . import options
from .groups import command_group
from .view import HOST

if TYPE_CHECKING:
    from ..lanes import LaneMap

PORT = 8081
app = command_group(help="Look at a lane map, or serve it.")
Map = Annotated[
    str,
    typer.Argument(
        metavar="MAP", help="OpenStreetMap, Lanelet2, CommonRoad or Argoverse 2, or the address of `lanes serve`."
    ),
]
Overrides = Annotated[Path | None, typer.Option(metavar="FILE", help="Corrections to OpenStreetMap's lanes, in TOML.")]


@app.command()
def serve(
    source: Map,
    overrides: Overrides = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Any but loopback gets an access token.")
    ] = HOST,
    port: Annotated[int, typer.Option("--port", min=0, max=65535, metavar="PORT", help="0 takes a free one.")] = PORT,
) -> None:
    """Answer area queries over HTTP with GeoJSON."""
    import threading

    from ..interrupts import StopRequest
    from ..lanes import open_lane_map
    from ..lanes.server import LaneServer

    lane_map = open_lane_map(source, overrides)
    with closing(LaneServer(lane_map, host, port)) as server, suppress(KeyboardInterrupt), StopRequest():
        typer.echo(f"{_summary(lane_map)}\nServing at {server.url} until Ctrl-C.")
        threading.Event().wait()


@app.command()
def show(
    source: Map,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A picture (.png), or GeoJSON (.geojson).")] = None,
    overrides: Overrides = None,
    at: Annotated[
        str | None, typer.Option(metavar="LAT,LON", help="Only around here. X,Y on a map without a georeference.")
    ] = None,
    radius: Annotated[float, typer.Option(min=5, max=500_000, metavar="METRES", help="How far around --at.")] = 100,
    ids: Annotated[bool, typer.Option("--ids", help="Write the ids of ways or lanes into the picture.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out if it exists.")] = False,
) -> None:
    """Count a map's lanes and markings, and draw or export them."""
    import json

    from ..lanes import open_lane_map
    from ..lanes.geojson import to_geojson
    from ..lanes.picture import draw

    if out and out.suffix.lower() not in (".png", ".geojson"):
        raise GridfuseError(f"--out {out}: name a .png or a .geojson file")
    if out:
        refuse_existing(out, overwrite)
    lane_map = open_lane_map(source, overrides)
    west, south, east, north = lane_map.bounds
    bounds = west - 5, south - 5, east + 5, north + 5
    if at is not None:
        x, y = _place(at, lane_map)
        lane_map, bounds = lane_map.near(x, y, radius * 2**0.5), (x - radius, y - radius, x + radius, y + radius)
        if not lane_map.lanes:
            middle = (west + east) / 2, (south + north) / 2
            first, second = lane_map.georeference.to_wgs84(*middle) if lane_map.georeference else middle
            raise GridfuseError(f"--at {at}: no lane within {radius:g} m; the map's middle is {first:.5f},{second:.5f}")
    typer.echo(_summary(lane_map))
    if out:
        with drafted_file(out) as draft:
            if out.suffix.lower() == ".png":
                draw(lane_map, bounds, ids=ids).save(draft)
            else:
                draft.write_text(json.dumps(to_geojson(lane_map)), encoding="utf-8")
        typer.echo(f"Wrote {out}")


def _place(text: str, lane_map: "LaneMap") -> tuple[float, float]:
    first, second = options.numbers_of(text, "--at", "two numbers", "49.0123,8.4321")
    x, y = lane_map.georeference.place(first, second) if lane_map.georeference else (first, second)
    return x, y


def _summary(lane_map: "LaneMap") -> str:
    from collections import defaultdict

    from ..lanes.polylines import stations

    metres: dict[str, float] = defaultdict(float)
    for marking in lane_map.markings:
        metres[marking.type] += stations(marking.points)[-1]
    length = sum(stations(lane.centre)[-1] for lane in lane_map.lanes.values())
    markings = ", ".join(f"{kind} {total / 1000:.2f} km" for kind, total in sorted(metres.items()))
    tie = lane_map.georeference
    origin = f"latitude {tie.latitude}, longitude {tie.longitude}" if tie else "the file's own, not georeferenced"
    return f"Lanes: {len(lane_map.lanes):,}, {length / 1000:.2f} km\nMarkings: {markings or 'none'}\nOrigin: {origin}"
