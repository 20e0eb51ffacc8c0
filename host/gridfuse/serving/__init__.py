"""Unattended running on a box. See docs/smartbox.md."""
