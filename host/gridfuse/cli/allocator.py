"""Tunes the memory management of a command's process."""

import atexit
import ctypes
import gc
import sys
import threading
import time

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_START_CPU_S = 2.0
_COUNT_LEAKS = {"onnx", "velodyne_decoder"}
"""At exit, these print every object of theirs that was not collected."""


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, and faulting them in again took a fifth of a 64-layer frame."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for setting, mebibytes in ((_MMAP_THRESHOLD, 32), (_TRIM_THRESHOLD, 128), (_TOP_PAD, 16)):
            mallopt(setting, mebibytes << 20)


def spare_imports_from_collection() -> None:
    """Searching libraries for cycles, while they load and again at exit, took a sixth of a short command."""

    def collect_once_started() -> None:
        while time.process_time() < _START_CPU_S:
            time.sleep(0.5)
        gc.freeze()
        gc.enable()

    gc.disable()
    atexit.register(lambda: gc.unfreeze() if _COUNT_LEAKS & sys.modules.keys() else gc.freeze())
    threading.Thread(target=collect_once_started, name="gridfuse start", daemon=True).start()
