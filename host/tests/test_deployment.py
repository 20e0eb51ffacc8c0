"""`flash` and the `ssh:` link against a real sshd on loopback. systemctl is a stand-in."""

import configparser
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest

from edge.tests.wire_tools import TRACKING_RIG, WIDE_CELL_RIG, contents, edge_frames
from gridfuse import GridfuseError
from gridfuse.classification import DEFAULT_MODEL
from gridfuse.flashing import deploy as deploying
from gridfuse.flashing.deploy import deploy
from gridfuse.flashing.edge_service import edge_service
from gridfuse.flashing.release import SCRIPT_START, Service
from gridfuse.links import open_link
from gridfuse.links.process import _onnxruntime_arguments
from gridfuse.links.remote import DEFAULT_FOLDER, Remote, RemoteScript
from gridfuse_codegen.board import load_board
from gridfuse_codegen.build import cached_program
from hil_tests.devices import need, toml_of
from host.tests.loopback_board import LoopbackBoard

OLD, NEW = TRACKING_RIG, WIDE_CELL_RIG
NO_MODEL = b"the board has no runtime to read this"


@pytest.fixture
def board(tmp_path):
    need(shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin"), "openssh-server")
    with closing(LoopbackBoard(tmp_path)) as board:
        board.folder, board.units = board.home / DEFAULT_FOLDER, board.home / ".config/systemd/user"
        yield board


def flash(board, rig, *others, program=None, address=None, **options):
    remote = Remote.parse(address or board.address)
    edge = edge_service(program or cached_program(rig).read_bytes(), remote.folder, NO_MODEL, **options)
    return deploy(remote, load_board("host"), [edge, *others])


def other_service(check="", units=None):
    return Service("other", {"check": f"{SCRIPT_START}{check}\n".encode()}, {}, units or {})


def assert_gives_the_bytes_of_local(spec, rig, frames=2, threads=1):
    frames = edge_frames(frames)
    with closing(open_link(spec, rig, threads)) as link, closing(open_link("local", rig)) as local:
        assert list(map(contents, link.exchange(frames))) == list(map(contents, local.exchange(frames)))
        return link.health()


def assert_serves(board, rig):
    assert_gives_the_bytes_of_local(f"ssh:{board.address}", rig)


def versions(board):
    return {path.name for path in (board.folder / "versions").iterdir()}


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gridfuse(*words):
    done = subprocess.run([sys.executable, "-m", "gridfuse", *map(str, words)], capture_output=True, text=True)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


def test_the_command_installs_and_the_link_gives_the_bytes_of_local(board):
    (board.home / ".bashrc").write_text("printf 'Welcome, with no end of line'\n")
    (board.root / "rig.toml").write_text(toml_of(OLD))
    alias = f"ssh:jetson,config={board.config}"
    status, said = gridfuse("flash", board.root / "rig.toml", "--board", "host", "--link", alias)
    assert status == 0, said
    assert "Self-test classifier: none" in said and "Self-test self-test passed" in said
    assert (board.folder / "current/edge/model.onnx").read_bytes() == DEFAULT_MODEL.read_bytes()
    assert f"unix:{board.root}/run/gridfuse-edge.sock" in said
    assert "--user restart gridfuse-edge.socket" in (board.root / "systemctl.log").read_text()
    health = assert_gives_the_bytes_of_local(alias, OLD, frames=20, threads=2)
    assert (health["threads"], health["frames_lost"]) == (2, 0)


def test_the_board_classifies_with_the_model_that_was_flashed(board):
    (board.root / "rig.toml").write_text(toml_of(OLD))
    mine, other, link = board.root / "mine.onnx", board.root / "other.onnx", f"ssh:{board.address}"
    for path, doc_string in ((mine, b"A"), (other, b"B")):
        path.write_bytes(DEFAULT_MODEL.read_bytes() + b"\x32\x01" + doc_string)
    command = ["flash", board.root / "rig.toml", "--board", "host", "--link", link]
    status, said = gridfuse(*command, "--model", board.root / "rig.toml")
    assert status == 1 and "rig.toml: " in said and not board.folder.exists()
    status, said = gridfuse(*command, "--model", mine, *_onnxruntime_arguments())
    assert status == 0 and "Self-test classifier: cpu" in said
    for model, provider in ((None, None), (DEFAULT_MODEL, "cpu"), (mine, "cpu")):
        with closing(open_link(link, OLD, model=model)) as edge:
            assert (edge.classifier or None) == provider
    with pytest.raises(GridfuseError, match=r"another model.*--model .*other\.onnx"):
        open_link(link, OLD, model=other)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--board jetson-orin", "give --link ssh:USER@HOST"),
        ("--board jetson-orin --link serial:/dev/null", "give --link ssh:USER@HOST"),
        ("--board jetson-orin --gdb localhost:3333", "--gdb does not apply"),
        ("--board tegra-k1 --cuda", "--cuda does not apply"),
        ("--board stm32f405 --model mine.onnx", "--model does not apply"),
    ],
)
def test_options_for_another_kind_of_board_are_refused(words, cause):
    status, said = gridfuse("flash", "kitti", *words.split())
    assert status == 1 and cause in said


