"""A plan's generated C, compiled for this machine and loaded through cffi."""

import contextlib
import functools
import io
import mmap
import runpy
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .board import load_board
from .cache import cached
from .plan import Plan

CUDA_CAUSE_BYTES = 1024

# Records and state cross as plain memory; gf.h has the real types.
_DECLARATIONS = """
size_t gf_fuser_bytes(void);
size_t gf_tracker_bytes(void);
size_t gf_masses_bytes(void);
void *gf_pool_start(uint32_t threads);
void gf_pool_stop(void *workers);
void gf_fuser_init(void *fuser, const void *workers);
void gf_begin_frame(void *fuser, const void *frame, void *grid);
int gf_add_scan(void *fuser, uint32_t sensor, const void *pose, const void *scan, const void *beams);
int gf_add_cloud(void *fuser, uint32_t sensor, const void *pose, const void *points, uint32_t count, uint32_t stride);
int gf_cloud_heights(void *fuser, uint32_t sensor, const void *pose, const void *points, uint32_t count,
                     uint32_t stride, void *heights);
int gf_prepare_cloud(void *fuser, uint32_t sensor, const void *pose, const void *points, uint32_t count,
                     uint32_t stride, void *bytes, uint32_t *size);
int gf_add_prepared(void *fuser, uint32_t sensor, const void *pose, const void *bytes, uint32_t size);
uint32_t gf_ignored(const void *fuser);
void gf_tracker_place(void *tracker, void *masses);
void gf_tracker_init(void *tracker, const void *workers);
void gf_track(void *tracker, const void *frame, const void *grid);
uint32_t gf_objects(const void *tracker, void **objects);
uint32_t gf_dynamic_cells(const void *tracker, void **cells);
void gf_static_mass(const void *tracker, uint32_t first, uint32_t count, void *mass);
void gf_empty_mass(const void *tracker, uint32_t first, uint32_t count, void *mass);
const void *gf_collision_risk(const void *tracker);
void gf_predict_occupancy(const void *tracker, uint32_t horizon_ms, void *occupancy);
const char *gf_vector_path(void);
const char *gf_fuser_path(const void *fuser);
void gf_finish_frame(void *fuser);
void *gf_cuda_start(const void *threads, void *alarm, char *cause);
const char *gf_cuda_failure(const void *workers);
void gf_cuda_stop(void *workers);
uint32_t gf_self_test_digest(void *fuser, void *tracker, void *grid);
void gf_steer(const void *retina, void *steering);
void gf_steer_by_grid(const void *frame, const void *grid, void *steering);
void gf_grid_retina(const void *frame, const void *grid, void *retina);
uint32_t gf_steering_digest(void);
"""


@functools.cache
def ffi() -> Any:
    return parsed(_DECLARATIONS)


def parsed(declarations: str) -> Any:
    """Parsing C declarations is slow, so their parsed form is cached."""

    def parse(path: Path) -> None:
        import cffi

        builder: Any = cffi.FFI()  # its stubs may not allow a source of None
        builder.cdef(declarations)
        builder.set_source(path.stem, None)
        with contextlib.redirect_stdout(io.StringIO()):
            builder.emit_python_code(str(path))

    name = f"declarations_{zlib.crc32(declarations.encode()):08x}.py"
    return runpy.run_path(str(cached(name, None, parse)))["ffi"]


def load(plan: Plan) -> Any:
    """Fusion and the tracker. They need no network's file, so a stored rig runs when that is gone."""
    plan = plan.without_steering()

    def make(path: Path) -> None:
        from . import sources

        answer = self_test_digest(plan) if plan.has_cuda else 0  # a GPU is tested as it starts
        _compile(sources.library_files(plan, answer) | sources.edge_files("ports/python"), path)

    return _open(cached("library.so", plan, make))


def load_steering(plan: Plan) -> Any:
    plan.rig.require_steering()

    def make(path: Path) -> None:
        from . import sources

        _compile(sources.steering_files(plan), path)

    plan = plan.with_cuda(False)
    return _open(cached("steering.so", plan, make))


@functools.cache
def load_helper(
    name: str, declarations: str, folders: Sequence[str], only: Sequence[str] = (), tuned: bool = False
) -> tuple[Any, Any]:
    """cffi's interface, and a library of C from the edge's `folders` that depends on no rig.

    `only` names the files to compile, if not all. A `tuned` one is built with the host board's flags.
    """

    def make(path: Path) -> None:
        from . import compiler, sources

        flags = compiler.board_flags(load_board("host")) if tuned else []
        compiler.compile_files(sources.helper_files(folders), ["-shared", "-fPIC", *flags], path, only=only)

    interface = parsed(declarations)
    return interface, interface.dlopen(str(cached(f"{name}.so", None, make)))


def _compile(files: dict[str, str], path: Path) -> None:
    from . import compiler

    compiler.compile_files(
        files, ["-shared", "-fPIC", "-Wl,-Bsymbolic", *compiler.board_flags(load_board("host"))], path
    )


@functools.cache
def _open(path: Path) -> Any:
    return ffi().dlopen(str(path))


def allocate(size: int) -> Any:
    """Memory that is aligned to a page and costs nothing until it is touched."""
    return ffi().from_buffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY))


def self_test_digest(plan: Plan) -> int:
    library = load(plan.with_cuda(False))
    fuser, tracker = allocate(library.gf_fuser_bytes()), ffi().NULL
    library.gf_fuser_init(fuser, ffi().NULL)
    if plan.has_tracker:
        tracker = allocate(library.gf_tracker_bytes())
        if plan.board.split_tracker:
            masses = allocate(library.gf_masses_bytes())
            library.gf_tracker_place(tracker, masses)
        library.gf_tracker_init(tracker, ffi().NULL)
    digest = library.gf_self_test_digest(fuser, tracker, allocate(plan.width * plan.height * plan.cell_bytes))
    return int(digest ^ load_steering(plan).gf_steering_digest() if plan.rig.steering else digest)
