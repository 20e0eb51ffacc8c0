"""A stand-in for NVIDIA's driver, which runs the CUDA kernels' PTX on the processor behind the real launch code."""

import ctypes
import zlib
from pathlib import Path

from gridfuse_codegen import compiler, cuda, sources

from .ptx_to_c import translate

HERE = Path(__file__).parent
# So that the sections exist for kernels that have nothing in them.
_SECTIONS = "".join(
    f'\nchar in_{name}_at_least __attribute__((retain, section("{name}_memory")));' for name in ("shared", "global")
)


def ptx_of(plan):
    return cuda.ptx(plan, sources.render(plan, answer=0) | sources.edge_files(*cuda.FOLDERS))


class StandIn:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "libcuda.so.1"
        self.environment = {"LD_LIBRARY_PATH": str(folder), "STAND_IN_KERNELS": str(folder)}
        flags = ["-std=gnu99", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
        compiler.compile_files({"driver.c": (HERE / "driver.c").read_text()}, flags, self.path)

    def load(self):
        """From now on, this process finds the stand-in under the driver's name."""
        self._library = ctypes.CDLL(str(self.path))

    def count(self, name):
        return ctypes.c_long.in_dll(self._library, f"stand_in_{name}").value

    def offer(self, plan):
        """Readies a plan's kernels for the driver to load."""
        self.offer_ptx(ptx_of(plan))

    def offer_ptx(self, ptx):
        path = self.folder / f"{zlib.crc32(ptx.encode()):08x}.so"
        if not path.exists():
            files = {name: (HERE / name).read_text() for name in ("machine.h", "threads.c")}
            flags = [
                "-O1",
                "-g0",
                "-w",
                "-fno-strict-aliasing",
                "-ffp-contract=off",
                "-shared",
                "-fPIC",
                "-Wl,-Bsymbolic",
            ]
            compiler.compile_with_zig(
                files | {"ptx.c": translate(ptx) + _SECTIONS}, [*flags, "ptx.c", "threads.c", "-lm"], path
            )
