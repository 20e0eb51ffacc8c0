"""The CUDA kernels. They are C99, as the core is, and zig compiles them to PTX for the GPU's driver to load."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from . import compiler
from .cache import cached
from .plan import OLDEST_CUDA_ARCH, Plan

FOLDERS = ("ports/cuda", "ports/cuda/kernels")
EMBEDDED = "gf_kernels_ptx.c"
_FLAGS = (
    "-O3",
    "-g0",
    "-ffreestanding",
    "-fno-strict-aliasing",
    "-Xclang",
    "-fconvergent-functions",
    *compiler.REQUIRED_FLAGS,
)
_TARGET = ("-target", "nvptx64-cuda", f"-mcpu=sm_{OLDEST_CUDA_ARCH}+ptx63")  # PTX 6.3 came with CUDA 10.0


def ptx(plan: Plan | None, files: Mapping[str, str]) -> str:
    """`files` are the plan's core and filled-in templates, and those of FOLDERS. With no plan, ports/ridges."""

    def make(path: Path) -> None:
        compiler.compile_with_zig(files, [*_TARGET, *_FLAGS, "-S", "gf_kernels.c"], path)

    # Only lately has clang put this hint on a CUDA kernel's pointers. Old drivers are spared it.
    lines = cached("kernels.ptx", plan, make).read_text(encoding="utf-8").replace(" .ptr .align 1", "").splitlines()
    return "".join(f"{code}\n" for line in lines if (code := re.sub(r"\s+", " ", line.partition("//")[0]).strip()))


def embedded(text: str) -> str:
    """PTX as a C string."""
    return "\n".join(
        [
            "/* The CUDA kernels, as PTX. Generated from the core's C: change the rig, not this file. */",
            '#pragma GCC diagnostic ignored "-Woverlength-strings"',
            "const char gf_kernels_ptx[] =",
            *map(json.dumps, text.splitlines(keepends=True)),
            ";\n",
        ]
    )
