"""gridfuse eval prediction, and gridfuse train predictor"""

from pathlib import Path
from typing import Annotated

import typer

from gridfuse_codegen.errors import GridfuseError

from . import options, training
from .scoring import AsJson, Out, report_scores

Recordings = Annotated[
    Path,
    typer.Argument(metavar="ARCHIVE_OR_FOLDER", help="CommonRoad scenarios or Argoverse 2 logs, or one scenario."),
]


def evaluate_prediction(
    data: Recordings,
    as_json: AsJson = False,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only those in the folder of this name, such as val.")
    ] = None,
    model: Annotated[Path | None, typer.Option(metavar="MODEL.onnx", help="Default: the one that ships.")] = None,
    noise: Annotated[
        float, typer.Option(min=0, max=2, metavar="METRES", help="Roughen the histories, and cut a third short.")
    ] = 0.0,
    out: Out = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score the prediction of vehicles' next 3 s on recorded traffic."""
    from ..evaluation.evidence import Evaluation, Scores
    from ..evaluation.prediction import FILES, evaluate, scores_text
    from ..lanes.prediction.predictor import Predictor
    from ..lanes.prediction.recordings import read_recordings

    def job(folder: Path | None) -> Scores:
        scores = evaluate(read_recordings(data, split), Predictor(model), noise, folder)
        if not scores["samples"]:
            raise GridfuseError(f"{data}: no vehicle is tracked for 4 s and moves 2 m in them, so none can be scored")
        return scores | {"split": split}

    report_scores(Evaluation(job, FILES, scores_text), as_json, out, overwrite)


def train_predictor(
    data: Recordings,
    out: training.Model,
    split: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only the folder of this name. Default: all but those named val or test."),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, max=10**7, metavar="N", help="Batches. Default: 3000.")] = None,
    seed: training.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Train the lane-sequence predictor, and export it as ONNX."""
    from ..training import needing_pytorch
    from ..training.card import data_terms, drafted

    with needing_pytorch():
        from ..training.predictor.recipe import STEPS, train

    with drafted(out, overwrite) as draft:
        scores = train(data, split, steps or STEPS, seed, draft, data_terms([f"trained on {data}"]), training.progress)
    training.report_model(scores, out)
