"""The `gridfuse` command. Its modules import heavy things inside their functions, so that --help is quick."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from gridfuse_codegen import __version__
from gridfuse_codegen.errors import GridfuseError

from . import (
    batch,
    bench,
    classify,
    demo,
    doctor,
    evaluate,
    flash,
    generate,
    info,
    init,
    lane_localisation,
    lanes,
    localise,
    map,
    prediction,
    render,
    ros,
    run,
    segment,
    serve,
    steer,
    steer_scores,
    train,
    v2x,
    view,
)
from .allocator import spare_imports_from_collection
from .groups import command_group

_COMMANDS: dict[str, dict[str, Callable[..., None] | typer.Typer]] = {
    "The main job": {
        "run": run.run,
        "demo": demo.demo,
        "init": init.init,
        "generate": generate.generate,
        "build": generate.build,
        "flash": flash.flash,
    },
    "Recordings and results": {"info": info.info, "view": view.view, "render": render.render, "batch": batch.batch},
    "In the vehicle and by the road": {"serve": serve.serve, "ros": ros.ros, "cone": v2x.cone},
    "Cameras, maps and steering": {
        "classify": classify.classify,
        "segment": segment.segment,
        "map": map.map_drives,
        "localise": localise.localise,
        "lanes": lanes.app,
        "steer": steer.app,
    },
    "Training and checking": {
        "dataset": classify.dataset,
        "train": train.app,
        "eval": evaluate.app,
        "bench": bench.bench,
        "doctor": doctor.doctor,
    },
}
_EVALUATIONS: dict[str, Callable[..., None]] = {
    "v2x": v2x.evaluate_v2x,
    "segmentation": segment.evaluate_segmentation,
    "semantic-map": map.semantic_map,
    "semantic-localisation": localise.semantic_localisation,
    "lane-localisation": lane_localisation.lane_localisation,
    "prediction": prediction.evaluate_prediction,
    "steering": steer_scores.steering,
    "manoeuvres": steer_scores.manoeuvres,
    "ralph": steer_scores.ralph,
    "arbitration": steer_scores.arbitration,
    "contours": steer_scores.contours,
}

app = command_group(
    _COMMANDS,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for commands in _COMMANDS.values():
    for name, command in commands.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, context_settings=ros.SETTINGS if command is ros.ros else None)(command)
for name, command in _EVALUATIONS.items():
    evaluate.app.command(name)(command)
train.app.command("segmenter")(segment.train_segmenter)
train.app.command("predictor")(prediction.train_predictor)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"gridfuse {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Turn LIDAR recordings into occupancy grids, a map and tracked objects, with C that also runs on your board.

    Start with `gridfuse demo`, then `gridfuse run RECORDING --out DIR`.
    """


def main() -> None:
    spare_imports_from_collection()
    try:
        app(prog_name="gridfuse")
    except (GridfuseError, OSError) as error:
        named_file = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        typer.echo(f"error: {named_file or error}", err=True)
        sys.exit(1)
