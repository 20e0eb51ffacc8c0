"""Lane changes, avoidance, stopping and turns, on top of ALVINN's views and the tracker's scenes."""

from .pilot import Intent, Pilot
from .style import Style

__all__ = ["Intent", "Pilot", "Style"]
