"""YAML, JSON and XML, as ROS and OpenCV write them, into nested dicts and lists."""

from __future__ import annotations

import json
import re
from typing import Any
from xml.etree import ElementTree


def parse(text: str) -> dict[str, Any]:
    """Keys are in lower case. Raises ValueError."""
    text = text.strip()
    try:
        document = _xml(text) if text.startswith("<") else _json(text) if text.startswith("{") else _yaml(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(document, dict):
        raise ValueError("not a calibration file of KITTI, ROS or OpenCV")
    return {str(key).strip().lower(): value for key, value in document.items()}


def _json(text: str) -> Any:
    try:
        return json.loads(re.sub(r"(?m)^\s*//.*", "", text))  # OpenCV writes comments
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: not valid JSON: {error.msg}") from None


def _xml(text: str) -> Any:
    def content(element: ElementTree.Element) -> Any:
        return {child.tag: content(child) for child in element} if len(element) else (element.text or "").strip('" \n')

    try:
        return content(ElementTree.fromstring(text))
    except ElementTree.ParseError as error:
        raise ValueError(f"not valid XML: {error}") from None


def _yaml(text: str) -> Any:
    import yaml

    # OpenCV's first line is not YAML. The base loader leaves its tags alone, and builds only text, lists and dicts.
    try:
        return next(yaml.load_all(re.sub(r"^%YAML.*", "", text), yaml.BaseLoader), None)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"line {mark.line + 1}: " if mark else ""
        raise ValueError(f"{place}not valid YAML: {getattr(error, 'problem', None) or 'it is not text'}") from None
