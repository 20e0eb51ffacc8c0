"""Unaligned PER for the types of its.asn. Each type becomes one flat Python function that shifts one large integer.

Values are as in asn1tools: a dict for a SEQUENCE, a list for a SEQUENCE OF, and (name, value) for a CHOICE.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from itertools import count
from typing import Any

from gridfuse_codegen.errors import missing_extra

Spec = dict[str, Any]


@cache
def types() -> dict[str, Spec]:
    try:
        import asn1tools
    except ImportError as error:
        raise missing_extra(f"V2X needs asn1tools ({error})", "v2x") from None
    parsed: dict[str, Spec] = asn1tools.parse_string((files(__package__) / "its.asn").read_text())["Its"]["types"]
    return parsed


def encode(name: str, value: Any) -> bytes:
    """Raises ValueError for a number or a count that is out of range."""
    return _encoder(name)(value)


def decode(name: str, data: bytes, whole: bool = False) -> Any:
    """Raises ValueError if the data is cut short or out of range, or with `whole`, if any is left over."""
    value, bits_left = _decoder(name)(data)
    if whole and bits_left >= 8:
        raise ValueError("bytes are left over")
    return value


@cache
def _encoder(name: str) -> Callable[[Any], bytes]:
    code = _Writing("def function(value):")
    code.add("bits = 1")  # the leading 1 marks the length
    code.any(types()[name], "value")
    code.add("bits <<= -(bits.bit_length() - 1) % 8")
    code.add("return bits.to_bytes(bits.bit_length() // 8 + 1, 'big')[1:]")
    return code.compiled()


@cache
def _decoder(name: str) -> Callable[[bytes], tuple[Any, int]]:
    code = _Reading("def function(data):")
    code.add("bits, left = int.from_bytes(data, 'big'), 8 * len(data)")
    code.add(f"return {code.any(types()[name])}, left")
    return code.compiled()


def _take(bits: int, left: int, width: int) -> tuple[int, int]:
    return bits >> (left - width) & ((1 << width) - 1), left - width


def _take_octets(bits: int, left: int) -> tuple[bytes, int]:
    size, left = _take(bits, left, 8)
    if size >= 0x80:
        low, left = _take(bits, left, 8)
        size = (size - 0x80) << 8 | low
    content, left = _take(bits, left, 8 * size)
    return content.to_bytes(size, "big"), left


def _put_octets(bits: int, content: bytes) -> int:
    size = len(content)
    if size >= 1 << 14:
        raise ValueError("too long")
    bits = bits << 8 | size if size < 0x80 else bits << 16 | 0x8000 | size
    return bits << 8 * size | int.from_bytes(content, "big")


def _skip_additions(bits: int, left: int) -> int:
    """Passes over the fields that a later version has added to a SEQUENCE."""
    last, left = _take(bits, left, 7)
    present, left = _take(bits, left, last + 1)
    for _ in range(present.bit_count()):
        _, left = _take_octets(bits, left)
    return left


def _resolved(spec: Spec) -> Spec:
    return _resolved(types()[spec["type"]]) if spec["type"] in types() else spec


def _members(spec: Spec) -> tuple[list[Spec], bool]:
    """And whether it is extensible."""
    return [member for member in spec["members"] if member], None in spec["members"]


def _bounds(constraint: list[Any]) -> tuple[int, int, int]:
    """With the width. An extension bit is the top bit of that, so a value that has it set is out of range."""
    low, high = constraint[0]
    return low, high, (high - low).bit_length() + (None in constraint)


class _Code:
    def __init__(self, heading: str) -> None:
        self._lines, self._depth, self._numbers = [heading], 1, count()

    def add(self, line: str) -> None:
        self._lines.append(" " * self._depth + line)

    def named(self, expression: str) -> str:
        name = f"v{next(self._numbers)}"
        self.add(f"{name} = {expression}")
        return name

    @contextmanager
    def block(self, heading: str) -> Iterator[None]:
        self.add(heading)
        self._depth += 1
        yield
        self.add("pass")
        self._depth -= 1

    def compiled(self) -> Callable[[Any], Any]:
        scope: dict[str, Any] = {helper.__name__: helper for helper in (_take_octets, _put_octets, _skip_additions)}
        exec("\n".join(self._lines), scope)  # made from its.asn alone
        function: Callable[[Any], Any] = scope["function"]
        return function


class _Writing(_Code):
    def any(self, spec: Spec, source: str) -> None:
        spec, value = _resolved(spec), self.named(source)
        match spec["type"]:
            case "INTEGER":
                self._number(value, *_bounds(spec["restricted-to"]))
            case "BOOLEAN":
                self._number(value, 0, 1, 1)
            case "OCTET STRING":
                self.add(f"bits = _put_octets(bits, {value})")
            case "SEQUENCE OF":
                self._number(f"len({value})", *_bounds(spec["size"]))
                with self.block(f"for {value}_item in {value}:"):
                    self.any(spec["element"], f"{value}_item")
            case "SEQUENCE":
                self._sequence(value, *_members(spec))
            case "CHOICE":
                self._choice(value, *_members(spec))

    def _number(self, value: str, low: int, high: int, width: int) -> None:
        self.add(f"if not {low} <= {value} <= {high}: raise ValueError(f'{{{value}}} is not in {low}..{high}')")
        self.add(f"bits = bits << {width} | {value}" + (f" - {low}" if low else ""))

    def _sequence(self, value: str, members: list[Spec], extensible: bool) -> None:
        optional = [member["name"] for member in members if member.get("optional")]
        flags = [f"({name!r} in {value}) << {place}" for place, name in enumerate(reversed(optional))]
        if flags or extensible:
            self.add(f"bits = bits << {len(flags) + extensible} | ({' | '.join(flags) or 0})")
        for member in members:
            with self.block(f"if {member['name']!r} in {value}:" if member.get("optional") else "if True:"):
                self.any(member, f"{value}[{member['name']!r}]")

    def _choice(self, value: str, members: list[Spec], extensible: bool) -> None:
        for number, member in enumerate(members):
            with self.block(f"{'elif' if number else 'if'} {value}[0] == {member['name']!r}:"):
                self.add(f"bits = bits << {(len(members) - 1).bit_length() + extensible} | {number}")
                self.any(member, f"{value}[1]")
        self.add(f"else: raise ValueError(f'no alternative is named {{{value}[0]}}')")


class _Reading(_Code):
    def any(self, spec: Spec) -> str:
        """Adds the lines that read a value, and returns its name."""
        spec = _resolved(spec)
        match spec["type"]:
            case "INTEGER":
                return self._number(*_bounds(spec["restricted-to"]))
            case "BOOLEAN":
                return self.named(f"bool({self._bits(1)})")
            case "OCTET STRING":
                self.add("octets, left = _take_octets(bits, left)")
                return self.named("octets")
            case "SEQUENCE OF":
                items = self.named("[]")
                with self.block(f"for _ in range({self._number(*_bounds(spec['size']))}):"):
                    self.add(f"{items}.append({self.any(spec['element'])})")
                return items
            case "SEQUENCE":
                return self._sequence(*_members(spec))
            case "CHOICE":
                return self._choice(*_members(spec))
        return "None"

    def _bits(self, width: int) -> str:
        """Past the end of the data the shift is negative, which raises ValueError."""
        return f"(bits >> (left := left - {width}) & {(1 << width) - 1})"

    def _number(self, low: int, high: int, width: int) -> str:
        value = self.named(self._bits(width) + (f" + {low}" if low else ""))
        if high - low + 1 < 1 << width:
            self.add(f"if {value} > {high}: raise ValueError('a value is out of range')")
        return value

    def _sequence(self, members: list[Spec], extensible: bool) -> str:
        optional = place = sum(bool(member.get("optional")) for member in members)
        flags = self.named(self._bits(optional + extensible)) if optional or extensible else ""
        fields = self.named("{}")
        for member in members:
            place -= bool(member.get("optional"))
            with self.block(f"if {flags} & {1 << place}:" if member.get("optional") else "if True:"):
                self.add(f"{fields}[{member['name']!r}] = {self.any(member)}")
        if extensible:
            self.add(f"if {flags} >> {optional}: left = _skip_additions(bits, left)")
        return fields

    def _choice(self, members: list[Spec], extensible: bool) -> str:
        chosen = self.named("None, None")  # an alternative of a later version
        with self.block(f"if {self._bits(extensible)}:"):
            self.add("_, left = _take_octets(bits, left - 7)")
        with self.block("else:"):
            number = self._number(0, len(members) - 1, (len(members) - 1).bit_length())
            for place, member in enumerate(members):
                with self.block(f"if {number} == {place}:"):
                    self.add(f"{chosen} = {member['name']!r}, {self.any(member)}")
        return chosen
