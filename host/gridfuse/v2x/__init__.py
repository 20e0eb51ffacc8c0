"""Collective perception over ETSI ITS messages. See docs/v2x.md."""

from .station import Station, with_options

__all__ = ["Station", "with_options"]
