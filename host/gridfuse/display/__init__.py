"""The driver's display: one page, and the server behind it. See docs/display.md."""

from .live_feed import LiveFeed
from .server import Display

__all__ = ["Display", "LiveFeed"]
