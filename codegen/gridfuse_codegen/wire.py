"""The wire schema. The C declarations, the host's codec and docs/protocol.md all derive from it.

After an edit, raise PROTOCOL_VERSION if a layout changed, and run tools/protocol_page.py.
"""

import struct
import zlib
from dataclasses import dataclass
from functools import cached_property

from .records import CLASS, DYNAMIC_CELL, FRAME, OBJECT, POSE, SCAN, VIEW, Field, Record
from .records import RISK as RISK_RECORD
from .records import STEERING as STEERING_RECORD
from .rig import Rig

PROTOCOL_VERSION = 2

CRC_BYTES = 4
# The longest tail, on boards without and with room for clouds. Each holds a whole number of runs of any plane.
SMALL_CHUNK_BYTES = 240
LARGE_CHUNK_BYTES = 32_760
LONGEST_RUN = 256
POINT_BYTES = 16
MAX_PIXELS = 1 << 22
RETINA_BYTES = 30 * 32

HEADER = Record(
    "header",
    "Starts every packet.",
    (
        Field("sequence", "u32", "the number of the frame; it may wrap"),
        Field("part", "u16", "counts the frame's packets from 0, in each direction; it may wrap"),
        Field("kind", "u16", "the number of the message"),
    ),
)


@dataclass(frozen=True)
class Message:
    """A packet's body: whole records, then fields of its own, then a tail of any length if it has one."""

    name: str
    kind: int
    doc: str
    records: tuple[Record, ...] = ()
    fields: tuple[Field, ...] = ()
    tail: str = ""

    @cached_property
    def codec(self) -> struct.Struct:
        """Packs each record as one bytes object, then the fields."""
        every_field = (*(field for record in self.records for field in record.fields), *self.fields)
        if every_field:
            Record(self.name, self.doc, every_field)  # refuses a layout that C would pad
        own = "".join(Record(field.name, "", (field,)).codec.format[1:] for field in self.fields)
        return struct.Struct("<" + "".join(f"{record.codec.size}s" for record in self.records) + own)


@dataclass(frozen=True)
class Result:
    """Something that the host can ask for: a list of records, or else a plane with a value for each cell."""

    name: str
    bit: int
    doc: str
    record: Record | None = None


@dataclass(frozen=True)
class Reason:
    """Why a frame has no result. `text` may quote the fields of `failed`."""

    name: str
    text: str


_SENSOR = Field("sensor", "u32", "its number in the rig, from 0")

HELLO = Message("hello", 1, "Starts a session. Frames follow from this sequence number plus 1.", tail="ignored")
POLL = Message("poll", 2, "Asks for `health`, and gives up every unfinished frame up to this sequence number.")
BEGIN = Message("begin", 3, "Starts a frame.", (FRAME,), (Field("wanted", "u32", "the bits of the results to send"),))
BEAMS = Message("beams", 4, "Announces a scan of layers * beams 16-bit beams.", (SCAN, POSE), (_SENSOR,))
POINTS = Message(
    "points",
    5,
    "Announces a cloud of count * stride 32-bit floats.",
    (POSE,),
    (_SENSOR, Field("count", "u32", "how many points"), Field("stride", "u32", "floats in each, 3 or 4")),
)
DATA = Message("data", 6, "Continues the announced reading. Its last byte has it fused.", tail="the next bytes")
END = Message("end", 7, "Ends the frame: the edge tracks it and answers.")
PREPARED = Message(
    "prepared",
    8,
    "Announces a cloud that the host has turned into integers, for an edge that takes no points.",
    (POSE,),
    (_SENSOR, Field("size", "u32", "how many bytes")),
)
PICTURE = Message(
    "picture", 9, f"After a frame's `end`: announces a picture of {MAX_PIXELS:,} pixels at most.", (VIEW,)
)
PIXELS = Message(
    "pixels",
    10,
    "Continues the announced picture.",
    fields=(Field("offset", "u32", "how many of its bytes came before"),),
    tail="the next bytes: red, green and blue, row by row",
)
LOOK = Message("look", 11, "After a frame's `end` and its pictures: has its objects classified, if there is time.")
FOR_CLASSIFIER = (PICTURE, PIXELS, LOOK)
TO_EDGE = (HELLO, POLL, BEGIN, BEAMS, POINTS, DATA, END, PREPARED, *FOR_CLASSIFIER)

