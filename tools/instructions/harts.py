"""Prints the instructions that each hart of `rv32-manycore` executes for a frame of real data.

QEMU logs every block that it translates and every block that a hart runs, while the shipped firmware serves frames.
Hart 0 counts from entering a fusion call until it is back in the protocol's code; the others count throughout.
A waiting hart sleeps in wfi, so its waiting costs the instructions of falling asleep and waking, and those count.
"""

import re
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from gridfuse.links.channel import CobsChannel
from gridfuse.links.client import WireLink
from gridfuse.targets.manycore import Virt
from gridfuse_codegen.board import load_board
from tools.instructions.real_frames import RECORDINGS, data_folder

FRAMES = 3
_FUSION_CALLS = ("gf_begin_frame", "gf_add_scan", "gf_add_prepared")
_RUN = re.compile(r"Trace (\d+): (\w+) \[\w+/(\w+)/.*\] (\w*)")
_ABANDONED = re.compile(r"Stopped execution of TB chain before (\w+)")


def _blocks(log):
    """The hart, function and length of each block that ran. One that was abandoned at its start counts below 0."""
    lengths, latest, length, start = {}, {}, 0, None
    for line in log:
        if run := _RUN.match(line):
            if run[2] not in lengths:
                assert int(run[3], 16) == start
                lengths[run[2]] = length
            latest[run[2]] = int(run[1]), run[4]
            yield *latest[run[2]], lengths[run[2]]
        elif line.startswith("IN:"):
            length = 0
        elif line.startswith("0x"):
            start = start if length else int(line.partition(":")[0], 16)
            length += 1
        elif abandoned := _ABANDONED.match(line):
            yield *latest[abandoned[1]], -lengths[abandoned[1]]


def _by_frame(blocks):
    frames, caller, previous = [], None, None
    for hart, function, length in blocks:
        if hart == 0:
            if caller is None and function in _FUSION_CALLS:
                caller = previous
                frames += [Counter()] * (function == _FUSION_CALLS[0])
            elif function == caller:
                caller = None
            previous = function
        if frames and (hart or caller):
            frames[-1][hart, function] += length
    return frames


def profile(rig, frames, harts):
    """For each frame, the instructions by hart and function."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        logging = ["-accel", "tcg,thread=single", "-d", "in_asm,exec,nochain", "-D", str(log)]
        machine = Virt(rig, load_board("rv32-manycore"), harts, logging)
        with closing(WireLink(CobsChannel(machine), rig, timeout=300, retry=30)) as link:
            assert link.edge.threads == harts
            assert all(link.exchange(replace(frame, wanted=0) for frame in frames))
        with log.open() as lines:
            return _by_frame(_blocks(lines))


def count(rig, frames, harts):
    """Instructions as [frame, hart]."""
    counts = np.zeros((len(frames), harts), int)
    for row, frame in zip(counts, profile(rig, frames, harts), strict=True):
        for (hart, _), instructions in frame.items():
            row[hart] += instructions
    return counts


def main():
    print("Instructions a frame, mean. Then one hart's over the busiest's: mean, and for 8 also the worst frame.\n")
    print("| Recording | 1 hart | Busiest of 8 | 2 harts | 4 harts | 8 harts | Worst frame |\n" + "|---" * 7 + "|")
    for name, read in RECORDINGS.items():
        rig, frames = read(data_folder(), FRAMES)
        alone, *busiest = (count(rig, frames, harts).max(axis=1) for harts in (1, 2, 4, 8))
        ratios = [*(alone.sum() / each.sum() for each in busiest), (alone / busiest[-1]).min()]
        cells = [f"{alone.mean() / 1000:.0f}k", f"{busiest[-1].mean() / 1000:.1f}k", *(f"{r:.2f}×" for r in ratios)]
        print("|", " | ".join((name, *cells)), "|", flush=True)


if __name__ == "__main__":
    main()
