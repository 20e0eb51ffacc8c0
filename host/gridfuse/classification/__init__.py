"""Says what tracked objects are, from camera crops and patches of the grid."""

from pathlib import Path

from gridfuse_codegen.records import CLASSES

DEFAULT_MODEL = Path(__file__).with_name("default.onnx")

__all__ = ["CLASSES", "DEFAULT_MODEL"]
