"""The FPGA's Verilog gives the bytes of `local`. hil_tests has its protocol, and tools/fpga_figures.py its speed."""

import re
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from cobs import cobs

from boards.tests.drawn_rigs import drawn_frames, drawn_rig
from boards.tests.rtl_runs import against_local, simulate
from gridfuse import GridfuseError, Rig
from gridfuse.links import codec
from gridfuse.links.local import LocalLink
from gridfuse.presets import load_preset
from gridfuse.targets import FlashOptions
from gridfuse.targets import fpga as target
from gridfuse_codegen import wire
from gridfuse_codegen.board import load_board
from gridfuse_codegen.emit import generate
from gridfuse_codegen.fpga.design import design_of
from gridfuse_codegen.fpga.verilog import modules

ECP5, UP5K = load_board("ecp5"), load_board("ice40-up5k")
SMALL = drawn_rig(11)
"""Two sensors on 20 × 20 cells of 16 bits."""
NARROW = drawn_rig(6, size=[67, 21])
"""Three sensors, two with seven layers, and 96 bins to a quadrant."""
# At this clock a bit is 6 cycles, and the results go stale after 3,600.
SLOW = UP5K.model_copy(
    update={
        "options": UP5K.options | {"clock_mhz": 0.012},
        "wiring": UP5K.wiring.model_copy(update={"uart_baud": 2000}),
    }
)


@pytest.mark.parametrize(("board", "rig", "frames"), [(ECP5, SMALL, 8), (UP5K, NARROW, 2)], ids=["ecp5", "up5k"])
def test_drawn_rigs_under_back_pressure(tmp_path, board, rig, frames):
    design = design_of(rig, board)
    verdict, results = against_local(tmp_path, design, list(drawn_frames(rig, 11, frames)), "+stall=40")
    assert verdict.startswith(f"PASS: {frames} frames")
    assert sum(np.count_nonzero(result.index) for result in results) > 100


def test_the_generated_bench_passes_in_the_reported_cycles_and_notices_a_wrong_cell(tmp_path):
    report = generate(SMALL, ECP5, tmp_path / "out", "roof")
    names = ("roof_bench.v", "roof_core.v", "roof_readings.hex", "roof_cells.hex")
    files = {name: (tmp_path / "out" / name).read_text() for name in names}
    cycles = int(re.fullmatch(r"PASS: 1 frames in (\d+) cycles", simulate(tmp_path, files).splitlines()[0])[1])
    assert int(re.search(r"about ([\d,]+) cycles", str(report))[1].replace(",", "")) == pytest.approx(cycles, rel=0.1)
    files["roof_cells.hex"] = "7" + files["roof_cells.hex"][1:]
    assert "FAIL: beat 0 of frame 0" in simulate(tmp_path, files)


def test_a_frame_through_the_uart_pins_and_then_the_results_go_stale(tmp_path):
    design = design_of(SMALL, SLOW)
    frame = next(drawn_frames(SMALL, 1, 1))
    packets = [codec.pack(wire.HELLO, 6), *codec.frame_packets(frame, 7, wire.GRID.bit, 240)]
    files = modules(design, "core", "edge", "top") | {
        "uart_bench.v": Path(__file__).with_name("uart_bench.v").read_text(),
        "sent.hex": b"".join(cobs.encode(packet) + b"\0" for packet in packets).hex("\n"),
    }
    line = bytes.fromhex(simulate(tmp_path, files, f"+bit_time={100 * design.bit_cycles}"))
    welcome, *pieces, done, stale = (codec.unpack(cobs.decode(coded)) for coded in line.split(b"\0") if coded)
    with closing(LocalLink(SMALL, tracking=False)) as local:
        expected = local.process(frame)
    assert expected.index.any()
    assert codec.decode_result(pieces, expected.index.dtype).tobytes() == expected.index.tobytes()
    assert (welcome.fields["rig_hash"], done.fields["ignored"]) == (SMALL.digest, expected.ignored)
    assert (stale.message, stale.sequence) == (wire.STALE, 7)


@pytest.mark.parametrize(
    ("board", "tables", "reason"),
    [
        (ECP5, {"tracker": {"enabled": True}}, "fuses only"),
        (ECP5, {"grid": {"resolution": 0.1, "size": [513, 64]}}, "at most 512 cells a side"),
        (ECP5, {"grid": {"resolution": 0.1, "size": [512, 512], "epsilon": 0.001}}, r"block RAMs, and .* has 208"),
        (ECP5, {"wiring": {"uart_baud": 12_000_000}}, "the nearest rate is 12,500,000"),
        (ECP5, {"wiring": {"can_bitrate": 500_000}}, "has no CAN"),
        (UP5K, {}, "holds 32,768 cells, not 65,536"),
        (UP5K, {"grid": {"resolution": 0.2, "size": [256, 128]}}, r"block RAMs, and .* has 30"),
    ],
)
def test_a_rig_that_the_board_cannot_serve_is_refused_with_the_reason(tmp_path, board, tables, reason):
    with pytest.raises(GridfuseError, match=reason):
        generate(Rig.from_dict(load_preset("zoe").to_dict() | tables), board, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_flashing_hands_the_bitstream_to_openfpgaloader(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GridfuseError, match="openFPGALoader is not installed"):
        target.flasher(ECP5, FlashOptions())
    loader = tmp_path / "openFPGALoader"
    loader.write_text(f"#!{sys.executable}\nimport sys\nsys.exit(' '.join(sys.argv[1:]))\n")
    loader.chmod(0o755)
    monkeypatch.setattr(target, "place_and_route", lambda design: SimpleNamespace(bitstream="image.bit"))
    with pytest.raises(GridfuseError, match=r"said: --board ulx3s --write-flash --verify --ftdi-serial=K1 image\.bit"):
        target.flasher(ECP5, FlashOptions(probe="K1"))(SMALL)
