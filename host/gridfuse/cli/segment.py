"""gridfuse segment, gridfuse eval segmentation and gridfuse train segmenter"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from ..semantics import SOLVERS
from . import options, training
from .classify import named_pictures
from .scoring import AsJson, report_scores

if TYPE_CHECKING:
    from ..semantics.segmenter import Segmenter

Model = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="An ONNX network, trained trees, or `boosted`. Default: the built-in network."),
]
Classes = Annotated[
    Path | None, typer.Option(metavar="FILE.csv", help="Names the classes of a network that does not name its own.")
]
InputScale = Annotated[
    str, typer.Option(metavar="NAME", help="What the network takes: unit (0 to 1), imagenet, signed (±1) or bytes.")
]
Solver = Annotated[str, typer.Option(metavar="NAME", help=f"Of the CRF: {', '.join(SOLVERS)}.")]
PairWeight = Annotated[
    float | None, typer.Option(metavar="COST", help="Of unlike neighbours of like colour. Default: the model's.")
]
RegionWeight = Annotated[
    float | None, typer.Option(metavar="COST", help="Of a pixel unlike its region. Default: the model's.")
]
Threads = Annotated[int, typer.Option(min=1, max=1024, metavar="N", help="Threads of the network.")]
NETWORK_STEPS, TREES, MAX_TREES = 3000, 300, 2000


def segment(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Pictures, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For NAME.png of class ids, and overlays/NAME.jpg.")],
    model: Model = None,
    solver: Solver = SOLVERS[0],
    classes: Classes = None,
    input_scale: InputScale = "unit",
    pair_weight: PairWeight = None,
    region_weight: RegionWeight = None,
    threads: Threads = 1,
    overwrite: options.Overwrite = False,
) -> None:
    """Give each pixel of street pictures a class: road, pavement, car, pedestrian and others."""
    from ..semantics.label_folder import OVERLAYS, LabelFolder
    from ..sources.cameras.pictures import as_shown

    files = list({file.resolve(): file for name in images for file in _pictures(name, out.resolve())}.values())
    segmenter = _segmenter(model, threads, solver, classes, input_scale, pair_weight, region_weight)
    folder, done = LabelFolder(out, files, segmenter.classes, overwrite), 0
    for file in files:
        try:
            rgb = as_shown(file)
        except GridfuseError as error:
            typer.echo(f"error: {error}", err=True)
            continue
        folder.add(file.stem, rgb, segmenter.labels(rgb))
        done += 1
    if done:
        typer.echo(f"Segmented {done} of {len(files)}: class ids are in {out}, pictures to look at in {out / OVERLAYS}")
    if done < len(files):
        raise typer.Exit(1)


def _pictures(name: str, out: Path) -> list[Path]:
    """Without earlier results, if `out` lies inside the named folder."""
    files = [Path(file) for file in named_pictures(name)]
    if Path(name).resolve() in out.parents:
        files = [file for file in files if out not in file.resolve().parents]
    if not files or files[0].is_dir():
        raise GridfuseError(f"{name}: is a folder with no pictures")
    return files


def evaluate_segmentation(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A folder or zip with images and labels, or a folder of such splits.")
    ],
    as_json: AsJson = False,
    split: Annotated[str | None, typer.Option(metavar="NAME", help="Default: test, or else val.")] = None,
    model: Model = None,
    solver: Solver = SOLVERS[0],
    classes: Classes = None,
    input_scale: InputScale = "unit",
    pair_weight: PairWeight = None,
    region_weight: RegionWeight = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the labels and overlays behind the scores.")
    ] = None,
    threads: Threads = 1,
    overwrite: options.Overwrite = False,
) -> None:
    """Score the segmenter on labelled pictures, with and without its CRF."""
    from ..evaluation.evidence import Evaluation
    from ..evaluation.segmentation import evaluate, scored_pictures, scores_text
    from ..semantics.label_folder import LabelFolder

    segmenter = _segmenter(model, threads, solver, classes, input_scale, pair_weight, region_weight)
    chosen, pictures = scored_pictures(data, split, segmenter)
    truths = [Path(str(picture.labels.parent), f"{picture.name}.png") for picture in pictures]
    if out and out.resolve() == Path(str(pictures[0].picture.parent)).resolve():
        raise GridfuseError(f"{out}: holds the pictures; choose another --out")
    folder = LabelFolder(out, truths, segmenter.classes, overwrite) if out else None
    evaluation = Evaluation(
        lambda _: {"data": str(chosen), **evaluate(segmenter, pictures, folder.add if folder else None)},
        text=lambda scores: f"{chosen}: {scores_text(scores)}",
    )
    report_scores(evaluation, as_json)


def train_segmenter(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A folder or zip with images and labels, or with train and val.")
    ],
    out: Annotated[
        Path, typer.Option(metavar="MODEL", help="MODEL.onnx, or MODEL.npz for trees. Its card is written as MODEL.md.")
    ],
    boosted: Annotated[bool, typer.Option("--boosted", help="Boosted trees, which need no PyTorch.")] = False,
    classes: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Default: classes.csv in DATA.")] = None,
    validation: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: DATA's val, or else its last fifth.")
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(min=1, max=1_000_000, metavar="N", help=f"Batches ({NETWORK_STEPS}), or trees ({TREES})."),
    ] = None,
    seed: training.Seed = 0,
    backbone: training.Backbone = None,
    threads: training.Threads = 4,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a segmenter on your own classes. A network's training goes on from where it was interrupted."""
    from ..semantics.boosted import SUFFIX
    from ..semantics.classes import ClassSet
    from ..semantics.labelled import classes_beside
    from ..training.card import data_terms, drafted
    from ..training.segmenter.recipe import Recipe, divided_pictures, train

    boosted = boosted or out.suffix.lower() == SUFFIX
    if boosted and backbone:
        raise GridfuseError("--backbone is for a network, not for boosted trees")
    if boosted and (steps or 0) > MAX_TREES:
        raise GridfuseError(f"--steps {steps} is over the limit of {MAX_TREES} trees")
    taught, held_out = divided_pictures(data, validation)
    listed = ClassSet.load(classes) if classes else classes_beside(data)
    if not listed:
        raise GridfuseError(f"{data}: has no classes.csv; write one with the columns id and name, or give --classes")
    checkpoint = None if boosted else out.with_name(f"{out.name}.checkpoint")
    recipe = Recipe(boosted, steps or (TREES if boosted else NETWORK_STEPS), seed, threads, backbone, checkpoint)
    about = {"Data and terms": data_terms([f"trained on {data}"])}
    with drafted(out, overwrite, SUFFIX if boosted else ".onnx") as draft:
        training.progress(f"training on {len(taught)} pictures, validating on {len(held_out)}")
        scores = train(taught, held_out, listed, recipe, draft, about, training.progress)
    if checkpoint:
        checkpoint.unlink()
    training.report_model(scores, out)


def _segmenter(
    model: Path | None,
    threads: int,
    solver: str,
    classes: Path | None,
    input_scale: str,
    pair_weight: float | None,
    region_weight: float | None,
) -> "Segmenter":
    from ..semantics.classes import ClassSet
    from ..semantics.segmenter import Segmenter

    return Segmenter(
        model,
        threads,
        solver=solver,
        classes=ClassSet.load(classes) if classes else None,
        input_scale=input_scale,
        pair_weight=pair_weight,
        region_weight=region_weight,
    )
