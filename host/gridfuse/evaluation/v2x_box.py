"""The smartbox's process in `eval v2x`. It does one frame for each line of input, and prints what it tracked."""

from __future__ import annotations

import json
import sys
from contextlib import closing
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError

from ..links import open_link
from ..session import scenes
from ..sinks.objects_jsonl import frame_record
from ..v2x import Station
from .v2x_scenario import Street


def main(station: str, seed: str, radio: str, link: str, gps_error: str, folder: str) -> None:
    street = Street.drawn(int(seed))
    rig = street.rig(station, Path(folder), float(gps_error), send=radio, station_id=1)
    with closing(open_link(link, rig, 1, None)) as edge, closing(Station(rig)) as box:
        for number, scene in enumerate(scenes(rig, edge, street.frames(station, rig))):
            if not sys.stdin.readline():
                return
            if scene:
                box.write(number, scene)
            print(json.dumps(frame_record(number, scene) if scene else {"objects": []}), flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except GridfuseError as error:
        print(json.dumps({"error": str(error)}))
