"""MRPT's static insertion, as the baseline. Needs Debian's libmrpt-maps-dev and g++."""

import ctypes
import functools
import subprocess
import zlib
from pathlib import Path

import numpy as np

BEARINGS = 2200
INCLUDES = Path("/usr/include/mrpt")


@functools.cache
def _library():
    if not INCLUDES.is_dir():
        raise ModuleNotFoundError(name="libmrpt-maps-dev")
    source = Path(__file__).with_name("mrpt_baseline.cpp")
    output = source.parents[2] / "build/benchmarks" / f"mrpt-{zlib.crc32(source.read_bytes()):08x}.so"
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        includes = [f"-I{path}" for path in (*INCLUDES.glob("*/include"), "/usr/include/eigen3")]
        links = [f"-lmrpt-{name}" for name in ("maps", "obs", "poses", "core")]
        flags = ["-O3", "-std=c++17", "-shared", "-fPIC"]
        subprocess.run(["g++", *flags, *includes, source, *links, "-o", output], check=True)
    library = ctypes.CDLL(str(output))
    library.baseline_new.restype = ctypes.c_void_p
    return library


class Mrpt:
    """Each cloud is binned beforehand, untimed, into a planar scan per layer."""

    def __init__(self, clouds, layer_numbers, half_width, resolution):
        self._c = _library()
        self._self = ctypes.c_void_p(self._c.baseline_new(ctypes.c_float(half_width), ctypes.c_float(resolution)))
        for points, layer in zip(clouds, layer_numbers, strict=True):
            bearing = np.rint((np.arctan2(points[:, 1], points[:, 0]) / np.pi + 1) / 2 * (BEARINGS - 1)).astype(int)
            ranges = np.zeros((layer.max() + 1, BEARINGS), np.float32)
            ranges[layer, bearing] = np.hypot(points[:, 0], points[:, 1])
            self._c.baseline_add_frame(self._self, ranges.ctypes, *ranges.shape)
        self.insert(0)
        assert self._c.baseline_known_cells(self._self) > 1000, "MRPT inserted nothing"
        assert self._c.baseline_row_length(self._self) % 256, "a power-of-two row length would handicap MRPT"

    def insert(self, frame):
        self._c.baseline_insert(self._self, frame)
