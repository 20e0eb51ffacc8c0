"""Labels each pixel of a picture, maps the labels, and localises in the map."""

from pathlib import Path

DEFAULT_MODEL = Path(__file__).with_name("default.onnx")
BOOSTED_MODEL = Path(__file__).with_name("boosted.npz")
SOLVERS = ("mean-field", "expansion", "none")
