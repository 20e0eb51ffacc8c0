"""The sizes of a rig's hardware, and whether a chip holds it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from .. import wire
from ..board import Board
from ..constants import sensor_fields
from ..errors import GridfuseError
from ..kinds.fusion_only import fusion_plan
from ..plan import Plan
from ..rig import Rig
from ..sensor_model import MAX_STRETCHES
from ..settings import Settings

BIN_SHIFT = 22
MAX_SIDE = 512
MAX_BEAMS = 2**16 - 1
"""In one layer."""
MAX_PREPARED = 2**20 - 1
BEAM_CYCLES = 12
_LARGE_RAM_WORDS = 16_384
_BAUD_TOLERANCE = 0.02
# The shapes of a block RAM, as words and bits.
_SHAPES = {
    "ecp5": ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)),
    "ice40": ((256, 16), (512, 8), (1024, 4), (2048, 2)),
}
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,30}$")]


class Pins(Settings):
    crystal: Word
    uart_rx: Word
    uart_tx: Word


class Options(Settings):
    family: Literal["ecp5", "ice40"]
    device: Literal["12k", "25k", "45k", "85k", "up5k"]
    package: Word
    loader: Word
    """openFPGALoader's name for the board."""
    pins: Pins
    crystal_mhz: float = Field(gt=0, le=400)
    clock_mhz: float = Field(gt=0, le=400)
    pll: dict[Annotated[str, Field(pattern=r"^[A-Z_]{1,30}$")], int]
    lanes: Literal[1, 2, 4, 8]
    """Cells a cycle."""
    queue_bytes: int = Field(ge=256, le=1 << 20)
    block_rams: int = Field(ge=1)
    large_rams: bool = False
    """Whether the grid goes in the UltraPlus's four single-port RAMs."""


@dataclass(frozen=True)
class Design:
    plan: Plan
    options: Options

    @cached_property
    def sensors(self) -> list[dict[str, Any]]:
        return sensor_fields(self.plan)

    def each(self, name: str) -> list[Any]:
        return [sensor[name] for sensor in self.sensors]

    @property
    def cells(self) -> int:
        return self.plan.width * self.plan.height

    @property
    def side(self) -> int:
        return max(self.plan.width, self.plan.height)

    @property
    def bins(self) -> int:
        return self.plan.bins

    @property
    def lanes(self) -> int:
        return math.gcd(self.options.lanes, self.cells)

    @property
    def bin_bits(self) -> int:
        return (self.bins - 1).bit_length()

    @property
    def line_bits(self) -> int:
        return (self.side - 1).bit_length()

    @property
    def position_bits(self) -> int:
        return self.line_bits + 8

    @property
    def ring_bits(self) -> int:
        """Rings go up to the grid's side, and all ones means none."""
        return (self.side + 1).bit_length()

    @property
    def scale_bits(self) -> int:
        return (self.bins << BIN_SHIFT - 1).bit_length()

    @property
    def ram_delay(self) -> int:
        """Registers around the wide RAMs. An ECP5 needs them for its clock, and an iCE40 has no room for them."""
        return int(self.options.family == "ecp5")

    @property
    def bank_attributes(self) -> dict[str, str]:
        return {"ram_style": "huge"} if self.options.large_rams else {}

    @property
    def baud(self) -> int:
        return self.plan.rig.wiring.over(self.plan.board.wiring).uart_baud or 115_200

    @property
    def bit_cycles(self) -> int:
        return round(self.options.clock_mhz * 1e6 / self.baud)

    @property
    def stale_cycles(self) -> int:
        return round(wire.stale_us(self.plan.rig) * self.options.clock_mhz)

    def first_rings(self, sensor: int, count: int) -> list[int]:
        """Where each bin leaves the sensor's blind zone."""
        tangents = (abs(2 * min(bin_, self.bins - 1) + 1 - self.bins) * 256 // self.bins for bin_ in range(count))
        radius = self.sensors[sensor]["blind_radius"]
        return [min((radius * (65536 - 74 * t * t // 256) >> 16) + 255 >> 8, self.side) for t in tangents]

    @property
    def frame_cycles(self) -> int:
        """For a full scan from every sensor, if no two neighbouring beams are more than a few bins apart."""
        sweep, lines = self.cells // self.lanes + 20, (2 << self.line_bits) * (self.scale_bits + 4)
        layers = (s.layers * ((s.beams + 5) * BEAM_CYCLES + 4 * self.bins) for s in self.plan.rig.sensors)
        return sum(600 + max(cycles, lines) + sweep for cycles in layers) + sweep

    @property
    def block_rams(self) -> int:
        def blocks(words: int, bits: int) -> int:
            return min(-(-words // deep) * -(-bits // wide) for deep, wide in _SHAPES[self.options.family])

        ring, turn, bank = self.ring_bits, 4 * self.bins, -(-self.cells // (2 * self.lanes))
        lane = [(turn, (MAX_STRETCHES + 1) * ring + 3 * MAX_STRETCHES), (2 << self.line_bits, ring + self.scale_bits)]
        lane += [] if self.options.large_rams else [(bank, 8 * self.plan.cell_bytes), (bank, 2)] * 2
        front = [(turn, 2 * ring), (turn, MAX_STRETCHES * ring), (256, 24), (32, 16), (16, 9)]
        protocol = [(self.options.queue_bytes, 8), (256, 8), (256, 8), (256, 11), (8, 32)]
        return sum(blocks(*shape) for shape in lane * self.lanes + front + protocol)


def design_of(rig: Rig, board: Board) -> Design:
    """Refuses a rig that the board cannot serve."""
    design = Design(fusion_plan(rig, board, wiring=("uart_baud",)), board.options_as(Options))
    options, name = design.options, board.name
    smaller = "use fewer cells, and a larger grid.resolution for the same reach"
    if design.side > MAX_SIDE:
        raise GridfuseError(f"grid.size: the FPGA core takes at most {MAX_SIDE} cells a side; {smaller}")
    if options.large_rams and design.cells > 2 * _LARGE_RAM_WORDS:
        raise GridfuseError(
            f"grid.size: the board {name} holds {2 * _LARGE_RAM_WORDS:,} cells, not {design.cells:,}; {smaller}"
        )
    if design.block_rams > options.block_rams:
        raise GridfuseError(
            f"grid.size: the rig needs {design.block_rams} block RAMs, and the board {name} has "
            f"{options.block_rams}; {smaller}"
        )
    for number, position in enumerate(design.each("position")):
        if abs(position[2]) >= 256 * MAX_SIDE:
            raise GridfuseError(f"sensor[{number}].position: the FPGA core takes heights below {MAX_SIDE} cells")
    clock = options.clock_mhz * 1e6
    if design.bit_cycles < 6 or abs(clock / design.bit_cycles / design.baud - 1) > _BAUD_TOLERANCE:
        raise GridfuseError(
            f"wiring.uart_baud: the board {name} cannot make {design.baud:,} baud from its {options.clock_mhz:g} MHz; "
            f"the nearest rate is {round(clock / max(design.bit_cycles, 6)):,}"
        )
    return design
