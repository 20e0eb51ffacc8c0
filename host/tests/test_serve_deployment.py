"""`flash` with `gridfuse serve`, against a real sshd on loopback. systemctl is a stand-in."""

import configparser
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gridfuse import GridfuseError
from gridfuse.flashing import deploy as deploying
from gridfuse.flashing.serve_service import serve_service
from gridfuse.presets import load_preset
from gridfuse.rig_text import rig_text
from gridfuse.targets import FlashOptions, linux
from gridfuse_codegen import program as programs
from gridfuse_codegen.board import load_board
from gridfuse_codegen.cache import cache_dir
from hil_tests.devices import need
from host.tests.test_deployment import OLD, board, gridfuse, wait_for  # noqa: F401


def test_the_service_is_checked_installed_and_serves_through_the_edges_socket(board):  # noqa: F811
    need(shutil.which("systemd-analyze") and shutil.which("systemd-socket-activate"), "systemd")
    (board.root / "rig.toml").write_text(rig_text(OLD))
    python = board.root / "a python"  # it borrows this machine's build cache
    python.write_text(f'#!/bin/sh\nGRIDFUSE_CACHE={cache_dir()} PATH={os.environ["PATH"]} exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    command = ["flash", board.root / "rig.toml", "--board", "host", "--link", f"ssh:{board.address}"]
    status, said = gridfuse(*command, "--python", python, "--serve", "sim:empty --speed 0 --duration 1")
    assert status == 0 and "Self-test serve is ready" in said and f"logs in {board.folder}/logs" in said, said
    assert "--user restart gridfuse-serve.service" in (board.root / "systemctl.log").read_text()

    version = (board.folder / "current").resolve()
    status, said = gridfuse(*command, "--python", python, "--serve", "'lidar:$(echo >made)' --view")
    assert status == 1 and "lidar:$(echo >made)" in said and "The board keeps what it had" in said
    assert (board.folder / "current").resolve() == version

    (board.root / "run").mkdir()
    environment = {"HOME": str(board.home), "XDG_RUNTIME_DIR": str(board.root / "run"), "PATH": os.environ["PATH"]}
    units = sorted(board.units.iterdir())
    verified = subprocess.run(["systemd-analyze", "--user", "verify", *units], env=environment, capture_output=True)
    assert (verified.returncode, verified.stdout + verified.stderr) == (0, b"")

    def start_of(unit):
        settings = configparser.ConfigParser(interpolation=None)
        settings.read(board.units / unit)
        return settings["Service"]["ExecStart"].replace("%h", str(board.home)).split()

    path = board.root / "run/gridfuse-edge.sock"
    activate = ["systemd-socket-activate", "--accept", "--inetd", "-l", path, *start_of("gridfuse-edge@.service")]
    with subprocess.Popen(activate) as manager:
        try:
            wait_for(path.exists)
            subprocess.run(start_of("gridfuse-serve.service"), env=environment, check=True)
        finally:
            manager.terminate()
    assert json.loads((board.folder / "logs/status.json").read_text())["frames"] >= 10


def test_the_smartbox_gets_it_unasked_with_all_that_it_imports(monkeypatch):
    services = []
    monkeypatch.setattr(linux, "program", lambda plan: Path(programs.__file__))
    installed = deploying.Installed("/a/versions/b", [], "absent", "")
    monkeypatch.setattr(deploying, "deploy", lambda remote, _, given: services.extend(given) or installed)
    said = linux.flasher(load_board("smartbox"), FlashOptions("ssh:box"))(load_preset("smartbox"))
    assert [service.name for service in services] == ["edge", "serve"] and "NOT started" in said
    files = services[1].data
    assert {"code/gridfuse/display/page/main.js", "code/gridfuse_boards/host/board.toml"} <= set(files)
    assert b"numpy" in files["requirements.txt"] and b"torch" not in files["requirements.txt"]


@pytest.mark.parametrize(("arguments", "python"), [("'open", None), ("--rig=other", None), ("", "python3")])
def test_mistaken_options_are_refused_before_the_upload(arguments, python):
    with pytest.raises(GridfuseError, match=r"--serve|--python"):
        serve_service(OLD, "folder", arguments, python)