def test_a_flash_cut_off_before_any_of_its_steps_leaves_a_whole_version_working(board):
    """The flash that follows each cut starts from what that cut left behind."""
    flash(board, OLD)
    old, outcomes = (board.folder / "current").readlink(), []
    for step in count(1):
        board.cut_at(step)
        try:
            flash(board, NEW)
            break
        except GridfuseError as error:
            calls, said = (board.root / "calls").read_text().split(), str(error)
        board.cut_at(None)
        has_switched = "mv" in calls[: step - 1]
        outcomes.append(has_switched)
        assert_serves(board, NEW if has_switched else OLD)
        assert all(unit.read_text().endswith("\n") for unit in board.units.glob("gridfuse*"))
        if has_switched:
            assert "either what it had or the new version" in said
            (board.folder / "current/previous").replace(board.folder / "current")  # as the manual goes back
        assert (board.folder / "current").readlink() == old
    board.cut_at(None)
    assert_serves(board, NEW)
    assert outcomes.count(False) > 20 and outcomes.count(True) > 10
    assert len(versions(board)) == 2


@pytest.mark.parametrize("share", [0.01, 0.5, 0.999, 1.0])
def test_a_connection_that_ends_during_the_upload_changes_nothing(board, monkeypatch, share):
    """At 0.01 the installer itself is incomplete; at 1.0 only the host's last word is missing."""
    flash(board, OLD)
    before = versions(board)
    size = len(deploying.pack([edge_service(cached_program(NEW).read_bytes(), DEFAULT_FOLDER, NO_MODEL)]))

    class Interrupted(RemoteScript):
        left = int(share * (size + deploying._INSTALLER.stat().st_size + len(b'{ main "$@"; }install\n')))

        def write(self, data):
            super().write(data[: self.left])
            self.left = max(self.left - len(data), 0)
            if not self.left:
                self._writer.close()

    monkeypatch.setattr(deploying, "RemoteScript", Interrupted)
    with pytest.raises(GridfuseError):
        flash(board, NEW)
    assert versions(board) == before
    assert_serves(board, OLD)


@pytest.mark.parametrize(
    ("tool", "action", "cause"),
    [
        ("head", f'{shutil.which("head")} "$@" | {shutil.which("sed")} s/ELF/FLE/', "arrived incomplete or damaged"),
        ("tar", f'{shutil.which("tar")} "$@"; echo >>"$7/edge/gf_edge"', "not stored as they were sent"),
        ("tar", "echo 'No space left on device' >&2; exit 2", "No space left"),
        ("uname", "echo armv7l", "is armv7l, so nothing was installed; --board may be tegra-k1"),
    ],
    ids=["damaged on the way", "damaged on the disk", "full disk", "other architecture"],
)
def test_a_fault_on_the_board_is_named_and_changes_nothing(board, tool, action, cause):
    flash(board, OLD)
    before = versions(board)
    board.set_tool(tool, action)
    with pytest.raises(GridfuseError, match=cause):
        flash(board, NEW)
    assert versions(board) == before
    assert_serves(board, OLD)


