"""Seeded damage to a valid file."""

import math
import re
import struct
from random import Random

_NUMBER = re.compile(rb"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_VALUE = re.compile(rb'"[^"\n]{0,80}"|\[[^\[\]]{0,200}\]|\{[^{}]{0,200}\}|<\w+[^<>]{0,80}/>|[\w.]+')
_NUMBERS = b"0 -1 1 2 0.5 -0.0 255 65536 1e-300 1e9 -1e9 1e18 1e308 1e999 nan inf -inf NaN Infinity".split()
_NUMBERS += [b"%d" % 2**bits for bits in (24, 31, 32, 63, 64)] + [b"9" * 400, b"9" * 5000]
_VALUES = [*rb'null true [] {} "" "x" [[1]] [null] {"a":1} 1 "\u0000" "\ud800" *a !!x ../x'.split(), b"", "²٣".encode()]
_FIELDS = [
    (value % 256**size).to_bytes(size, order)
    for size in (1, 2, 4, 8)
    for value in (0, 1, -1, 256**size // 2, 256**size // 4 - 1, 256**size // 256)
    for order in ("little", "big")
]
_FIELDS += [struct.pack(kind, value) for kind in ("<f", "<d") for value in (math.nan, math.inf, -3e38, 1e-38, 1e9)]
_RUNS = [*rb'[ { ( <a> {"a": a. " \ , - 9 key a:'.split(), b" ", b"\n", b"\r", b"\0"]
_RUN_BYTES = 60_000


def _place(data: bytes, random: Random) -> int:
    """Headers are at the start, and indexes at the end."""
    offset = min(int(random.expovariate(1 / 200)), len(data))
    return random.choice([offset, len(data) - offset, *(random.randint(0, len(data)) for _ in range(2))])


def _swapped(pattern: re.Pattern[bytes], others: list[bytes], data: bytes, random: Random) -> bytes:
    found = pattern.search(data, _place(data, random)) or pattern.search(data)
    return data[: found.start()] + random.choice(others) + data[found.end() :] if found else data


def _binary(data: bytes, random: Random) -> bytes:
    at = _place(data, random)
    field = random.choice(_FIELDS) if random.random() < 0.7 else random.randbytes(1)
    return data[:at] + field + data[at + len(field) :]


def _number(data: bytes, random: Random) -> bytes:
    return _swapped(_NUMBER, _NUMBERS, data, random)


def _value(data: bytes, random: Random) -> bytes:
    return _swapped(_VALUE, _VALUES, data, random)


def _lines(data: bytes, random: Random) -> bytes:
    lines = data.splitlines(keepends=True) or [b""]
    at, other = random.randrange(len(lines)), random.choice(lines)
    lines[at] = random.choice([b"", other, other + lines[at]])
    return b"".join(lines)


def _span(data: bytes, random: Random) -> bytes:
    """Cuts the file, drops a piece, or puts in a long run."""
    at, size = _place(data, random), random.choice([1, 2, 4, 16, 100])
    run = random.choice([random.choice(_RUNS), data[at : at + size] or b"0"])
    return data[:at] + random.choice([b"", data[at + size :], run * (_RUN_BYTES // len(run)) + data[at:]])


def mutated(data: bytes, random: Random) -> bytes:
    is_text = b"\0" not in data[:4096]
    kinds = [_number, _number, _value, _value, _lines, _span, _binary] if is_text else [*[_binary] * 6, _span, _number]
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        data = random.choice(kinds)(data, random)
    return data
