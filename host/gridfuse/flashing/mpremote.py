"""Puts the edge program on a MicroPython board, beside whatever else is there."""

import tempfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.kinds.micropython import compiled, run_tool

# By their numbers in sys.implementation._mpy.
_ARCHITECTURES = {
    **dict(enumerate(("x86", "x64", "armv6", "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp"), start=1)),
    **dict(enumerate(("xtensa", "xtensawin", "rv32imc"), start=9)),
}
_SURVEY = """
import binascii, os, sys
print("found", "_mpy", getattr(sys.implementation, "_mpy", 0))
for name in os.listdir():
    if name == "main.py" or name.startswith("gf_") and name.endswith("py"):
        with open(name, "rb") as file:
            print("found", name, binascii.crc32(file.read()))
"""
_LOAD = """
import gc, sys
gf_edge = sys.modules.pop("gf_edge", None)
gf_edge = sys.modules.pop("gf_fusion", None)
gf_edge = None
gc.collect()
import gf_edge
"""


def deploy(modules: Mapping[str, str], port: str) -> str:
    """Copies, verifies and starts them. A main.py of the user's own stays as it is."""
    with tempfile.TemporaryDirectory(prefix="gridfuse-") as scratch:
        folder = Path(scratch)

        def remote(*words: str) -> str:
            return run_tool("mpremote", "connect", f"port:{port}", "resume", *words, folder=folder)

        def survey() -> dict[str, int]:
            lines = map(str.split, remote("exec", _SURVEY).splitlines())
            return {words[1]: int(words[2]) for words in lines if len(words) == 3 and words[0] == "found"}

        found = survey()
        if not (architecture := _ARCHITECTURES.get(found["_mpy"] >> 10 & 15)):
            raise GridfuseError(f"{port}: this board's MicroPython was built without viper, or is older than 1.19")
        if sources := sorted(found.keys() & modules.keys() - {"main.py"}):
            raise GridfuseError(f"{port}: the board would import its {sources[0]} in place of ours; remove that first")
        files, main = compiled(modules, architecture), modules["main.py"].encode()
        if found["_mpy"] & 255 != files["gf_edge.mpy"][1] or found["_mpy"] >> 8 & 3 != files["gf_edge.mpy"][2] & 3:
            raise GridfuseError(
                f"{port}: the board's MicroPython takes other .mpy files than mpy-cross makes; "
                "install the mpy-cross that has its version"
            )
        starts_by_itself = found.get("main.py") in (None, zlib.crc32(main))
        files |= {"main.py": main} if starts_by_itself else {}
        for name, content in files.items():
            (folder / name).write_bytes(content)
        remote(*(word for name in files for word in ("fs", "cp", name, f":{name}", "+")))
        found = survey()
        if damaged := [name for name, content in files.items() if found.get(name) != zlib.crc32(content)]:
            raise GridfuseError(f"{port}: {damaged[0]} differs on the board, so it was not started; is its disk full?")
        remote("exec", _LOAD, "+", "exec", "--no-follow", "gf_edge.serve()")
    done = f"Copied {', '.join(files)} for {architecture}, verified and started."
    if starts_by_itself:
        return done
    return f"The board's main.py is kept; to start with the board, it must import gf_edge and call its serve().\n{done}"