def test_a_version_that_fails_a_check_is_never_switched_to(board):
    flash(board, OLD)
    before = versions(board)
    with pytest.raises(GridfuseError, match=r"status 1: self-test FAILED\nThe board keeps what it had"):
        flash(board, NEW, program=b"#!/bin/sh\necho self-test FAILED; exit 1\n")
    with pytest.raises(GridfuseError, match="lacks an instruction"):
        flash(board, NEW, program=b"#!/bin/sh\nulimit -c 0; kill -ILL $$\n")
    with pytest.raises(GridfuseError, match="no wheels"):
        flash(board, NEW, other_service("echo no wheels; exit 3"))
    library = f"/it's $(echo >{board.root}/ran) lib.so"
    with pytest.raises(GridfuseError, match=r"classifier: none .*/it's \$\(echo"):
        flash(board, OLD, onnxruntime=library)
    with pytest.raises(GridfuseError, match="cannot use this model"):
        flash(board, OLD, onnxruntime=_onnxruntime_arguments()[1])
    assert versions(board) == before
    assert not (board.root / "ran").exists()
    assert_serves(board, OLD)


def test_the_self_test_runs_with_the_options_of_later_runs(board):
    installed = flash(board, OLD, program=b'#!/bin/sh\nprintf "%s\\n" "$@"\n', onnxruntime="/a b/lib.so", cuda=True)
    assert installed.self_test[2:6] == ["--onnxruntime", "/a b/lib.so", "--cuda", "--self-test"]


def test_units_that_do_not_start_roll_the_version_back(board):
    flash(board, OLD)
    before = versions(board), {unit.name: unit.read_text() for unit in board.units.iterdir()}
    (board.root / "fail-restart").touch()
    with pytest.raises(GridfuseError, match=r"systemd did not start.*\nThe board keeps what it had"):
        flash(board, NEW, other_service(units={"other.service": "[Install]\n"}))
    assert (versions(board), {unit.name: unit.read_text() for unit in board.units.iterdir()}) == before
    assert_serves(board, OLD)


def test_a_second_service_comes_and_goes_with_its_version(board):
    installed = flash(board, OLD, other_service("echo ready to serve", {"other.service": "[Install]\n"}))
    assert installed.self_test[-1] == "ready to serve"
    assert (board.units / "other.service").exists()
    flash(board, OLD)
    assert not (board.units / "other.service").exists()
    log = (board.root / "systemctl.log").read_text()
    assert log.index("restart other.service") < log.index("disable --now other.service")


def test_a_board_without_systemd_still_serves_from_any_folder(board):
    (board.root / "bin/systemctl").unlink()
    address = f"{board.address},folder={board.root}/opt/edge/"
    assert flash(board, OLD, address=address).units_start_at == "absent"
    assert_gives_the_bytes_of_local(f"ssh:{address}", OLD)
    assert not any(board.home.iterdir())


def test_a_folder_that_is_someone_else_s_is_left_alone(board):
    (board.folder / "current").mkdir(parents=True)
    with pytest.raises(GridfuseError, match="current is not gridfuse's"):
        flash(board, OLD)
    assert (board.folder / "current").is_dir()


def test_flashes_at_once_do_not_mix(board):
    """One waits in its self-test while three others switch and prune."""
    os.mkfifo(board.root / "gate")
    waiting = other_service(f": >{board.root}/waiting; read -r _ <{board.root}/gate")
    with ThreadPoolExecutor(4) as pool:
        slow = pool.submit(flash, board, NEW, waiting)
        wait_for((board.root / "waiting").exists)
        try:
            assert len({each.folder for each in pool.map(lambda _: flash(board, OLD), range(3))}) == 3
            assert_serves(board, OLD)
        finally:
            (board.root / "gate").write_text("\n")
        assert slow.result().folder == str((board.folder / "current").resolve())
    assert_serves(board, NEW)
    assert len(versions(board)) == 2


