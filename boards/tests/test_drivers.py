"""What the manuals ask of the drivers, and no emulator shows."""

from pathlib import Path

from boards.tests.rigs import small_rig
from edge.tests.builds import need, run
from gridfuse_codegen import sources
from gridfuse_codegen.board import load_board
from gridfuse_codegen.firmware.layout import Needs, place
from gridfuse_codegen.plan import make_plan


def test_fdcan_withdraws_frames_from_its_fifo_and_keeps_what_it_has_received(tmp_path):
    need("gcc")
    board = load_board("stm32h743")
    layout = place(Needs(0, 0, 0, {}), board.firmware.flash, board.firmware.ram)
    for name, text in sources.render(make_plan(small_rig(), board), 0, layout=layout).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    run("gcc", "-I.", Path(__file__).with_name("modelled_fdcan.c"), "-o", "fdcan", cwd=tmp_path)
    run(tmp_path / "fdcan")
