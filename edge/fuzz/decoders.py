"""Fuzz the scanners' decoders and the parser of text clouds: python -m edge.fuzz.decoders SECONDS FOLDER"""

import subprocess
import sys
from pathlib import Path

from edge.fuzz.run import FLAGS, require_clang, search
from edge.tests import scanner_streams as streams
from gridfuse.sources.live.turns import Kind
from gridfuse_codegen.sources import EDGE

TEXT, RIGHT_SUMS = 3, 4  # as in fuzz_decoders.c
SEEDS = {
    "ld06": (Kind.LD06 | RIGHT_SUMS, streams.ld06(streams.room, 2, 120)),
    "standard": (Kind.RPLIDAR_STANDARD, streams.standard(streams.room, 2, 60)),
    "express": (Kind.RPLIDAR_EXPRESS | RIGHT_SUMS, streams.express(streams.room, 2, 256)),
    "dense": (Kind.RPLIDAR_EXPRESS | RIGHT_SUMS, streams.dense(streams.room, 2, 320)),
    "rows": (TEXT, b"1.5 x -2e-3 nan\n# a comment\n\n+.12345678901234567890123E+40\t7 Infinity 4.\r\n"),
}


def fuzz(folder: Path, *options: str) -> int:
    require_clang()
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for name, (kind, content) in SEEDS.items():
        (folder / "corpus" / name).write_bytes(bytes([kind, 99, 0]) + content)
    scanners = [EDGE / "sensors" / f"gf_{name}.c" for name in ("lidar", "ld06", "rplidar")]
    parts = [Path(__file__).with_name("fuzz_decoders.c"), *scanners, EDGE / "ports/text/gf_text.c"]
    program = folder / "fuzz_decoders"
    subprocess.run(["clang", *FLAGS, "-fsanitize=fuzzer", f"-I{EDGE}/sensors", *parts, "-o", program], check=True)
    return search(program, *options)


if __name__ == "__main__":
    sys.exit(fuzz(Path(sys.argv[2]).absolute(), f"-max_total_time={int(sys.argv[1])}"))