WELCOME = Message(
    "welcome",
    129,
    "Answers `hello`, with its sequence number.",
    fields=(
        Field("protocol", "u32", "the protocol version; this field comes first in every version"),
        Field("chunk_bytes", "u32", "the longest tail that the edge takes or sends"),
        Field("rig_hash", "u64", "of the rig that the edge was generated for"),
        Field("width", "u16", "of the grid, in cells"),
        Field("height", "u16", "likewise"),
        Field("cell_bytes", "u16", "of a fused cell, 1 or 2"),
        Field("threads", "u16", "how many threads the edge works with"),
        Field("max_beams", "u32", "in one scan"),
        Field("max_points", "u32", "in one cloud; 0 where the edge takes clouds only when prepared"),
        Field("offered", "u32", "the bits of the results that it can send"),
        Field("window", "u32", "how many unanswered frames the host may have sent"),
        Field("buffer_bytes", "u32", "how many bytes may be on their way or waiting to be read; 0 for no limit"),
        Field("stale_us", "u32", "how long results hold when no frame follows"),
    ),
    tail="the board, the vector path, the generator's version and, if it offers classes, the classifier's provider; "
    "in UTF-8, each ended by a zero byte",
)
HEALTH = Message(
    "health",
    130,
    "Answers `poll`, with its sequence and part numbers. The counters start with the session, and may wrap.",
    fields=(
        Field("frames_done", "u32", "fused and answered"),
        Field("frames_lost", "u32", "given up because a packet was missing or out of order"),
        Field("frames_refused", "u32", "given up for any other reason"),
        Field("corrupt_packets", "u32", "with a wrong CRC, coding or length"),
        Field("skipped_packets", "u32", "intact, but unknown or of a frame that was already over"),
        Field("overruns", "u32", "times that a driver had no room for what it received"),
        Field("input_gaps", "u32", "times that the results went stale"),
        Field("stale", "u32", "1 if they are stale now"),
    ),
)
RESULT = Message(
    "result",
    131,
    "Carries the next piece of one result.",
    fields=(Field("which", "u16", "the result's bit"), Field("runs", "u16", "1 if the tail holds runs, 0 if plain")),
    tail="the next bytes, or runs",
)
DONE = Message(
    "done",
    132,
    "Ends a frame's answer.",
    fields=(
        Field("given", "u32", "the bits of the results that were sent; an empty list takes no `result` packet"),
        Field("ignored", "u32", "points and beams that said nothing"),
    ),
)
FAILED = Message(
    "failed",
    133,
    "Answers a frame that has no result. The tracker has not seen it.",
    fields=(
        Field("size", "u64", "of the latest reading, in beams, points or bytes"),
        Field("capacity", "u32", "the most that the edge holds of those"),
        Field("sensor", "u16", "of the latest reading"),
        Field("reason", "u16", "the number of the reason"),
    ),
)
STALE = Message("stale", 134, "Sent unasked, once, when frames have stopped: the last results no longer hold.")
TO_HOST = (WELCOME, HEALTH, RESULT, DONE, FAILED, STALE)
MESSAGES = TO_EDGE + TO_HOST

# Only an edge whose rig has [steering] knows these.
RETINA = Message(
    "retina",
    12,
    f"Carries the next piece of a retina of {RETINA_BYTES} bytes. Offset 0 starts a new one.",
    fields=(Field("offset", "u32", "how many of its bytes came before"),),
    tail="the next bytes: a pixel each, row by row",
)
STEER = Message("steer", 13, "Asks for the steering on the retina with this sequence number. It may be repeated.")
STEERED = Message(
    "steered",
    135,
    "Answers `steer`, with its sequence number.",
    (STEERING_RECORD,),
    (Field("whole", "u32", "1 if all of the retina came; if 0, the steering is zeros and says nothing"),),
)
FOR_STEERING = (RETINA, STEER)

GRID = Result("grid", 1, "the fused grid, as signed cells of `cell_bytes`")
OBJECTS = Result("objects", 2, "the tracked objects", OBJECT)
DYNAMIC_CELLS = Result("dynamic_cells", 4, "the cells with dynamic mass", DYNAMIC_CELL)
STATIC_MASS = Result("static_mass", 8, "the probability of the static state, a byte per cell")
EMPTY_MASS = Result("empty_mass", 16, "the probability of the empty state, a byte per cell")
RISK = Result("risk", 32, "the collision risk, as one record", RISK_RECORD)
CLASSES = Result("classes", 64, "the classes of the objects that have been looked at", CLASS)
RESULTS = (GRID, OBJECTS, DYNAMIC_CELLS, STATIC_MASS, EMPTY_MASS, RISK, CLASSES)
EVERY_RESULT = sum(result.bit for result in RESULTS)
STEERING = Result("steering", 128, "the steering on this frame's grid, from a network that sees grids", STEERING_RECORD)

