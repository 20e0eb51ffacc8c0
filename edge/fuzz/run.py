"""Fuzz the edge's protocol code with libFuzzer under sanitizers: python -m edge.fuzz.run SECONDS FOLDER

The folder keeps the corpus between runs, and any input that fails.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from edge.tests.steering_networks import ON_GRID, random_network, rig_with, road_retinas
from gridfuse import Frame, Rig, Scan
from gridfuse.links import codec
from gridfuse.links.local import LocalLink
from gridfuse.session import Session
from gridfuse_codegen import sources, wire
from gridfuse_codegen.board import load_board
from gridfuse_codegen.plan import make_plan

FLAGS = ["-std=c99", "-g", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
PACKET_ON_STREAM, PACKET_ON_CAN, FD = 2, 3, 128  # as in fuzz_link.c
BEAMS = 48

# Small, so that little of the time goes into fusion.
SENSOR = {"name": "front", "position": [0, 0, 0.3], "layers": 1, "beams": BEAMS, "range": [0.1, 8]}
RIG = Rig.from_dict(
    {
        "grid": {"resolution": 0.25, "size": [32, 32]},
        "sensor": [SENSOR, SENSOR | {"name": "roof", "layers": 2}],
        "tracker": {"particles": 256, "max_objects": 4},
    }
)


def session_packets(frames: int) -> list[bytes]:
    """A true session, in which something crosses a round room, with a retina after each frame."""
    session, preparer, packets = Session(RIG), LocalLink(RIG, tracking=False), [codec.pack(wire.HELLO, 0)]
    for number in range(1, frames + 1):
        ranges = np.full(BEAMS, 3.5)
        ranges[number : number + 3] = 2
        readings = {"front": Scan(ranges, 0, 2 * np.pi / BEAMS)}
        if number == 2:
            readings["roof"] = np.array([[2, 1, 0.5], [2, -1, 0.5], [1, 0, -0.3]], np.float32)
        frame, _ = session.encode(Frame(readings, number / 10))
        packets += codec.frame_packets(preparer.prepare(frame), number, wire.EVERY_RESULT, wire.SMALL_CHUNK_BYTES)
        packets += codec.retina_packets(road_retinas(1, number).tobytes(), number, wire.SMALL_CHUNK_BYTES)
    return [*packets, codec.pack(wire.POLL, frames)]


def require_clang() -> None:
    if not shutil.which("clang"):
        sys.exit("fuzzing needs clang with libFuzzer; Debian has them as clang and libclang-rt-dev")


def search(program: Path, *options: str) -> int:
    """Its corpus lies beside it."""
    quiet = ["-verbosity=0", "-print_funcs=0", "-print_final_stats=1"]
    places = [f"-artifact_prefix={program.parent}/", program.with_name("corpus")]
    return subprocess.run([program, "-timeout=20", *quiet, *options, *places]).returncode


def main(seconds: int, folder: Path) -> int:
    require_clang()
    code, corpus = folder / "code", folder / "corpus"
    shutil.rmtree(code, ignore_errors=True)
    code.mkdir(parents=True)
    corpus.mkdir(exist_ok=True)
    board = load_board("host").model_copy(update={"clouds": False, "vectors": False, "threads": 1})
    rig = rig_with(random_network(ON_GRID), folder, RIG)
    for name, text in sources.render(make_plan(rig, board), answer=0).items():
        (code / name).write_text(text, encoding="utf-8")
    # The core is checked but does not guide the search, which would otherwise spend its time in the tracker.
    guiding = [name for name in (*sources.edge_files("link"), "gf_wire.c") if name.endswith(".c")]
    core = {path.name for path in code.glob("*.c")} - {*guiding, *sources.edge_files(*sources.LINUX_PROGRAM)}
    subprocess.run(["clang", *FLAGS, "-c", *core], cwd=code, check=True)
    parts = [Path(__file__).absolute().with_name("fuzz_link.c"), *guiding, *code.glob("*.o")]
    subprocess.run(["clang", *FLAGS, "-fsanitize=fuzzer", "-I.", *parts, "-o", "../fuzz_link"], cwd=code, check=True)

    for frames in (2, 16):
        bodies = [packet[: -wire.CRC_BYTES] for packet in session_packets(frames)]
        for kind in (PACKET_ON_STREAM, PACKET_ON_CAN, PACKET_ON_CAN | FD):
            (corpus / f"session-{frames}-{kind}").write_bytes(b"".join(bytes([kind, len(b)]) + b for b in bodies))
    return search(folder / "fuzz_link", f"-max_total_time={seconds}", "-entropic_scale_per_exec_time=1")


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), Path(sys.argv[2]).absolute()))
