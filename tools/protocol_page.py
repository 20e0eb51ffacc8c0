"""Write docs/protocol.md from the wire schema: python tools/protocol_page.py"""

from collections.abc import Iterable
from pathlib import Path

from gridfuse_codegen import can_frames, records, wire

PAGE = Path(__file__).parent.parent / "docs" / "protocol.md"

INTRODUCTION = f"""\
<!-- Written by tools/protocol_page.py from codegen/gridfuse_codegen/wire.py. Edit those. -->
# Wire protocol, version {wire.PROTOCOL_VERSION}

The host sends frames to an edge, and the edge answers each with its results. Damage on the way costs that frame,
never a wrong result. The generated folder has the edge's side: `gf_stream.h` for a byte stream, `gf_can.h` for CAN,
and `gf_edge.h` for any other transport that keeps packets whole. `gridfuse.links.client.WireLink` is the host's side.

The Linux edge program serves the protocol on standard input and output until the input ends. Its options are
`--threads N`, `--model FILE`, `--onnxruntime LIBRARY`, `--cuda`, `--self-test`, `--version` and `--plain`.
With the last, each packet either way follows its length
as a u32; there are no COBS, runs or valid CRCs. `gridfuse run --link process` starts it so, as a child.

## Packets

    header | body | tail, if the message has one | CRC-32 of all that (as in Ethernet and zlib)

Numbers are little-endian, and there is no padding. A tail has at most `chunk_bytes`: {wire.LARGE_CHUNK_BYTES:,} on an
edge that takes clouds and {wire.SMALL_CHUNK_BYTES} on any other. To choose, define `GF_WIRE_CHUNK_BYTES`.

On a byte stream each packet is COBS-coded and followed by a zero byte. A zero also precedes each frame and each
answer. A receiver is in step again after any zero, and ignores a zero that follows another.

## A session

    host: hello                                                 edge: welcome
    host: begin, (beams or points, data...)..., end             edge: result..., done   or   failed
    host: (picture, pixels...)..., look                         edge: classes, with a later frame's results
    host: poll                                                  edge: health
    host: nothing for `stale_us`                                edge: stale

1. The host repeats `hello`, with one random sequence number, until `welcome` comes. A new number resets the tracker
   and the counters. The host stops if the protocol version, the generator's version or the rig hash is not its own.
2. Frames are numbered upwards. At most `window` of them are unanswered at a time, and answers come in order.
3. A frame whose parts do not arrive as 0, 1, 2, ... is lost, on either side. Nothing is sent again. The tracker
   sees only whole frames; it has seen a frame whose answer was lost on the way back.
4. A packet of a later frame tells either side that the earlier ones are over. After 0.25 s of silence the host sends
   `poll`, which has the same effect, and repeats it ever more rarely. After 30 s without an answer it stops.
5. `failed` with the reason `lost` counts as a lost frame. After `no_session` the frames on their way are lost, and
   the host starts a new session. Any other reason stops the host with that reason.
6. Where `buffer_bytes` is not 0, the host never has more than that unread. It puts a `poll` after every quarter of
   it, and the `health` with that part number shows that the edge has read so far.

The host's `health()` has the edge's counters, prefixed `edge_`, and its own: `frames_lost` in either direction,
the `corrupt_packets` and `skipped_packets` that it received, the edge's `resets`, and the port's `outages`.
"""

RESULTS = f"""\
## Results

`begin` chooses the results of each frame. An edge without a tracker offers only the grid. A result is the tails of
its `result` packets, joined. Planes go row by row. Each packet of a plane holds plain values or runs, whichever is
shorter, so a plane never grows. A run is a byte with its length less 1 (so 1 to {wire.LONGEST_RUN}), then the value.
"""

STEERING = """\
## Steering

Only an edge whose rig has a [steering network](steering-on-board.md) knows these messages; any other skips them.

    host: retina..., steer                                      edge: steered

Retinas have sequence numbers of their own, and their part numbers are 0. They need a session, change nothing in it,
and may come between any two packets of a frame. A piece that does not continue its retina is skipped. After silence
the host repeats `steer`, but never the retina.
"""

CAN = """\
## CAN

A board uses 16 standard ids from the rig's `can.base_id`, 0x500 by default. The generated `gf.dbc` describes them.

`request` and `answer` carry the packets above by ISO-TP (ISO 15765-2, normal addressing), without COBS. The edge
answers with FD frames if the request came in FD frames. It pads its frames, sets a block size of half its receive
queue, follows the host's block size and separation time, and gives up an answer after waiting 1 s. No report
leaves during an answer. `window` is 1.

The other frames are classic, and need no host. A report is `status`, `risk` (with a tracker),
`nearest`, `steering` (with a network that sees grids), and three frames for each object.
It never waits for the bus: the next report cuts short one that has not
left. The edge is stale until its first frame, and again when three frames' time (at least 0.1 s) passes without a
reading. A stale report has no objects, `alert` 3 and `seen_for` 0. A receiver should also treat a missing `status` as
stale. Signals are little-endian, and a value beyond a signal's range is sent as the nearest within it.
"""


def table(titles: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    heading = list(titles)
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [heading, ["---"] * len(heading), *rows])


def field_rows(fields: Iterable[records.Field]) -> list[tuple[str, str, str]]:
    return [(f"`{f.name}`", f"{f.kind} × {f.count}" if f.count > 1 else f.kind, f.doc) for f in fields]


def link(record: records.Record) -> str:
    return f"[{record.name}](#record-{record.name})"


def section(title: str, doc: str, rows: list[tuple[str, str, str]]) -> str:
    return f"### {title}\n\n{doc}\n" + ("\n" + table(("Field", "Type", "Meaning"), rows) if rows else "")


def message_section(message: wire.Message) -> str:
    rows = [(f"`{record.name}`", link(record), record.doc) for record in message.records] + field_rows(message.fields)
    tail = [("tail", "bytes", message.tail)] if message.tail else []
    return section(f"`{message.name}` ({message.kind})", message.doc, rows + tail)


def can_section(frame: can_frames.CanFrame) -> str:
    rows = [
        (f"`{s.name}`", f"{start}, {s.bits}", "signed" * s.signed, f"{s.scale:.4g} {s.unit}", s.doc)
        for start, s in frame.layout
    ]
    signals = "\n" + table(("Signal", "First bit, bits", "Sign", "Step", "Meaning"), rows) if rows else ""
    return f"### `{frame.name}` (base + {frame.offset})\n\n{frame.doc}\n{signals}"


def page() -> str:
    results = [
        (r.bit, f"`{r.name}`", f"list of {link(r.record)}" if r.record else "plane", r.doc)
        for r in (*wire.RESULTS, wire.STEERING)
    ]
    reasons = [(number, f"`{reason.name}`", reason.text) for number, reason in enumerate(wire.REASONS)]
    parts = [
        INTRODUCTION,
        "## Messages to the edge\n",
        *map(message_section, wire.TO_EDGE),
        "## Messages to the host\n",
        *map(message_section, wire.TO_HOST),
        STEERING,
        *map(message_section, (*wire.FOR_STEERING, wire.STEERED)),
        RESULTS,
        table(("Bit", "Name", "Form", "Meaning"), results),
        "## Reasons for `failed`\n",
        table(("Number", "Name", "Meaning"), reasons),
        CAN,
        *map(can_section, can_frames.frames_of(steers_by_grid=True)),
        "## Records\n",
        *(
            section(f"Record `{r.name}`", r.doc, field_rows(r.fields))
            for r in (wire.HEADER, *records.RECORDS, records.STEERING)
        ),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
