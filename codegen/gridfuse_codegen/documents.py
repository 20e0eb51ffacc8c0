"""Reads whole files, and parses JSON, XML and YAML, within the limits of docs/limits.md.

The parsers raise ValueError with the place and the cause; their callers add the file's name.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import GridfuseError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

MAX_DEPTH = 64
MAX_VALUES = 10_000_000
"""Of JSON, or elements of XML. Once parsed, each takes up to thirty times the room that it has in the file."""
MAX_YAML_VALUES = 200_000
"""With every alias written out."""
TOO_DEEP = f"it is nested too deeply; the limit is {MAX_DEPTH} levels"
_XML_BLOCK = 1 << 16


def too_large(name: object, limit: int, what: str) -> GridfuseError:
    size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
    return GridfuseError(f"{name}: is too large; the limit for {what} is {size}")


def read_limited(path: Path, limit: int, what: str) -> bytes:
    """`what` is as in "a settings file"."""
    try:
        if (size := path.stat().st_size) <= limit:
            with path.open("rb") as file:
                content = file.read(size or limit + 1)  # a pipe or a device has no size
            if len(content) <= limit:
                return content
    except OSError as error:
        raise GridfuseError(f"{path}: {error.strerror}") from None
    raise too_large(path, limit, what)


def read_text(path: Path, limit: int, what: str) -> str:
    try:
        return read_limited(path, limit, what).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GridfuseError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8 text") from None


def check_depth(document: Any) -> None:
    """Of nested dicts and lists."""
    _check_levels([document] if type(document) in (dict, list) else [], _inner_containers)


def _inner_containers(level: list[Any]) -> list[Any]:
    return [v for each in level for v in (each.values() if type(each) is dict else each) if type(v) in (dict, list)]


def _check_levels(level: list[Any], below: Callable[[list[Any]], list[Any]]) -> None:
    for _ in range(MAX_DEPTH):
        if not (level := below(level)):
            return
    raise ValueError(TOO_DEEP)


def _check_count(count: int, limit: int) -> None:
    if count > limit:
        raise ValueError(f"it holds too many values; the limit is {limit:,}")


def parse_json(content: bytes | str) -> Any:
    if len(content) > MAX_VALUES:
        _check_count(sum(map((content.encode() if isinstance(content, str) else content).count, b",[{")), MAX_VALUES)
    try:
        document = json.loads(content)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    check_depth(document)
    return document


def parse_xml(content: bytes) -> Element:
    from xml.etree.ElementTree import ParseError, TreeBuilder, XMLParser
    from xml.parsers.expat import ExpatError

    if len(content) > MAX_VALUES:
        _check_count(content.count(b"<") - content.count(b"</"), MAX_VALUES)
    builder = TreeBuilder()
    holder, parser = builder.start("", {}), XMLParser(target=builder)
    try:
        _refuse_definitions(content)
        for start in range(0, len(content), _XML_BLOCK):
            parser.feed(content[start : start + _XML_BLOCK])
            _check_levels(holder[:], lambda level: level[0][-1:] if level else [])  # those that may still be open
        parser.close()
    except (ParseError, ExpatError, LookupError) as error:
        raise ValueError(f"not valid XML: {error}") from None
    _check_levels(holder[:], lambda level: [child for element in level if len(element) for child in element])
    return holder[0]


def _refuse_definitions(content: bytes) -> None:
    """Entities and default attributes multiply a file's text. They stand before the first element."""
    from xml.parsers.expat import ParserCreate

    def doctype(_name: str, _system: str | None, _public: str | None, has_definitions: bool) -> None:
        if has_definitions:
            raise ValueError(f"line {parser.CurrentLineNumber}: its DOCTYPE defines entities or defaults; remove it")

    def stop(*_: object) -> None:
        raise StopIteration

    parser = ParserCreate()
    parser.StartDoctypeDeclHandler, parser.StartElementHandler = doctype, stop
    with suppress(StopIteration):
        parser.Parse(content, True)


def parse_yaml(content: bytes | str) -> Any:
    """Its first document, as text, lists and dicts. Tags are left alone."""
    import yaml

    left = MAX_YAML_VALUES

    def parts(node: yaml.Node) -> Iterable[yaml.Node]:
        return node.value if isinstance(node, yaml.SequenceNode) else (part for pair in node.value for part in pair)

    def below(level: list[Any]) -> list[Any]:
        nonlocal left
        left -= sum(len(node.value) for node in level)
        _check_count(MAX_YAML_VALUES - left, MAX_YAML_VALUES)
        return [part for node in level for part in parts(node) if isinstance(part, yaml.CollectionNode)]

    try:
        loader = yaml.BaseLoader(content)
        if not loader.check_node() or (top := loader.get_node()) is None:
            return None
        _check_levels([top] if isinstance(top, yaml.CollectionNode) else [], below)
        return loader.construct_document(top)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"line {mark.line + 1}: " if mark else ""
        cause = getattr(error, "problem", None) or "it is not text"
        hint = "; it has no-break spaces, as pasted text does" if mark and "\xa0" in mark.buffer else ""
        raise ValueError(f"{place}not valid YAML: {cause}{hint}") from None
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
