"""Lanes derived from OpenStreetMap's roads and their tags."""

from .network import read_osm

__all__ = ["read_osm"]
