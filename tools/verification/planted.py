"""Faults that a slip could put into the C. Each changes one line."""

from typing import NamedTuple

# The ordinary tests that run each part of the C on this machine, the quickest first.
TESTS = {
    "fusion": (
        "edge/tests/test_reference.py",
        "host/tests/test_inputs_readings.py",
        "edge/tests/test_prepared.py",
    ),
    "ground": ("host/tests/test_inputs_ground.py",),
    "tracker": (
        "host/tests/test_tracker_time.py",
        "host/tests/test_tracker_cells.py",
        "host/tests/test_tracker_objects.py",
    ),
    "risk": ("host/tests/test_risk.py",),
    "steering": ("host/tests/test_steering_on_board.py", "edge/tests/test_steering.py"),
    "framing": ("edge/tests/test_protocol_coding.py", "edge/tests/test_protocol.py"),
    "edge": (
        "edge/tests/test_can.py",
        "edge/tests/test_protocol.py",
        "host/tests/test_serial_link.py",
        "boards/tests/test_standalone.py",
    ),
    "can": (
        "edge/tests/test_can.py",
        "boards/tests/test_standalone.py",
    ),
    "sensors": ("edge/tests/test_scanners.py",),
    "vision": ("host/tests/test_camera_model.py", "edge/tests/test_pictures.py"),
}


class Fault(NamedTuple):
    part: str  # a key of TESTS
    name: str
    file: str
    right: str
    wrong: str

    def planted_in(self, text: str) -> str:
        if text.count(self.right) != 1:
            raise ValueError(f"{self.file} must hold {self.right!r} once, for the fault {self.name!r}")
        return text.replace(self.right, self.wrong)


# fmt: off
FAULTS = (
    Fault("fusion", "a hit forgets the other sensors", "core/gf_fuser.c",
          "value += fuser->under_hit[i];", "value += 0;"),
    Fault("fusion", "free space leaks round a quadrant's corner", "core/gf_scan.c",
          "gf_min(gf_abs(along), gf_abs(across))", "gf_max(gf_abs(along), gf_abs(across))"),
    Fault("ground", "reflections below the road are ground", "core/gf_ground.c",
          "present & !too_high & !too_low", "present & !too_high & (!too_low | 1)"),
    Fault("ground", "the plane's axes are swapped", "core/gf_ground.c",
          "plane[0] = px, plane[1] = py;", "plane[0] = py, plane[1] = px;"),
    Fault("tracker", "particles shift the wrong way in y", "core/gf_particles.c",
          "- how.shift_y;", "+ how.shift_y;"),
    Fault("tracker", "a covariance turns the wrong way", "core/gf_tracker.c",
          "entries[1] = gf_scale(excess,", "entries[1] = gf_scale(-excess,"),
    Fault("tracker", "unseen space stays empty ten times as long", "core/gf_cells.c",
          "EMPTY_LASTS_US 600000u", "EMPTY_LASTS_US 6000000u"),
    Fault("risk", "in reverse, the front leads", "core/gf_risk.c",
          "(tracker->frame.forward_mm_s < 0 ? -1 : 1)", "1"),
    Fault("risk", "braking ahead is not allowed for", "core/gf_risk.c",
          "if (track->id) allow_for_braking", "if (!track->id) allow_for_braking"),
    Fault("risk", "every warning is critical", "core/gf_risk.c",
          "<= CRITICAL_WITHIN_MS", "<= WARNS_WITHIN_MS"),
    Fault("steering", "the outputs lose their biases", "steering/gf_steering.c",
          "terms[GF_HIDDEN_UNITS] = ONE;", "terms[GF_HIDDEN_UNITS] = 0;"),
    Fault("steering", "the grid's retina is placed by x twice", "steering/gf_grid_retina.c",
          "(uint32_t)frame->y << 8", "(uint32_t)frame->x << 8"),
    Fault("framing", "a wrong CRC is accepted", "link/gf_edge.c",
          "GF_WIRE_CRC_BYTES && gf_crc32", "GF_WIRE_CRC_BYTES || gf_crc32"),
    Fault("framing", "COBS writes one byte past its buffer", "link/gf_coding.c",
          "decoder->size + zeros + code - 1u", "decoder->size + code - 1u"),
    Fault("edge", "sequence numbers do not wrap", "link/gf_edge.c",
          "sequence - edge->settled - 1u < 0x80000000u", "sequence > edge->settled"),
    Fault("edge", "frames without readings keep results fresh", "link/gf_edge.c",
          "edge->reading_kind != 0", "1"),
    Fault("edge", "a host's tracks live on when the board takes over", "link/gf_edge.c",
          "if (edge->in_session) gf_tracker_init", "if (0) gf_tracker_init"),
    Fault("can", "a repeated CAN frame costs the packet", "link/gf_can.c",
          "((number + 1) & 0x0F) == can->next_number", "((number + 2) & 0x0F) == can->next_number"),
    Fault("can", "the host's gap between frames is cut to a tenth", "link/gf_can.c",
          "gf_fewer(code, 127) * 1000", "gf_fewer(code, 127) * 100"),
    Fault("can", "reports turn the wrong way into the vehicle's axes", "link/gf_can_report.c",
          "y_mm * cosine - x_mm * sine", "y_mm * cosine + x_mm * sine"),
    Fault("sensors", "an RPLIDAR's checksum is half checked", "sensors/gf_rplidar.c",
          "if (checksum) return 0;", "if (checksum & 15u) return 0;"),
    Fault("vision", "a tangential lens term is the other one", "vision/gf_camera.c",
          "2 * k[3] * x * y", "2 * k[2] * x * y"),
)
# fmt: on
