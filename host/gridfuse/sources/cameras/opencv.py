"""OpenCV, which reads video files and live cameras."""

from __future__ import annotations

import os
from typing import Any

from gridfuse_codegen.errors import missing_extra


def opencv() -> Any:
    """Its log and FFmpeg's are off, as they would print a camera's password among the progress."""
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    try:
        import cv2
    except ImportError as error:
        raise missing_extra(f"video files and live cameras need OpenCV ({error})", "camera") from None
    return cv2


def size_of(capture: Any) -> tuple[int, int]:
    """The width and height that a stream states, before any picture is decoded."""
    cv2 = opencv()
    return int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
