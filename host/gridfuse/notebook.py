"""What lets a value show itself in a notebook or a REPL: a short repr, and a picture."""

from __future__ import annotations

import dataclasses
import io
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from PIL import Image

_MOST_ITEMS = 4


def brief(value: Any) -> str:
    """Like `repr`, but an array is its type and shape, a long tuple is its length, and floats are rounded."""
    if isinstance(value, np.ndarray):
        return f"<{'×'.join(map(str, value.shape))} {'records' if value.dtype.names else value.dtype}>"
    if isinstance(value, float):
        return str(round(value, 3) if abs(value) >= 1 else float(f"{value:.3g}"))
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {brief(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"<{len(value)} items>" if len(value) > _MOST_ITEMS else f"({', '.join(map(brief, value))})"
    return repr(value)


def brief_repr(instance: Any, *names: str) -> str:
    """Of these attributes; by default, of a dataclass's fields that are neither None nor an empty collection."""
    names = names or tuple(field.name for field in dataclasses.fields(instance) if _says(getattr(instance, field.name)))
    return f"{type(instance).__name__}({', '.join(f'{name}={brief(getattr(instance, name))}' for name in names)})"


def _says(value: Any) -> bool:
    return bool(value) if isinstance(value, Mapping | list | tuple) else value is not None


class Pictured:
    """Jupyter shows its picture."""

    def picture(self) -> Image.Image:
        raise NotImplementedError

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.picture().save(file, "png")
        return file.getvalue()
