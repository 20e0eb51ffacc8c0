"""The pipeline, through `gridfuse.run`."""

import errno
import hashlib
import json
import os
import signal
import tracemalloc
from dataclasses import dataclass, field

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from PIL import Image

import gridfuse
from gridfuse import Frame, GridfuseError, flow, pipeline
from gridfuse.presets import load_preset
from gridfuse.sinks import objects_jsonl
from gridfuse.sinks.output_folder import OutputFolder
from host.tests.toy_classifier import classless_lines

FILES = {"run.mcap", "map.yaml", "map.pgm", "map.png", "objects.jsonl", "summary.json"}
DRIVE = "kitti-raw-0005/2011_09_26/2011_09_26_drive_0005_sync"


def courtyard():
    """The points of a round wall, 15 m from a roof sensor, and of the ground inside it."""
    bearing = np.linspace(-np.pi, np.pi, 720, endpoint=False)
    rings = [(radius, -1.73) for radius in (5, 7, 9, 12)] + [(15, height) for height in (-1.2, -0.8, -0.4)]
    return np.vstack([np.c_[r * np.cos(bearing), r * np.sin(bearing), np.full(720, z)] for r, z in rings])


@dataclass
class Courtyard:
    frame_count: int = 5
    events: dict = field(default_factory=dict)
    """Functions to call before the frames with these numbers."""
    rig: gridfuse.Rig = field(default_factory=lambda: load_preset("kitti"))
    notes: list = field(default_factory=list)

    def frames(self):
        points = courtyard()
        for number in range(self.frame_count):
            self.events.get(number, lambda: None)()
            yield Frame({"roof": points}, number / 10)


def fail():
    raise GridfuseError("scan.bin: cut short")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def check_outputs(folder):
    """Every file opens, and they agree on the frames. Returns the summary."""
    assert {path.name for path in folder.iterdir()} == FILES
    summary = json.loads((folder / "summary.json").read_text())
    assert len([json.loads(line) for line in (folder / "objects.jsonl").read_text().splitlines()]) == summary["frames"]
    with (folder / "run.mcap").open("rb") as file:
        assert len(list(make_reader(file, validate_crcs=True).iter_messages("/gridfuse/grid"))) == summary["frames"]
    assert np.asarray(Image.open(folder / "map.pgm")).min() == 0
    Image.open(folder / "map.png").verify()
    return summary


def test_the_summary_hashes_the_grids_that_the_api_gives(tmp_path):
    source = Courtyard(notes=["a note"])
    returned = gridfuse.run(source, tmp_path, frames=3)
    summary = check_outputs(tmp_path)
    grid = gridfuse.Fuser(source.rig).fuse({"roof": courtyard()})
    assert summary["grid_sha256"] == returned.grid_sha256 == hashlib.sha256(grid.index.tobytes() * 3).hexdigest()
    assert (summary["frames"], summary["dropped"], summary["interrupted"]) == (3, 0, False)
    assert summary["notes"] == ["a note"]
    assert summary["timings"]["recording_s"] == pytest.approx(0.2)
    assert summary["link"]["vector_path"]


def test_lost_frames_are_counted_and_keep_their_numbers(tmp_path, monkeypatch):
    def lossy(*arguments, scenes=flow.scenes):
        return (None if number == 1 else scene for number, scene in enumerate(scenes(*arguments)))

    monkeypatch.setattr(flow, "scenes", lossy)
    gridfuse.run(Courtyard(4), tmp_path)
    assert check_outputs(tmp_path)["dropped"] == 1
    assert [json.loads(line)["frame"] for line in (tmp_path / "objects.jsonl").read_text().splitlines()] == [0, 2, 3]


