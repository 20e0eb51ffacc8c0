"""The plan: every size and constant that follows from a rig and a board."""

import math
from dataclasses import dataclass, replace

from . import sensor_model
from .board import Board, load_board
from .errors import GridfuseError
from .rig import MAX_OCCUPIED, Rig, Sensor

SUBCELLS = 256
BEAM_RANGE_STEPS = 0x3FFF
ZONES = 63
CLOUD_STEPS = 12
PATCH_LENGTH_M = 1.6
WIDEST_BEAM_GAP = math.radians(10)
MAX_WINDOW = 96
LEVEL_TILT = math.radians(0.2)
NO_FLOOR = -1e5
OLDEST_CUDA_ARCH = 50
"""The kernels are compiled for it, and so run on every later GPU."""


@dataclass(frozen=True)
class Plan:
    rig: Rig
    board: Board
    models: tuple[sensor_model.SensorModel, ...]
    cell_bytes: int
    particles: int

    @property
    def width(self) -> int:
        return self.rig.grid.size[0]

    @property
    def height(self) -> int:
        return self.rig.grid.size[1]

    @property
    def has_tracker(self) -> bool:
        return self.particles > 0

    @property
    def has_cuda(self) -> bool:
        return self.board.cuda_arch is not None and self.board.clouds

    def with_cuda(self, wanted: bool) -> "Plan":
        return replace(self, board=self.board.model_copy(update={"cuda_arch": OLDEST_CUDA_ARCH if wanted else None}))

    @property
    def steers_by_grid(self) -> bool:
        """Whether the rig has a network whose retina the edge makes from its own grid."""
        return self.rig.steering is not None and self.rig.steering.load().retina.source == "grid"

    def without_steering(self) -> "Plan":
        return replace(self, rig=self.rig.model_copy(update={"steering": None})) if self.rig.steering else self

    @property
    def log_odds_step(self) -> float:
        return sensor_model.log_odds_step(self.rig.grid.epsilon)

    @property
    def error_bound(self) -> float:
        """The most by which a cell's log-odds differ from exact Bayesian fusion."""
        return sum(model.error for model in self.models)

    @property
    def max_beams(self) -> int:
        """Per scan. Where memory is plentiful there is room for twice what the rig says, and for any planar scanner.

        Elsewhere a large layered sensor is expected to give clouds, and this is also the room for their hit cells.
        """
        declared = max(sensor.layers * (sensor.beams + 1) for sensor in self.rig.sensors)
        if self.board.clouds:
            return max(2 * declared, 1 << 14)
        layer = max(sensor.beams + 1 for sensor in self.rig.sensors)
        return min(declared, max(layer, 1 << 13, self.width * self.height // 8))

    def takes_scans(self, sensor: Sensor) -> bool:
        """Whether there is room for all of its layers as a scan. If not, it must give clouds."""
        return sensor.layers * sensor.beams <= self.max_beams

    @property
    def max_points(self) -> int:
        """Per cloud; it leaves room for dual returns."""
        return max(self.max_beams, 1 << 18) if self.board.clouds else 0

    @property
    def max_prepared(self) -> int:
        """Bytes of a prepared cloud: the worst case on a host, and about twice a busy street's on a small board."""
        if self.board.clouds:
            return 12 + 4 * min(self.max_points, self.width * self.height) + 4 * self.bins * (1 + 3 * CLOUD_STEPS)
        return 12 + 2 * self.max_beams + 4 * self.bins * (4 + max(map(sensor_model.most_stretches, self.rig.sensors)))

    @property
    def max_objects(self) -> int:
        return self.rig.tracker.max_objects

    @property
    def max_occupied(self) -> int:
        """How many occupied cells of a frame the tracker can follow."""
        declared = sum(sensor.layers * (sensor.beams + 1) for sensor in self.rig.sensors)
        default = max(declared, 1 << 14) if self.board.clouds else min(declared, self.particles // 2)
        return min(self.rig.tracker.max_occupied or max(default, 64), self.width * self.height, MAX_OCCUPIED)

    @property
    def same_bytes_note(self) -> str:
        """What the rig must say for `local` to track exactly as this board does; empty if it already does.

        Nothing else that shapes a result follows the board: the room for tracks follows the particles.
        """
        host = make_plan(self.rig, load_board("host"))
        if not self.has_tracker or (self.particles, self.max_occupied) == (host.particles, host.max_occupied):
            return ""
        return (
            f"grids are the same bytes as `local`'s; for the same objects too, put particles = {self.particles} and "
            f"max_occupied = {self.max_occupied} under [tracker] in the rig"
        )

    @property
    def max_gap_s(self) -> float:
        """After a longer silence the tracker starts afresh."""
        return max(2.0, 3 / max(sensor.rate_hz for sensor in self.rig.sensors))

    @property
    def bins(self) -> int:
        """Per quadrant: about one per cell of the outermost ring."""
        return -(-max(self.width, self.height) // 32) * 32

    @property
    def reach(self) -> int:
        """The most rings between a sensor and the edge of a grid that is centred on the vehicle."""
        offset = max(math.hypot(*sensor.position[:2]) for sensor in self.rig.sensors)
        return max(self.width, self.height) // 2 + math.ceil(offset / self.rig.grid.resolution) + 2

    @property
    def range_unit(self) -> int:
        """The unit of a beam's range, in 1/256 cell: the finest that reaches the grid's corners."""
        return math.ceil(self.reach * 1.5 * SUBCELLS / BEAM_RANGE_STEPS)

    @property
    def range_unit_m(self) -> float:
        return self.range_unit * self.rig.grid.resolution / SUBCELLS

    def planar_floor(self, sensor: Sensor) -> float:
        """The height below which a lone layer's returns are the floor. Only a tilted scanner can strike it."""
        tilted = abs(sensor.mount[2][2]) < math.cos(LEVEL_TILT) and sensor.position[2] > 0
        return min(self.rig.grid.height_band[0], sensor.position[2] / 2) if tilted else NO_FLOOR

    def beam_gap(self, sensor: Sensor) -> float:
        """Bins between neighbouring beams on a quadrant's axis, allowing for fewer beams than the rig's most."""
        gap = math.radians(sensor.fov_deg[1] - sensor.fov_deg[0]) / sensor.beams
        return 1.3 * gap * self.bins / 2 if gap <= WIDEST_BEAM_GAP else 0.0


def make_plan(rig: Rig, board: Board) -> Plan:
    models = sensor_model.quantise(rig)
    tracks = rig.tracker.enabled is not False and board.particles > 0
    particles = (rig.tracker.particles or board.particles) if tracks else 0
    if rig.tracker.enabled and not particles:
        raise GridfuseError(f"tracker.enabled: the board {board.name} is too small for the tracker; leave the key out")
    return Plan(rig, board, models, sensor_model.cell_bytes(rig, models), particles)
