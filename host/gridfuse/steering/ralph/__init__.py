"""RALPH: lane keeping from one camera, with no training. See docs/ralph.md."""

from .calibration import guess_camera
from .drawing import overlay
from .keeper import LanePosition, Ralph

__all__ = ["LanePosition", "Ralph", "guess_camera", "overlay"]
