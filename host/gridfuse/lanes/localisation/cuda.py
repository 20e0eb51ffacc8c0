"""Ridge detection on an NVIDIA GPU, through the driver alone."""

from __future__ import annotations

import ctypes
import struct
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

from gridfuse_codegen import cuda, sources
from gridfuse_codegen.errors import GridfuseError

from ...readings import Pixels
from .ridges import FOLDER, Cells
from .top_view import COLUMNS, ROWS, TopView

_THREADS, _CELLS = 256, ROWS * COLUMNS


def ptx() -> str:
    return cuda.ptx(None, sources.edge_files(FOLDER))


class CudaRidges:
    """Takes the place of `find_ridges`, and gives the same bytes."""

    def __init__(self) -> None:
        try:
            self._driver = driver = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise GridfuseError(f"CUDA needs NVIDIA's driver ({error}); leave out --cuda") from None
        self._view: TopView | None = None
        self._memory, self._context, self._kernels = c_uint64(), c_void_p(), (c_void_p(), c_void_p())
        device, module, held = ctypes.c_int(), c_void_p(), ExitStack()
        self.close = weakref.finalize(self, held.close)
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(device), 0)
        self._call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        held.callback(driver.cuDevicePrimaryCtxRelease, device)
        held.callback(driver.cuCtxPopCurrent_v2, byref(c_void_p()))
        held.callback(driver.cuModuleUnload, module)
        held.callback(driver.cuMemFree_v2, self._memory)
        held.callback(driver.cuCtxPushCurrent_v2, self._context)
        with self._current():
            self._call("cuModuleLoadDataEx", byref(module), ptx().encode(), 0, None, None)
            for kernel, name in zip(self._kernels, (b"gf_top_kernel", b"gf_ridge_kernel"), strict=True):
                self._call("cuModuleGetFunction", byref(kernel), module, name)

    def __call__(self, view: TopView, pixels: Pixels) -> tuple[Cells, Cells]:
        found = np.empty((2, _CELLS), np.int16)
        with self._current():
            uploads: list[tuple[int, Any]] = [(12 * _CELLS, pixels)]
            if view is not self._view:
                if self._memory:
                    self._call("cuMemFree_v2", self._memory)
                self._view, self._memory.value = None, 0
                self._call("cuMemAlloc_v2", byref(self._memory), c_size_t(12 * _CELLS + pixels.nbytes))
                uploads += [(0, view.offsets), (4 * _CELLS, view.shares)]
            for at, array in uploads:
                self._call("cuMemcpyHtoDAsync_v2", c_uint64(self._memory.value + at), *_span(array), None)
            offsets, shares, top, ridges, rgb = (self._memory.value + at * _CELLS for at in (0, 4, 8, 10, 12))
            job = ctypes.create_string_buffer(
                struct.pack("4Q2i", offsets, shares, top, ridges, 3 * view.size[0], _CELLS)
            )
            for kernel, given in zip(self._kernels, (c_uint64(rgb), c_uint64(top)), strict=True):
                parameters = (c_void_p * 2)(ctypes.addressof(given), ctypes.addressof(job))
                self._call(
                    "cuLaunchKernel", kernel, _CELLS // _THREADS, 1, 1, _THREADS, 1, 1, 0, None, parameters, None
                )
            address, size = _span(found)
            self._call("cuMemcpyDtoHAsync_v2", address, c_uint64(top), size, None)
            self._call("cuStreamSynchronize", None)
        self._view = view
        return found[0], found[1]

    @contextmanager
    def _current(self) -> Iterator[None]:
        self._call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            self._driver.cuCtxPopCurrent_v2(byref(c_void_p()))

    def _call(self, name: str, *arguments: object) -> None:
        if error := getattr(self._driver, name)(*arguments):
            text = ctypes.c_char_p()
            self._driver.cuGetErrorString(error, byref(text))
            raise GridfuseError(f"CUDA's {name} failed: {(text.value or b'unknown error').decode()} ({error})")


def _span(array: Any) -> tuple[c_void_p, c_size_t]:
    return c_void_p(array.ctypes.data), c_size_t(array.nbytes)
