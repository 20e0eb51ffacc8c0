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

# Without markup, help and errors print users' text as it is, and rich is not imported.
app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_COMMANDS: dict[typer.Typer, dict[str, Callable[..., None]]] = {
    app: {
        "run": run.run,
        "demo": demo.demo,
        "init": init.init,
        "generate": generate.generate,
        "build": generate.build,
        "flash": flash.flash,
        "info": info.info,
        "view": view.view,
        "render": render.render,
        "batch": batch.batch,
        "serve": serve.serve,
        "cone": v2x.cone,
        "classify": classify.classify,
        "dataset": classify.dataset,
        "segment": segment.segment,
        "map": map.map_drives,
        "localise": localise.localise,
        "bench": bench.bench,
        "doctor": doctor.doctor,
    },
    evaluate.app: {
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
    },
    train.app: {"segmenter": segment.train_segmenter, "predictor": prediction.train_predictor},
}
for group, commands in _COMMANDS.items():
    for name, command in commands.items():
        group.command(name)(command)
app.command(context_settings=ros.SETTINGS)(ros.ros)
app.add_typer(lanes.app, name="lanes")
app.add_typer(steer.app, name="steer")
app.add_typer(evaluate.app, name="eval")
app.add_typer(train.app, name="train")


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
    try:
        app(prog_name="gridfuse")
    except (GridfuseError, OSError) as error:
        named_file = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        typer.echo(f"error: {named_file or error}", err=True)
        sys.exit(1)
