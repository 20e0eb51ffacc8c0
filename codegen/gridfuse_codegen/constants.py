"""The plan, spelled as the C's constants and tables."""

import json
import math
import re
from typing import Any

from . import __version__
from .plan import BEAM_RANGE_STEPS, CLOUD_STEPS, MAX_WINDOW, PATCH_LENGTH_M, SUBCELLS, WIDEST_BEAM_GAP, ZONES, Plan
from .rig import Sensor
from .sensor_model import most_stretches

Define = tuple[str, int | str, str]
SPARSEST_CLOUD = math.radians(1.5)
"""The widest gap between beams that is bridged without the rig's saying so."""
LOW_OBSTACLE_M = 0.55
"""How far into the height band an obstacle is still low: long grass, a rail, a high kerb."""


def _float(value: float) -> str:
    return f"({float(value)!r}f)"


def _turns(degrees: float) -> int:
    return round(degrees / 360 * 2**32)


def public_defines(plan: Plan) -> list[Define]:
    rig = plan.rig
    return [
        ("GENERATOR_VERSION", json.dumps(__version__), ""),
        ("BOARD", json.dumps(plan.board.name), ""),
        ("RIG_HASH", f"UINT64_C({rig.digest:#018x})", ""),
        ("WIDTH", plan.width, "cells along x"),
        ("HEIGHT", plan.height, "cells along y"),
        ("CELLS", plan.width * plan.height, ""),
        ("CELL_BYTES", plan.cell_bytes, ""),
        ("RESOLUTION_UM", round(rig.grid.resolution * 1e6), "a cell's side"),
        ("LOG_ODDS_MICRO", round(plan.log_odds_step * 1e6), "a cell's log-odds are its value times this / 10^6"),
        ("SENSORS", len(rig.sensors), ""),
        ("RANGE_UNIT", plan.range_unit, "of a beam, in 1/256 cell"),
        ("MAX_BEAMS", plan.max_beams, "in one scan, over all its layers"),
        ("HAS_CLOUDS", int(plan.board.clouds), ""),
        ("MAX_POINTS", plan.max_points, "in one cloud"),
        ("MAX_PREPARED", plan.max_prepared, "bytes of one prepared cloud"),
        ("MAX_HITS", max(plan.max_beams, plan.max_points), "of one reading"),
        ("MAX_THREADS", plan.board.threads, ""),
        ("HAS_CUDA", int(plan.has_cuda), "see gf_cuda.h"),
        ("HAS_TRACKER", int(plan.has_tracker), ""),
        ("SPLIT_TRACKER", int(plan.has_tracker and plan.board.split_tracker), "see gf_tracker_place"),
        ("PARTICLES", plan.particles, ""),
        ("MAX_OBJECTS", plan.max_objects, ""),
        ("MAX_OCCUPIED", plan.max_occupied, "occupied cells that the tracker follows; any more count as static"),
        ("MAX_GAP_US", round(plan.max_gap_s * 1e6), "between frames"),
        ("HAS_STEERING", int(bool(rig.steering)), "see gf_steering.h"),
        ("STEERS_BY_GRID", int(plan.steers_by_grid), "its retina is made from the grid"),
    ]


