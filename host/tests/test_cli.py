"""The commands, as a user types them."""

import contextlib
import json
import os
import pty
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import gridfuse
from gridfuse.cli import main
from gridfuse.presets import load_preset

COMMAND = [sys.executable, "-m", "gridfuse"]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, checks its exit status, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["gridfuse", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        printed = "".join(capsys.readouterr())
        assert end.value.code == status, printed
        return printed

    return call


@pytest.fixture
def drive(tmp_path):
    """Three scans of a round wall on level ground, laid out as a KITTI drive."""
    scans = tmp_path / "drive" / "velodyne_points" / "data"
    scans.mkdir(parents=True)
    bearing = np.linspace(-np.pi, np.pi, 720, endpoint=False)
    rings = [(6, -1.73), (9, -1.73), (12, -1.0), (12, -0.5)]
    points = np.vstack([np.c_[r * np.cos(bearing), r * np.sin(bearing), np.full((720, 2), z)] for r, z in rings])
    for number in range(3):
        points.astype("<f4").tofile(scans / f"{number:010}.bin")
    return tmp_path / "drive"


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_help_puts_the_main_job_first(cli):
    listing = cli("--help").split("The main job:\n")[1]
    commands = re.findall(r"^  (\w+)", listing, re.MULTILINE)
    assert "..." not in listing
    assert commands[:5] == ["run", "demo", "init", "generate", "build"]
    assert {"doctor", "eval"} <= set(commands)
    assert cli("--version") == f"gridfuse {gridfuse.__version__}\n"


def test_commands_import_only_what_they_need(drive, tmp_path):
    assert not imported_by("--help") & {"numpy", "pydantic", "rich"}
    assert not imported_by("run", drive, "--rig", "kitti", "--out", tmp_path / "out") & {"numba", "rosbags", "rich"}


def test_run_reports_and_refuses_to_overwrite(cli, drive, tmp_path):
    arguments = ("run", drive, "--rig", "KITTI", "--out", "[red]out")
    printed = cli(*arguments, "--frames", 2)
    assert "2 frames" in printed
    assert "Wrote [red]out" in printed
    assert "\x1b" not in printed
    assert "error: [red]out: already holds a result" in cli(*arguments, status=1)
    cli(*arguments, "--overwrite", "--threads", 2)
    summary = json.loads((tmp_path / "[red]out" / "summary.json").read_text())
    assert (summary["frames"], summary["link"]["threads"], summary["simulated"]) == (3, 2, False)


def test_a_terminal_gets_a_progress_bar(drive, tmp_path):
    screen, terminal = pty.openpty()
    command = [*COMMAND, "run", drive, "--rig", "kitti", "--out", tmp_path / "out"]
    shown = b""
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env={**os.environ, "TERM": "xterm"}):
        os.close(terminal)
        with contextlib.suppress(OSError):  # how Linux says that the child has gone
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert b"3/3" in shown


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "[/bold].bag", "--out", "out"], 1, "[/bold].bag"),
        (["run", "drive", "--rig", "kiti", "--out", "out"], 1, "no such rig file or preset"),
        (["run", "drive", "--link", "pigeon", "--out", "out"], 1, "local, process"),
        (["run", "drive", "--frames", "0", "--out", "out"], 2, "--frames"),
        (["generate", "kitti", "--board", "abacus", "--out", "out"], 1, "linux-x86_64"),
        (["init", "drive", "--preset", "zoe"], 1, "not both"),
        (["init", "--out", "drive"], 1, "is a folder"),
    ],
)
def test_a_mistake_gives_a_message_and_writes_nothing(cli, drive, tmp_path, arguments, status, message):
    assert message in cli(*arguments, status=status)
    assert list(tmp_path.iterdir()) == [drive]


def test_demo_runs_twice_but_spares_a_recordings_result(cli, drive, tmp_path):
    folder = tmp_path / "gridfuse-demo"
    cli("demo", "--frames", 2)
    assert "4 simulated frames" in cli("demo", "--frames", 4)
    with Image.open(folder / "demo.gif") as gif:
        assert gif.n_frames == 4
    cli("run", drive, "--rig", "kitti", "--out", folder, "--overwrite")
    assert not (folder / "demo.gif").exists()
    assert "--overwrite" in cli("demo", "--frames", 2, status=1)


def test_init_writes_a_rig_and_never_overwrites_unasked(cli, drive, tmp_path):
    cli("init", "--preset", "zoe")
    assert "already exists" in cli("init", drive, status=1)
    assert gridfuse.Rig.load(tmp_path / "rig.toml") == load_preset("zoe")
    cli("init", drive, "--overwrite")
    assert len(gridfuse.Rig.load(tmp_path / "rig.toml").sensors) == 1


def test_generate_takes_a_preset_and_a_prefix(cli, tmp_path):
    assert "RAM" in cli("generate", "kitti", "--board", "host", "--out", "code", "--prefix", "roof")
    assert any("roof_begin_frame" in header.read_text() for header in (tmp_path / "code").rglob("*.h"))


def test_build_makes_a_program_that_passes_its_self_test(cli, tmp_path):
    program = cli("build", "zoe", "--board", "host", "--out", "code").split("Built ")[1].strip()
    assert subprocess.run([tmp_path / program, "--self-test"], capture_output=True).returncode == 0


def test_doctor_builds_and_tests(cli):
    assert "self-test passed" in cli("doctor")


@pytest.mark.parametrize("variable", ["CC", "GRIDFUSE_CACHE"])
def test_doctor_says_how_to_fix_a_fault(tmp_path, variable):
    (tmp_path / "file").touch()
    environment = {**os.environ, variable: str(tmp_path / "file" / "nothing")}
    done = subprocess.run([*COMMAND, "doctor"], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert f"set {variable} to" in done.stdout