def test_an_earlier_result_goes_only_when_asked_and_replaced(tmp_path):
    gridfuse.run(Courtyard(2), tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(GridfuseError, match="--overwrite"):
        gridfuse.run(Courtyard(3), tmp_path)
    for doomed, link in ((Courtyard(events={0: fail}), "local"), (Courtyard(0), "local"), (Courtyard(), "pigeon")):
        with pytest.raises(GridfuseError, match=r"cut short|no frames|pigeon"):
            gridfuse.run(doomed, tmp_path, link=link, overwrite=True)
    assert contents(tmp_path) == before
    assert gridfuse.run(Courtyard(3), tmp_path, overwrite=True).frames == 3
    assert contents(tmp_path).keys() == before.keys()
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_recording_outlives_a_run_of_itself_and_another_commands_result(tmp_path):
    gridfuse.run(Courtyard(3), tmp_path)
    before = contents(tmp_path)
    for named in (tmp_path, tmp_path / "run.mcap"):
        for poses in ("auto", "standing"):
            with pytest.raises(GridfuseError, match="this run's input"):
                gridfuse.run(named, tmp_path, poses=poses, frames=1, inputs=False, overwrite=True)
    with pytest.raises(GridfuseError, match="only another run replaces it"):
        OutputFolder(tmp_path, ["scores.jsonl", "summary.json"], overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["map.yaml", "summary.json"])
def test_another_programs_file_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(GridfuseError, match=name):
        gridfuse.run(Courtyard(), tmp_path, overwrite=True)
    assert contents(tmp_path) == {name: b"{}"}


def test_a_run_that_fails_at_once_leaves_no_folder(tmp_path):
    with pytest.raises(GridfuseError, match="cut short"):
        gridfuse.run(Courtyard(events={0: fail}), tmp_path / "a" / "b")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("link", ["local", "process"])
def test_an_error_keeps_the_frames_before_it(tmp_path, link):
    with pytest.raises(GridfuseError, match=r"cut short\nThe 3 frames"):
        gridfuse.run(Courtyard(events={3: fail}), tmp_path, link=link)
    summary = check_outputs(tmp_path)
    assert (summary["frames"], summary["error"]) == (3, "scan.bin: cut short")


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_valid_outputs(tmp_path, number, times):
    handler = signal.getsignal(number)
    with pytest.raises(pipeline.Interrupted) as stop:
        gridfuse.run(Courtyard(50, {3: lambda: [signal.raise_signal(number) for _ in range(times)]}), tmp_path)
    summary = check_outputs(tmp_path)
    assert (summary["frames"], summary["interrupted"]) == (4 if times == 1 else 3, True)
    assert (stop.value.signal_number, signal.getsignal(number)) == (number, handler)


def test_a_full_disk_is_named_and_spares_the_earlier_result(tmp_path, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    gridfuse.run(Courtyard(2), tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(objects_jsonl.ObjectsSink, "write", no_space)
    with pytest.raises(GridfuseError, match=r"No space left on device\n.*unfinished-"):
        gridfuse.run(Courtyard(50), tmp_path, overwrite=True)
    assert {name: (tmp_path / name).read_bytes() for name in FILES} == before


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(GridfuseError, match="cannot write here"):
        gridfuse.run(Courtyard(), tmp_path / "file" / "out")


def test_memory_does_not_grow_with_length(tmp_path):
    held = {}
    events = {n: lambda n=n: held.update({n: tracemalloc.get_traced_memory()[0]}) for n in range(400)}
    tracemalloc.start()
    try:
        gridfuse.run(Courtyard(400, events), tmp_path)
    finally:
        tracemalloc.stop()
    early, late = (max(held[n] for n in range(start, start + 100)) for start in (50, 300))
    assert late - early < 5e6  # the sinks' backlog varies; keeping just the free cells' bits would add 8 MB


def test_the_real_drive_gives_one_result_on_both_links_and_a_clear_road(tmp_path, lidar_data):
    drive = lidar_data / DRIVE
    local, process = (
        gridfuse.run(drive, tmp_path / link, rig="kitti", poses=drive / "poses_estimated.txt", link=link)
        for link in ("local", "process")
    )
    assert (local.frames, local.grid_sha256) == (154, process.grid_sha256)
    assert local.most_objects >= 2
    assert (tmp_path / "local" / "map.pgm").read_bytes() == (tmp_path / "process" / "map.pgm").read_bytes()
    assert classless_lines(tmp_path / "local") == classless_lines(tmp_path / "process")

    # The vehicle follows a van and a cyclist, so a trail of theirs would lie on its path.
    meta = yaml.safe_load((tmp_path / "local" / "map.yaml").read_text())
    greys = np.asarray(Image.open(tmp_path / "local" / "map.pgm"))[::-1]
    path = np.loadtxt(drive / "poses_estimated.txt")[:, [3, 7]]
    columns, rows = ((path - meta["origin"][:2]) / meta["resolution"]).astype(int).T
    assert all((greys[rows + dy, columns + dx] == 254).all() for dx in range(-3, 4) for dy in range(-3, 4))
    assert (greys == 0).sum() > 3000