def private_defines(plan: Plan) -> list[Define]:
    rig, grid = plan.rig, plan.rig.grid
    back, front, right, left = rig.footprint
    sparsest = SPARSEST_CLOUD * plan.bins / 2
    reach_m = plan.reach * grid.resolution
    ground_rings = min(max(round(reach_m / PATCH_LENGTH_M), 8), 64)
    layered = [sensor for sensor in rig.sensors if not sensor.planar] or rig.sensors
    beams_a_turn = min(sensor.beams * 360 / (sensor.fov_deg[1] - sensor.fov_deg[0]) for sensor in layered)
    return [
        ("HAS_VECTORS", int(plan.board.vectors), ""),
        ("SIDE", max(plan.width, plan.height), ""),
        ("BINS", plan.bins, "per quadrant"),
        ("BIN_MASK", (1 << (plan.bins - 1).bit_length()) - 1, ""),
        ("BIN_SHIFT", min(22, 32 - (plan.bins - 1).bit_length()), ""),
        ("MAX_LAYERS", max(s.layers if plan.takes_scans(s) else most_stretches(s) for s in rig.sensors), "of one scan"),
        ("SCAN_LEVELS", max(map(most_stretches, rig.sensors)), ""),
        ("RANGE_PER_MM_Q24", f"UINT64_C({round(2**24 / (plan.range_unit_m * 1000))})", ""),
        ("CLOUD_STEPS", CLOUD_STEPS, "changes of a cloud's free count along one bin"),
        ("MAX_MASKS", max(len(sensor.mask) for sensor in rig.sensors), ""),
        ("HAS_VIEW_LIMITS", int(any(_view(sensor)[1] != 2**32 - 1 for sensor in rig.sensors)), ""),
        ("HAS_SPIN", int(any(sensor.spin for sensor in rig.sensors)), ""),
        ("ZONE_RINGS", math.ceil(plan.reach / ZONES), ""),
        ("MAX_WINDOW", min(int(2 * max(1.3 * sparsest, *map(plan.beam_gap, rig.sensors))) + 1, MAX_WINDOW), ""),
        ("SPARSEST_GAP", round(sparsest * 256), ""),
        ("SECTORS", 256 if beams_a_turn >= 340 else 128 if beams_a_turn >= 170 else 64, ""),
        ("GROUND_RINGS", ground_rings + 1, "the last takes all beyond the grid"),
        ("PATCH_LENGTH_M", _float(reach_m / ground_rings), ""),
        ("RESOLUTION_M", _float(grid.resolution), ""),
        ("BAND_BOTTOM_M", _float(grid.height_band[0]), ""),
        ("BAND_TOP_M", _float(grid.height_band[1]), ""),
        ("LOW_OBSTACLE_M", _float(grid.height_band[0] + LOW_OBSTACLE_M), ""),
        ("MAX_SLOPE", _float(grid.max_slope), ""),
        ("FOOTPRINT_FORWARD_MM", f"({round((back + front) * 500)})", "its centre"),
        ("FOOTPRINT_LEFT_MM", f"({round((right + left) * 500)})", ""),
        ("FOOTPRINT_HALF_LENGTH_MM", round((front - back) * 500), ""),
        ("FOOTPRINT_HALF_WIDTH_MM", round((left - right) * 500), ""),
        ("SEED", f"{rig.tracker.seed}u", ""),
        ("MAX_SPEED_MM_S", round(rig.tracker.max_speed * 1000), ""),
        ("HIT_INDEX", min(model.hit for model in plan.models), "the least that a tall hit adds"),
        ("MAX_TRACKS", plan.max_objects + min(plan.particles // 32, 4096), ""),
        ("STRIDE", min(max(round(0.2 / grid.resolution), 1), 4), ""),
        ("SNAPSHOT_US", round(min(max(grid.resolution / 2.5, 0.1), 0.5) * 1e6), "between the grids that are kept"),
        ("HALF_CELL_MM_Q8", round(grid.resolution * 500 * 256), ""),
        ("SUBCELLS_PER_MM_Q20", round(2**20 * SUBCELLS / (grid.resolution * 1000)), ""),
    ]


def _view(sensor: Sensor) -> tuple[int, int]:
    """Start and span, widened by half a beam so that the beams at its very limits count."""
    start, end = sensor.fov_deg
    margin = min((end - start) / sensor.beams, math.degrees(WIDEST_BEAM_GAP)) / 2
    return _turns(start - margin) % 2**32, min(_turns(end - start + 2 * margin), 2**32 - 1)


def sensor_fields(plan: Plan) -> list[dict[str, Any]]:
    """The fields of each gf_sensor. Those of boards without clouds are integers, or lists of them."""
    per_metre = SUBCELLS / plan.rig.grid.resolution
    masks = max(len(sensor.mask) for sensor in plan.rig.sensors) + 1
    nowhere = (1, -1, 1, -1)
    rows = []
    for sensor, model in zip(plan.rig.sensors, plan.models, strict=True):
        near, far = sensor.range
        boxes = [[round(side * per_metre) for side in box] for box in sensor.mask]
        fields: dict[str, Any] = {
            "position": [round(length * per_metre) for length in sensor.position],
            "rotation": [[round(entry * 16384) for entry in row[:3]] for row in sensor.mount[:3]],
            "hit": model.hit,
            "low_hit": model.low_hit,
            "free": model.free,
            "layers": sensor.layers,
            "min_range": min(max(int(near / plan.range_unit_m), 1), BEAM_RANGE_STEPS),
            "max_range": min(math.ceil(far / plan.range_unit_m), BEAM_RANGE_STEPS),
            "blind_radius": round(near * per_metre),
            "view_start": _view(sensor)[0],
            "view_span": _view(sensor)[1],
            "mask_count": len(boxes),
            "masks": boxes + [list(nowhere)] * (masks - len(boxes)),
        }
        if plan.board.clouds:
            fields |= {
                "sparse_below": sensor.layers * sensor.beams * 4 // 5,
                "beam_gap": math.ceil(plan.beam_gap(sensor) * 256),
                "min_range_squared_m2": _float(max(near, 1e-3) ** 2),
                "max_range_squared_m2": _float((far * (1 - 1e-5)) ** 2),  # the maximum itself means "no return"
                "seconds_per_turn": _float(sensor.seconds_per_turn),
                "middle_delay_s": _float(sensor.middle_delay((sensor.fov_deg[1] - sensor.fov_deg[0]) / 360)),
                "height_m": _float(sensor.position[2]),
                "floor_m": _float(plan.rig.grid.height_band[0] if not sensor.planar else plan.planar_floor(sensor)),
            }
        rows.append(fields)
    return rows


def sensor_rows(plan: Plan) -> list[dict[str, str]]:
    """The same, as C initialisers."""

    def spelled(name: str, value: object) -> str:
        return str(value).replace("[", "{").replace("]", "}") + "u" * name.startswith("view_")

    return [{name: spelled(name, value) for name, value in fields.items()} for fields in sensor_fields(plan)]


def sensor_labels(plan: Plan) -> list[str]:
    """Names cut down to what cannot end a C comment."""
    return [re.sub(r"[^A-Za-z0-9_ .-]", "_", sensor.name) for sensor in plan.rig.sensors]


def quarter_sine() -> list[int]:
    return [round(32768 * math.sin(step * math.pi / 512)) for step in range(258)]


def first_rings(plan: Plan, blind_radius: int) -> list[int]:
    """gf_first_ring for each bin of a quadrant, as a table for targets that cannot call it."""
    tangents = (abs(2 * each + 1 - plan.bins) * 256 // plan.bins for each in range(plan.bins))
    return [((blind_radius * (65536 - t * t * 74 // 256) >> 16) + 255) >> 8 for t in tangents]
