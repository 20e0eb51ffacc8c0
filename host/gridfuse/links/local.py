"""The edge in this process: the rig's generated C, called directly."""

import os
import threading
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfuse_codegen import library, records, wire
from gridfuse_codegen.board import load_board
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.plan import make_plan
from gridfuse_codegen.rig import Rig

from ..edge_data import (
    DYNAMIC_CELL_DTYPE,
    OBJECT_DTYPE,
    RISK_DTYPE,
    EdgeCloud,
    EdgeFrame,
    EdgePrepared,
    EdgeReading,
    EdgeResult,
    EdgeScan,
    EdgeTracking,
)

DEVICES = ("cpu", "cuda")


def _stop_workers(c: Any, pool: Any, gpu: Any, tracker: Any, owner: int) -> None:
    """`tracker` is held until here, since a GPU may have locked its pages."""
    if os.getpid() == owner:  # a forked child has no threads to join, and no GPU
        if gpu:
            c.gf_cuda_stop(gpu)
        c.gf_pool_stop(pool)


class LocalLink:
    def __init__(self, rig: Rig, threads: int = 1, tracking: bool = True, device: str = "cpu") -> None:
        if threads < 1:
            raise GridfuseError(f"threads must be 1 or more, not {threads}")
        if device not in DEVICES:
            raise GridfuseError(f"there is no device {device!r}; choose {' or '.join(DEVICES)}")
        self.plan = make_plan(rig, load_board("host")).with_cuda(device == "cuda")
        self._ffi, self._c = library.ffi(), library.load(self.plan)
        self._shape = (self.plan.height, self.plan.width)
        self._cell = np.dtype(f"i{self.plan.cell_bytes}")
        self._threads = min(threads, self.plan.board.threads)
        self._frames = 0
        self._one_at_a_time = threading.Lock()  # the C runs without the interpreter's lock

        pool = self._c.gf_pool_start(self._threads)
        if pool == self._ffi.NULL:
            raise GridfuseError(f"cannot start {self._threads} threads; ask for fewer")
        self._gpu = self._start_gpu(pool) if self.plan.has_cuda else None
        workers = self._gpu or pool
        self._fuser = library.allocate(self._c.gf_fuser_bytes())
        self._c.gf_fuser_init(self._fuser, workers)
        self._tracker = None
        if tracking and self.plan.has_tracker:
            self._tracker = library.allocate(self._c.gf_tracker_bytes())
            self._c.gf_tracker_init(self._tracker, workers)
        self._stop = weakref.finalize(self, _stop_workers, self._c, pool, self._gpu, self._tracker, os.getpid())

    def _start_gpu(self, pool: Any) -> Any:
        cause = self._ffi.new("char[]", library.CUDA_CAUSE_BYTES)
        gpu = self._c.gf_cuda_start(pool, self._ffi.NULL, cause)
        if not gpu:
            self._c.gf_pool_stop(pool)
            raise GridfuseError(f"{self._text(cause)}; the processor gives the same results without it")
        return gpu

    def _text(self, text: Any) -> str:
        return str(self._ffi.string(text).decode(errors="replace"))

    def _check_open(self) -> None:
        if not self._stop.alive:
            raise GridfuseError("the link is closed")

    def _check_gpu(self) -> None:
        if self._gpu and (failure := self._c.gf_cuda_failure(self._gpu)):
            raise GridfuseError(self._text(failure))

    def process(self, frame: EdgeFrame) -> EdgeResult:
        c, memory = self._c, self._ffi.from_buffer
        index = np.empty(self._shape, self._cell)
        with self._one_at_a_time:
            self._check_open()
            c.gf_begin_frame(self._fuser, frame.header, memory(index))
            for reading in frame.readings:
                start = (self._fuser, reading.sensor, reading.pose)
                if isinstance(reading, EdgeScan):
                    self._check(reading, c.gf_add_scan(*start, reading.shape, memory(reading.beams)))
                elif isinstance(reading, EdgePrepared):
                    self._check(reading, c.gf_add_prepared(*start, memory(reading.content), len(reading.content)))
                else:
                    self._check(reading, c.gf_add_cloud(*start, memory(reading.points), *reading.points.shape))
            self._frames += 1
            tracking = None if self._tracker is None else self._track(frame, index)
            c.gf_finish_frame(self._fuser)
            self._check_gpu()
            steering = None
            if frame.wanted & wire.STEERING.bit and self.plan.steers_by_grid:
                steering = self._steered(self._network.gf_steer_by_grid, frame.header, memory(index))
            return EdgeResult(index, c.gf_ignored(self._fuser), tracking, steering=steering)

    def steer(self, retina: bytes) -> bytes | None:
        self._check_open()
        if len(retina) != wire.RETINA_BYTES:
            raise GridfuseError(f"a retina has {wire.RETINA_BYTES} bytes, not {len(retina)}")
        return self._steered(self._network.gf_steer, retina)

    @cached_property
    def _network(self) -> Any:
        return library.load_steering(self.plan)

    def _steered(self, function: Any, *seen: Any) -> bytes:
        steering = bytearray(records.STEERING.codec.size)
        function(*seen, self._ffi.from_buffer(steering))
        return bytes(steering)

    def heights(self, cloud: EdgeCloud) -> NDArray[np.float32]:
        """Each point's height above the ground."""
        heights, memory = np.empty(len(cloud.points), np.float32), self._ffi.from_buffer
        with self._one_at_a_time:
            start = (self._fuser, cloud.sensor, cloud.pose)
            self._check(
                cloud, self._c.gf_cloud_heights(*start, memory(cloud.points), *cloud.points.shape, memory(heights))
            )
        return heights

    def prepare(self, frame: EdgeFrame) -> EdgeFrame:
        """The frame with its clouds as integers. Any board fuses it into the same bytes."""
        readings = (self._prepared(frame, r) if isinstance(r, EdgeCloud) else r for r in frame.readings)
        return EdgeFrame(frame.header, tuple(readings))

    def _prepared(self, frame: EdgeFrame, cloud: EdgeCloud) -> EdgePrepared:
        c, memory = self._c, self._ffi.from_buffer
        scratch, content = np.empty(self._shape, self._cell), np.empty(self.plan.max_prepared, np.uint8)
        size = self._ffi.new("uint32_t *")
        with self._one_at_a_time:
            self._check_open()
            c.gf_begin_frame(self._fuser, frame.header, memory(scratch))
            start = (self._fuser, cloud.sensor, cloud.pose, memory(cloud.points), *cloud.points.shape)
            self._check(cloud, c.gf_prepare_cloud(*start, memory(content), size))
        return EdgePrepared(cloud.sensor, cloud.pose, content[: size[0]].copy())

    def predict(self, horizon_ms: int) -> NDArray[np.uint16]:
        """Each cell's occupancy after so long, in 65535ths."""
        occupancy = np.empty(self._shape, np.uint16)
        with self._one_at_a_time:
            self._check_open()
            self._c.gf_predict_occupancy(self._tracker, horizon_ms, self._ffi.from_buffer(occupancy))
            self._check_gpu()
        return occupancy

    def exchange(self, frames: Iterable[EdgeFrame]) -> Iterator[EdgeResult | None]:
        return map(self.process, frames)

    def health(self) -> dict[str, int | str]:
        path = self._text(self._c.gf_fuser_path(self._fuser))
        return {"board": self.plan.board.name, "vector_path": path, "threads": self._threads, "frames": self._frames}

    def close(self) -> None:
        with self._one_at_a_time:
            self._stop()

    def _track(self, frame: EdgeFrame, index: NDArray[Any]) -> EdgeTracking:
        c, memory = self._c, self._ffi.from_buffer
        c.gf_track(self._tracker, frame.header, memory(index))
        static, empty = np.empty((2, *self._shape), np.uint8)
        c.gf_static_mass(self._tracker, 0, index.size, memory(static))
        c.gf_empty_mass(self._tracker, 0, index.size, memory(empty))
        objects, cells = self._list(c.gf_objects, OBJECT_DTYPE), self._list(c.gf_dynamic_cells, DYNAMIC_CELL_DTYPE)
        risk = self._copy(c.gf_collision_risk(self._tracker), 1, RISK_DTYPE)
        return EdgeTracking(objects, cells, static, empty, risk)

    def _list(self, read: Any, dtype: np.dtype[np.void]) -> NDArray[np.void]:
        first = self._ffi.new("void **")
        count = read(self._tracker, first)
        return self._copy(first[0], count, dtype)

    def _copy(self, records: Any, count: int, dtype: np.dtype[np.void]) -> NDArray[np.void]:
        return np.frombuffer(bytearray(self._ffi.buffer(records, count * dtype.itemsize)), dtype)

    def _check(self, reading: EdgeReading, status: int) -> None:
        if status:
            name = self.plan.rig.sensors[reading.sensor].name
            raise GridfuseError(f"sensor {name!r}: the edge refused its reading with gf_status {status}")
