"""A batch gives what `run` gives, and does nothing twice."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import gridfuse
from gridfuse import pipeline
from gridfuse.batch import run_batch
from gridfuse.cli import app
from gridfuse_codegen.errors import GridfuseError

OPTIONS = {"rig": "vlp16", "poses": "standing", "classes": False}


def recording(folder, distance):
    """Three clouds of a round wall."""
    folder.mkdir(parents=True)
    bearings = np.linspace(0, 6.28, 500)
    wall = np.column_stack([distance * np.cos(bearings), distance * np.sin(bearings), np.full(500, -0.5)])
    for number in range(3):
        np.save(folder / f"{number}.npy", wall.astype(np.float32))
    return folder


def statuses(recordings, out, **options):
    return [outcome.status for outcome in run_batch(recordings, out, workers=1, **OPTIONS | options)]


def test_each_result_is_that_of_run_and_a_bad_recording_stops_no_other(tmp_path):
    monday, tuesday = recording(tmp_path / "monday/drive", 6), recording(tmp_path / "tuesday/drive", 9)
    (tmp_path / "broken.bag").write_bytes(b"no bag")
    words = ["batch", monday, tmp_path / "broken.bag", tuesday, monday, "--out", tmp_path / "out", "--workers", 2]
    result = CliRunner().invoke(app, [*map(str, words), "--rig", "vlp16", "--poses", "standing", "--no-classes"])
    assert result.exit_code == 1 and "2 of 3" in result.output
    first, broken, second = json.loads((tmp_path / "out/batch.json").read_text())["runs"]
    assert broken["status"] == "failed" and "broken.bag" in broken["error"]
    for entry, path in ((first, monday), (second, tuesday)):
        written = json.loads((tmp_path / "out" / entry["folder"] / "summary.json").read_text())
        alone = gridfuse.run(path, path.parent / "alone", **OPTIONS)
        assert entry["grid_sha256"] == written["grid_sha256"] == alone.grid_sha256


def test_a_stopped_batch_resumes_and_a_stale_result_is_not_passed_off(tmp_path, monkeypatch):
    drives, out, real = [recording(tmp_path / "a", 6), recording(tmp_path / "b", 9)], tmp_path / "out", pipeline.run

    def cut_short(path, folder, **options):
        if path.name == "b":
            real(path, folder, **options | {"frames": 1})
            raise KeyboardInterrupt
        return real(path, folder, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pipeline, "run", cut_short)
        statuses(drives, out)
    assert statuses(drives, out) == ["kept", "done"]
    assert json.loads((out / "b/summary.json").read_text())["frames"] == 3
    (drives[0] / "2.npy").unlink()
    assert statuses(drives, out) == ["failed", "kept"]
    assert statuses(drives, out, overwrite=True) == ["done", "kept"]
    assert statuses(drives, out, frames=1) == ["failed", "failed"]


def test_other_peoples_files_stay(tmp_path):
    (tmp_path / "out/a").mkdir(parents=True)
    (tmp_path / "out/a/map.png").write_text("mine")
    drives = [recording(tmp_path / "a", 6)]
    for _ in range(2):
        assert statuses(drives, tmp_path / "out", overwrite=True) == ["failed"]
    assert (tmp_path / "out/a/map.png").read_text() == "mine"
    with pytest.raises(GridfuseError, match="No such file"):
        statuses([tmp_path / "absent"], tmp_path / "out")
