"""The CPU time of `gridfuse serve` with a VLP-16 on loopback UDP, in real time: an empty street against a busy one.

Unlike serve_soak.py, it counts receiving and decoding the sensor's packets.
"""

import itertools
import json
import math
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from gridfuse.presets import load_preset
from gridfuse.rig_text import rig_text
from gridfuse.serving.traffic import Traffic
from gridfuse.v2x import with_options

PACKETS, PACKET_US, SETTLE_S, SECONDS = 75, 1327.104, 12, 15
BLOCK = np.dtype([("bank", "<u2"), ("azimuth", "<u2"), ("returns", [("range", "<u2"), ("", "u1")], (2, 16))])
PACKET = np.dtype([("blocks", BLOCK, 12), ("microseconds", "<u4"), ("factory", "<u2")])
LAYER_OF_LASER = [layer for low in range(8) for layer in (low, low + 8)]


def turn_of(points):
    x, y, z = points[:, :3].T
    image, columns = np.zeros((24 * PACKETS, 16)), np.floor(-np.arctan2(y, x) / math.tau * 24 * PACKETS).astype(int)
    layers = np.rint((np.degrees(np.arctan2(z, np.hypot(x, y))) + 15) / 2).astype(int)
    image[columns, layers] = np.linalg.norm(points[:, :3], axis=1)
    turn = np.zeros(PACKETS, PACKET)
    turn["factory"], turn["blocks"]["bank"] = 0x2237, 0xEEFF
    turn["blocks"]["azimuth"] = (np.arange(12 * PACKETS) * 3000 // PACKETS).reshape(-1, 12)
    turn["blocks"]["returns"]["range"] = (image[:, LAYER_OF_LASER] / 0.002).reshape(-1, 12, 2, 16)
    return turn


def cpu_seconds(process):
    return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def share_of_a_core(street, folder, radio):
    rig = with_options(load_preset("smartbox"), send=radio.getsockname()[1], position=[45.2, 5.8], heading_deg=90)
    (folder / "rig.toml").write_text(rig_text(rig))
    turns = [turn_of(frame.readings["pole"]) for frame in itertools.islice(Traffic(street, rig).frames(), 120)]
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "gridfuse", "serve", f"velodyne:127.0.0.1:{port}", "--rig", folder / "rig.toml"]
    with subprocess.Popen(
        [*command, "--out", folder / street], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as box:
        start, before = time.monotonic(), None
        for number in range(round((SETTLE_S + SECONDS) * 1e6 / PACKET_US)):
            packet = turns[number // PACKETS % len(turns)][number % PACKETS]
            packet["microseconds"] = number * PACKET_US
            time.sleep(max(start + number * PACKET_US / 1e6 - time.monotonic(), 0))
            radio.sendto(packet.tobytes(), ("127.0.0.1", port))
            if before is None and number * PACKET_US / 1e6 >= SETTLE_S:
                before = cpu_seconds(box)
        used, status = cpu_seconds(box) - before, json.loads((folder / street / "status.json").read_text())
        box.terminate()
    print(f"{street}: {used / SECONDS:.1%} of a core, {status['state']}, {status['dropped']} frames dropped")
    return used / SECONDS


def main():
    with tempfile.TemporaryDirectory() as folder, socket.socket(type=socket.SOCK_DGRAM) as radio:
        radio.bind(("127.0.0.1", 0))
        busy, empty = (share_of_a_core(street, Path(folder), radio) for street in ("sim:busy", "sim:empty"))
    print(f"the empty street costs {empty / busy:.2f} of the busy one")


if __name__ == "__main__":
    main()