def test_pruning_keeps_the_previous_version_and_one_that_runs(board):
    folders = [flash(board, OLD).folder]
    with closing(open_link(f"ssh:{board.address}", OLD)) as running:
        folders += [flash(board, NEW).folder for _ in range(3)]
        assert [Path(folder).is_dir() for folder in folders] == [True, False, True, True]
        assert all(running.exchange(edge_frames(2)))


def test_the_link_says_what_is_wrong(board):
    def refusal(address):
        with pytest.raises(GridfuseError) as caught:
            open_link(f"ssh:{address}", NEW)
        return str(caught.value)

    assert "nothing is flashed" in refusal(board.address)
    flash(board, OLD)
    assert "another rig" in (said := refusal(board.address))
    assert said.endswith(f"gridfuse flash RIG --board host --link ssh:{board.address}")
    assert "is not known" in refusal(f"jetson,config={board.client_config('stranger', known_hosts='none')}")
    assert "ssh-copy-id" in refusal(f"jetson,config={board.client_config('keyless', key='host_key')}")
    (board.root / "other").write_text(f"[127.0.0.1]:{board.port} {(board.root / 'user_key.pub').read_text()}")
    assert "has changed" in refusal(f"jetson,config={board.client_config('changed', known_hosts='other')}")
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        said = refusal(f"127.0.0.1:{unlistening.getsockname()[1]},config={board.config}")
    assert "cannot reach 127.0.0.1" in said and "refused" in said
    with closing(open_link(f"ssh:{board.address}", OLD)) as link:
        board.pull_the_cable()
        with pytest.raises(GridfuseError, match=r"connection to 127\.0\.0\.1 was lost"):
            list(link.exchange(edge_frames(2)))


@pytest.mark.parametrize(
    "address",
    [
        *("-oProxyCommand=x", "me@-F", "-l@board", "me@board;ls", "me@$(ls)", "me@board:0", "me@board:ssh", "me@"),
        *("b,folder=a b", "b,folder=$HOME", "b,folder=-rf", "b,folder=a/../..", "b,folder=/", "b,folder=%h", "b,x=1"),
    ],
)
def test_an_address_cannot_become_an_option_or_code(address):
    with pytest.raises(GridfuseError, match=r"is written|a port is|the folder may"):
        Remote.parse(address)


def test_the_forms_of_an_address():
    assert Remote.parse("nvidia@orin.local").login == ("-l", "nvidia", "orin.local")
    assert Remote.parse("//me@[::1]:2222").login == ("-p", "2222", "-l", "me", "::1")
    assert Remote.parse("car, Folder = ~/edge/").folder == "edge"


def test_systemd_accepts_the_units_and_their_socket_serves_a_session(board):
    """systemd-socket-activate starts the unit's command as the manager would."""
    need(shutil.which("systemd-analyze") and shutil.which("systemd-socket-activate"), "systemd")
    flash(board, OLD)
    (board.root / "run").mkdir()
    environment = {"HOME": str(board.home), "XDG_RUNTIME_DIR": str(board.root / "run"), "PATH": os.environ["PATH"]}
    units = [board.units / "gridfuse-edge.socket", board.units / "gridfuse-edge@.service"]
    verified = subprocess.run(["systemd-analyze", "--user", "verify", *units], env=environment, capture_output=True)
    assert (verified.returncode, verified.stdout + verified.stderr) == (0, b"")
    settings = configparser.ConfigParser(interpolation=None)
    settings.read(units)
    assert settings["Socket"]["SocketMode"] == "0600"
    path = settings["Socket"]["ListenStream"].replace("%t", environment["XDG_RUNTIME_DIR"])
    with pytest.raises(GridfuseError, match="cannot connect"):
        open_link(f"unix:{path}", OLD)
    command = settings["Service"]["ExecStart"].replace("%h", str(board.home)).split()
    with subprocess.Popen(["systemd-socket-activate", "--accept", "--inetd", "-l", path, *command]) as manager:
        try:
            wait_for(Path(path).exists)
            assert_gives_the_bytes_of_local(f"unix:{path}", OLD, frames=5)
        finally:
            with suppress(ProcessLookupError):
                manager.terminate()
