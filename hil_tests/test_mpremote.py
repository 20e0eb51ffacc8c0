"""`flash` on a MicroPython board, played by the interpreter's console behind a pair of ptys."""

import os
import select
import subprocess
import threading
import tty
from contextlib import closing

import numpy as np
import pytest

from gridfuse.links import open_link
from gridfuse.targets import FlashOptions
from gridfuse.targets.micropython import find_interpreter, flasher
from gridfuse_codegen.board import load_board
from hil_tests.scenes import encoded, room_frames
from hil_tests.test_small_targets import emulators, rig_of  # noqa: F401 (a fixture)


@pytest.fixture
def port(tmp_path):
    (board_end, console), (host_end, port) = os.openpty(), os.openpty()
    tty.setraw(console)
    tty.setraw(port)
    other, done = {board_end: host_end, host_end: board_end}, threading.Event()

    def relay():
        while not done.is_set():
            for end in select.select(list(other), [], [], 0.1)[0]:
                os.write(other[end], os.read(end, 4096))

    wire = threading.Thread(target=relay, daemon=True)
    wire.start()
    with subprocess.Popen([find_interpreter()], stdin=console, stdout=console, stderr=console, cwd=tmp_path) as board:
        yield os.ttyname(port)
        board.kill()
    done.set()
    wire.join(5)
    for end in (board_end, console, host_end, port):
        os.close(end)


def test_flashing_starts_the_edge_and_keeps_the_user_s_main(port, tmp_path):
    (tmp_path / "main.py").write_text("print('mine')\n")
    rig = rig_of()
    said = flasher(load_board("micropython"), FlashOptions(link=f"serial:{port}"))(rig)
    assert "main.py is kept" in said and (tmp_path / "main.py").read_text() == "print('mine')\n"
    frames = encoded(rig, room_frames(2))
    with closing(open_link(f"serial:{port}", rig)) as link, closing(open_link("local", rig)) as local:
        for result, expected in zip(link.exchange(frames), local.exchange(frames), strict=True):
            assert np.array_equal(result.index, expected.index)
