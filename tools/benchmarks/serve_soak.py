"""Simulated traffic through `serve`, flat out, with V2X sent to a socket of its own on loopback.

It prints the memory over an hour, and the CPU time of an empty street against a busy one. The exit status is 1 if
memory grows by 2 MiB after the first quarter, or if the empty street costs more than a quarter of the busy one.
"""

import argparse
import gc
import logging
import mmap
import socket
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import gridfuse
from gridfuse.cli.allocator import keep_freed_memory
from gridfuse.flow import EdgeChoice
from gridfuse.rig_choice import choose_rig
from gridfuse.serving.box import Box
from gridfuse.serving.logs import Logs
from gridfuse.serving.traffic import LAP_S, Traffic
from gridfuse.v2x import with_options

SMALL = {
    "grid": {"resolution": 0.25, "size": [128, 128]},
    "sensor": [{"name": "pole", "position": [0, 0, 0.8], "layers": 1, "beams": 720, "range": [0.2, 40]}],
    "tracker": {"particles": 4096},
}
CYCLE_S = 7 * LAP_S


def serve(source, seconds):
    with tempfile.TemporaryDirectory() as folder, closing(Logs(Path(folder), 5)) as logs:
        return Box(source, source.rig, EdgeChoice()).serve(logs, speed=0, duration=seconds)


def memory_is_flat(rig, seconds):
    traffic, resident = Traffic("sim:traffic", rig), []
    cycle = round(CYCLE_S * rig.sensors[0].rate_hz)

    def measured(frames=traffic.frames):
        for number, frame in enumerate(frames(), 1):
            if number % cycle == 0:
                resident.append(int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20)
            yield frame

    traffic.frames = measured
    status = serve(traffic, seconds)
    quarters = [resident[(len(resident) - 1) * part // 4] for part in range(5)]
    print(
        f"{status['seconds']:.0f} s of traffic in {status['cpu_s']:.0f} s of CPU time, {status['frames']} frames fused"
    )
    print("resident MiB at the start and after each quarter:", *(f"{mib:.1f}" for mib in quarters))
    return quarters[-1] - quarters[1] < 2


def rest_is_cheap(rig, seconds):
    streets, least = {name: Traffic(f"sim:{name}", rig) for name in ("busy", "empty")}, {}
    for _ in range(2):
        for name, street in streets.items():
            gc.collect()
            least[name] = min(least.get(name, 1e9), serve(street, seconds)["cpu_s"])
    share = least["empty"] / least["busy"]
    print(
        f"CPU time for {seconds:g} s: busy {least['busy']:.2f} s, empty {least['empty']:.2f} s, a share of {share:.2f}"
    )
    return share <= 0.25


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rig", help="Default: a small planar rig for the hour, and smartbox for the CPU time.")
    parser.add_argument("--minutes", type=float, default=60, help="Of traffic; 0 leaves it out.")
    arguments = parser.parse_args()
    keep_freed_memory()
    logging.disable(logging.INFO)
    with socket.socket(type=socket.SOCK_DGRAM) as radio:
        radio.bind(("127.0.0.1", 0))

        def sending(rig):
            return with_options(rig, send=radio.getsockname()[1], position=[45.2, 5.8], heading_deg=90)

        small = choose_rig(arguments.rig) if arguments.rig else gridfuse.Rig.from_dict(SMALL)
        flat = not arguments.minutes or memory_is_flat(sending(small), max(60 * arguments.minutes, 2 * CYCLE_S))
        cheap = rest_is_cheap(sending(choose_rig(arguments.rig or "smartbox")), 120)
    sys.exit(not (flat and cheap))


if __name__ == "__main__":
    main()
