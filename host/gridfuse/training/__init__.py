"""Training of the models. PyTorch is imported only by the modules that need it, and never by `gridfuse run`."""

from collections.abc import Iterator
from contextlib import contextmanager

from gridfuse_codegen.errors import missing_extra


@contextmanager
def needing_pytorch(otherwise: str = "") -> Iterator[None]:
    """Around the imports of the modules that need the train extra."""
    try:
        yield
    except ImportError as error:
        raise missing_extra(f"training a network needs PyTorch and ONNX ({error})", "train", otherwise) from None
