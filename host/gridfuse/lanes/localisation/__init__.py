"""Localisation against a lane map, from one camera. See docs/lane-localisation.md."""
