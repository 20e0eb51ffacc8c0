"""The C that scan matching uses. It does not depend on the rig."""

from typing import Any

import numpy as np

from gridfuse_codegen import library

BUCKETS = 128 * 128
_DECLARATIONS = """
int gf_index(void *marks, int count, double cell, void *index);
void gf_misses(void *marks, void *index, double cell, void *places, int count, void *pose, void *misses);
void gf_align(void *marks, void *index, double cell, void *places, int count, void *pose, void *misses,
              double lever, void *reaches, int steps);
void gf_correlate(void *image, int side, void *places, int count, void *pose, void *sums, int span);
"""


def load() -> tuple[Any, Any]:
    """cffi's interface, and the library."""
    return library.load_helper("matching", _DECLARATIONS, ("ports/matching",))


def call(name: str, *arguments: Any) -> Any:
    """Arrays go as pointers, and must be contiguous."""
    ffi, functions = load()
    return getattr(functions, name)(*(ffi.from_buffer(a) if isinstance(a, np.ndarray) else a for a in arguments))
