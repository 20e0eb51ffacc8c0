"""The C codings against zlib and the cobs package, and the link as portable C."""

import subprocess
import sys
import zlib
from itertools import groupby
from pathlib import Path

import cffi
import pytest
from cobs import cobs
from hypothesis import example, given
from hypothesis import strategies as st

import gridfuse_edge
from edge.tests.wire_tools import TRACKING_RIG
from gridfuse_codegen import wire
from gridfuse_codegen.board import load_board
from gridfuse_codegen.emit import generate
from tools import protocol_page

STRICT = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
ZIG = [sys.executable, "-m", "ziglang", "cc"]
LINK_SOURCES = ["gf_wire.c", *(path.name for path in (Path(gridfuse_edge.__file__).parent / "link").glob("*.c"))]

ffi = cffi.FFI()
ffi.cdef("""
    uint32_t gf_crc32(const char *, size_t);
    size_t gf_cobs_encode(const char *, size_t, char *);
    void gf_cobs_init(void *);
    void gf_cobs_decode(void *, const char *, size_t, void (*)(void *, const char *, size_t), void *);
    size_t gf_encode_runs(const char *, size_t, size_t, char *, size_t *, size_t);
""")
stretches = st.lists(st.tuples(st.sampled_from([b"\0", b"\1", b"\x80", b"\xff", b"\1\0", b"ab"]), st.integers(1, 600)))
patterns = stretches.map(lambda parts: b"".join(value * count for value, count in parts)) | st.binary(max_size=600)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("link") / "generated"
    generate(TRACKING_RIG, load_board("host"), out)
    return out


@pytest.fixture(scope="module", params=[0, 1], ids=["small", "roomy"])
def library(folder, request):
    path = folder / f"coding{request.param}.so"
    flags = ["-shared", "-fPIC", f"-DGF_WIRE_ROOMY={request.param}"]
    subprocess.run(["gcc", *STRICT, *flags, "gf_coding.c", "gf_wire.c", "-o", path], cwd=folder, check=True)
    return ffi.dlopen(str(path))


def decode(library, stream, piece):
    packets = []
    collect = ffi.callback("void(void *, const char *, size_t)", lambda _, at, n: packets.append(ffi.buffer(at, n)[:]))
    decoder = ffi.new("uint64_t[]", wire.LARGE_CHUNK_BYTES // 4)
    library.gf_cobs_init(decoder)
    for start in range(0, len(stream), piece):
        library.gf_cobs_decode(
            decoder, stream[start : start + piece], min(piece, len(stream) - start), collect, ffi.NULL
        )
    return packets


@given(data=patterns)
@example(data=b"x" * 254)
@example(data=b"x" * 254 + b"\0")
@example(data=b"x" * 255)
def test_crc_and_cobs_agree_with_the_libraries(library, data):
    assert library.gf_crc32(data, len(data)) == zlib.crc32(data)
    out = ffi.new("char[]", len(data) + len(data) // 254 + 2)
    assert ffi.buffer(out)[: library.gf_cobs_encode(data, len(data), out)] == cobs.encode(data) + b"\0"


@given(packets=st.lists(patterns.map(lambda data: data[:300])), noise=st.binary(), piece=st.integers(1, 700))
def test_decoding_is_in_step_after_any_noise(library, packets, noise, piece):
    stream = b"".join(cobs.encode(packet) + b"\0" for packet in packets)
    assert decode(library, stream, piece) == packets
    assert decode(library, noise + b"\0" + stream, piece) == decode(library, noise + b"\0", piece) + packets


def test_overlong_and_cut_packets_are_passed_on_empty(library):
    stream = cobs.encode(b"x" * 40_000) + b"\0" + cobs.encode(b"cut short")[:-2] + b"\0" + cobs.encode(b"whole") + b"\0"
    assert decode(library, stream, 1000) == [b"", b"", b"whole"]


@pytest.mark.parametrize("last", [b"x", b"\0"])
def test_the_longest_packet_fits_and_one_byte_more_does_not(library, last):
    body = max(message.codec.size for message in wire.MESSAGES if message.tail)
    head = wire.HEADER.codec.size + body + wire.CRC_BYTES
    whole = []
    for chunk in (wire.SMALL_CHUNK_BYTES, wire.LARGE_CHUNK_BYTES):
        packets = [b"x" * (head + chunk - 1) + last * count for count in (1, 2)]
        decoded = decode(library, b"".join(cobs.encode(packet) + b"\0" for packet in packets), 1000)
        whole.append([got == sent for got, sent in zip(decoded, packets, strict=True)])
    assert whole in ([[True, False], [False, False]], [[True, True], [True, False]])  # small, or roomy


@given(data=patterns, width=st.sampled_from([1, 2]), room=st.integers(0, 400))
def test_runs_are_as_long_as_they_can_be(library, data, width, room):
    values = [data[start : start + width] for start in range(0, len(data) - width + 1, width)]
    runs = []
    for value, equal in groupby(values):
        whole, rest = divmod(len(list(equal)), 256)
        runs += [bytes([length - 1]) + value for length in [256] * whole + [rest] if length]
    runs = runs[: room // (1 + width)]
    out, used = ffi.new("char[]", room + 1), ffi.new("size_t *")
    covered = library.gf_encode_runs(data, len(values) * width, width, out, used, room)
    assert ffi.buffer(out)[: used[0]] == b"".join(runs)
    assert covered == sum(run[0] + 1 for run in runs) * width


def test_on_a_cortex_m4_the_link_needs_no_library_and_has_no_variables(folder):
    flags = ["-target", "thumb-freestanding-eabi", "-mcpu=cortex_m4", "-ffreestanding", "-DGF_WIRE_ROOMY=0"]
    for source in LINK_SOURCES:
        subprocess.run([*ZIG, *STRICT, *flags, "-c", source, "-o", "m4.o"], cwd=folder, check=True)
        symbols = subprocess.run(["nm", "-P", "m4.o"], cwd=folder, check=True, capture_output=True, text=True).stdout
        for name, kind, *_ in map(str.split, symbols.splitlines()):
            assert kind not in "bBdD", name
            assert kind.islower() or name.startswith(("gf_", "__aeabi_unwind")), name


def test_cpp_can_include_the_link(folder):
    command = ["g++", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-xc++", "-"]
    assert subprocess.run(command, input='#include "gf_stream.h"\n', text=True, cwd=folder).returncode == 0


def test_the_protocol_page_is_current():
    assert protocol_page.PAGE.read_text(encoding="utf-8") == protocol_page.page(), "run python tools/protocol_page.py"
