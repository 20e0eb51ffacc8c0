"""Times the MicroPython module's fusion on real frames, with viper and without, in turns on one interpreter."""

import subprocess
import tempfile
from pathlib import Path

from gridfuse.edge_data import EdgeScan
from gridfuse.targets.micropython import find_interpreter
from gridfuse_codegen import records
from gridfuse_codegen.board import load_board
from gridfuse_codegen.kinds import micropython
from tools.instructions.real_frames import RECORDINGS, data_folder

FRAMES = 3
_TIMER = """
import time, viper, plain
from array import array

def microseconds(module, frame):
    started = time.ticks_us()
    module.begin_frame()
    for call, arguments in frame:
        getattr(module, call)(*arguments)
    return time.ticks_diff(time.ticks_us(), started)

for frame in {frames}:
    turns = [(microseconds(viper, frame), microseconds(plain, frame)) for _ in range(5)]
    assert viper.grid == plain.grid and any(viper.grid)
    print(*map(min, zip(*turns)))
"""


def _call(reading):
    start = f"{reading.sensor}, {records.POSE.codec.unpack(reading.pose)}"
    if isinstance(reading, EdgeScan):
        shape = records.SCAN.codec.unpack(reading.shape)
        return f"('add_scan', ({start}, {shape}, array('H', {reading.beams.tobytes()})))"
    return f"('add_prepared', ({start}, {reading.content.tobytes()}))"


def mean_ms(rig, frames):
    """With viper, and without."""
    plan = micropython.budget(rig, load_board("micropython")).plan
    listed = ", ".join(f"[{', '.join(map(_call, frame.readings))}]" for frame in frames)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("viper", "plain"):
            Path(folder, f"{name}.py").write_text(micropython.modules(plan, name == "viper")["gf_fusion.py"])
        Path(folder, "timer.py").write_text(_TIMER.format(frames=f"[{listed}]"))
        printed = subprocess.check_output([find_interpreter(), "timer.py"], cwd=folder).split()
    return [sum(map(int, printed[which::2])) / len(frames) / 1000 for which in (0, 1)]


def main():
    print("| Recording | Viper | Plain | Ratio |\n|---|---|---|---|")
    for name, read in RECORDINGS.items():
        fast, slow = mean_ms(*read(data_folder(), FRAMES))
        print(f"| {name} | {fast:.2f} ms | {slow:.0f} ms | {slow / fast:.0f}× |", flush=True)


if __name__ == "__main__":
    main()
