"""YAML, JSON and XML, as ROS and OpenCV write them, into nested dicts and lists."""

from __future__ import annotations

import re
from typing import Any
from xml.etree.ElementTree import Element

from ..documents import parse_json, parse_xml, parse_yaml


def parse(text: str) -> dict[str, Any]:
    """Keys are in lower case. Raises ValueError."""
    text = text.strip()
    if text.startswith("<"):
        document = _content(parse_xml(text.encode()))
    elif text.startswith("{"):
        document = parse_json(re.sub(r"(?m)^[ \t]*//.*", "", text))  # OpenCV writes comments
    else:
        document = parse_yaml(re.sub(r"^%YAML.*", "", text))  # and a first line that is not YAML
    if not isinstance(document, dict):
        raise ValueError("not a calibration file of KITTI, ROS or OpenCV")
    return {str(key).strip().lower(): value for key, value in document.items()}


def _content(element: Element) -> Any:
    return {child.tag: _content(child) for child in element} if len(element) else (element.text or "").strip('" \n')
