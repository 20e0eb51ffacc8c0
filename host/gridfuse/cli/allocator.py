"""Tunes the memory management of a command's process."""

import atexit
import ctypes
import gc

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, and faulting them in again took a fifth of a 64-layer frame."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for setting, mebibytes in ((_MMAP_THRESHOLD, 32), (_TRIM_THRESHOLD, 128), (_TOP_PAD, 16)):
            mallopt(setting, mebibytes << 20)


def collect_garbage_rarely() -> None:
    """Searching numba's many objects for cycles, while it loads and again at exit, took a sixth of a short command."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