_LESS = "; check its layers and beams in the rig, or use larger cells"
LOST = Reason("lost", "a packet was missing, repeated or out of order")
NO_SESSION = Reason("no_session", "the edge has had no handshake since it started, so it was probably reset")
REASONS = (
    LOST,
    NO_SESSION,
    Reason("malformed", "its packets do not make a frame"),
    Reason("too_many_beams", "sensor {sensor} has {size} beams, and the edge holds {capacity}"),
    Reason("too_many_points", "sensor {sensor} has {size} points, and the edge holds {capacity}"),
    Reason("too_many_layers", "sensor {sensor} has more layers than the rig gives it"),
    Reason("unknown_sensor", "the rig has no sensor {sensor}"),
    Reason("repeated_sensor", "sensor {sensor} has two readings"),
    Reason("bad_pose", "the pose puts sensor {sensor} outside the grid"),
    Reason("bad_reading", "the reading of sensor {sensor} has an impossible shape"),
    Reason(
        "too_many_bytes", f"sensor {{sensor}} has a cloud of {{size}} bytes, and the edge holds {{capacity}}{_LESS}"
    ),
    Reason("too_many_hits", f"sensor {{sensor}} hits more than the {{capacity}} cells that the edge holds{_LESS}"),
)


def requests_of(rig: Rig) -> tuple[Message, ...]:
    return TO_EDGE + FOR_STEERING * bool(rig.steering)


def messages_of(rig: Rig) -> tuple[Message, ...]:
    return requests_of(rig) + TO_HOST + (STEERED,) * bool(rig.steering)


def stale_us(rig: Rig) -> int:
    """Three frames' time, so that one lost frame is not a stop."""
    return round(1e6 * max(3 / max(sensor.rate_hz for sensor in rig.sensors), 0.1))


def crc_table(following_bytes: int) -> list[int]:
    """What each byte value adds to the CRC register when that many more bytes follow it."""
    return [zlib.crc32(bytes([byte]) + bytes(following_bytes), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)]


def packet_bytes(message: Message, tail: int = 0) -> int:
    """The most that one packet takes on a byte stream, with COBS and the delimiter."""
    plain = HEADER.codec.size + message.codec.size + tail + CRC_BYTES
    return plain + plain // 254 + 2


def retina_bytes(chunk: int) -> int:
    """The most bytes that one retina takes on a byte stream, with the request for its steering."""
    return 1 + _chunked(RETINA, RETINA_BYTES, chunk) + packet_bytes(STEER)


def _chunked(message: Message, size: int, chunk: int) -> int:
    whole, rest = divmod(size, chunk)
    return whole * packet_bytes(message, chunk) + (packet_bytes(message, rest) if rest else 0)


def frame_bytes(
    beams: int, points: int, readings: int, cells: int, cell_bytes: int, objects: int, dynamic_cells: int = 0
) -> tuple[int, int]:
    """The most bytes that one frame takes on a byte stream, to the edge and back.

    `beams` and `points` are totals over the readings. The answer holds a grid that does not compress and the
    objects; with `dynamic_cells`, also those and the two filtered planes.
    """
    chunk = LARGE_CHUNK_BYTES if points else SMALL_CHUNK_BYTES
    up = 1 + packet_bytes(BEGIN) + _chunked(DATA, 2 * beams + POINT_BYTES * points, chunk) + packet_bytes(END)
    up += readings * (max(packet_bytes(BEAMS), packet_bytes(POINTS)) + packet_bytes(DATA) + 1)  # each ends a chunk
    sizes = [cells * cell_bytes, objects * OBJECT.codec.size, RISK_RECORD.codec.size if objects else 0]
    if dynamic_cells:
        sizes += [dynamic_cells * DYNAMIC_CELL.codec.size, cells, cells]
    return up, 1 + sum(_chunked(RESULT, size, chunk) for size in sizes) + packet_bytes(DONE)
