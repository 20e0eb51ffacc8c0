"""What the suite runs on: a board in QEMU or Renode, a Linux board under qemu-user, or a real board."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest

from gridfuse.links import open_link
from gridfuse.links.can import CanLink
from gridfuse.links.qemu import Qemu, as_emulated
from gridfuse.links.renode import Renode, find_renode
from gridfuse.links.serial import SerialLink
from gridfuse_codegen.board import load_board
from gridfuse_codegen.program import firmware

# An emulator on a busy machine can be silent for a long time.
PATIENCE = {"timeout": 120.0, "retry": 0.5}
FAULT_COUNTERS = (
    *("frames_lost", "resets", "outages"),
    *("edge_frames_lost", "edge_frames_refused", "edge_corrupt_packets", "edge_overruns"),
)


@dataclass(frozen=True)
class Target:
    board: str
    runs_on: str
    """qemu, qemu-user, renode or hardware."""
    link: str
    """serial, can, can-fd or emu; on hardware, as --link gives it."""

    def __str__(self):
        return f"{self.board}-{self.runs_on}-{self.link.partition(':')[0]}"

    @property
    def on_can(self):
        return self.link.startswith("can")

    @property
    def on_serial(self):
        return self.link.startswith("serial")

    @property
    def is_linux(self):
        return self.link.startswith(("emu", "ssh"))


EMULATED = (
    Target("microbit", "qemu", "serial"),
    Target("stm32f405", "qemu", "serial"),
    Target("stm32f405", "renode", "can"),
    Target("stm32h743", "renode", "serial"),
    Target("stm32h743", "renode", "can-fd"),
    *(Target(board, "qemu-user", "emu") for board in ("jetson-orin", "jetson-nano", "tegra-k1")),
)


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed; run `make hil`")


def assert_healthy(health):
    assert {name: health[name] for name in FAULT_COUNTERS} == dict.fromkeys(FAULT_COUNTERS, 0)


def only_on(condition):
    """Limits a test to some targets. The others are not even collected, so that no skip is routine."""

    def mark(test):
        test.only_on = condition
        return test

    return mark


class Bench:
    """Keeps one board running, with the firmware of one rig, for as long as the tests want that one."""

    def __init__(self, folder, flash_options, lidar_port):
        self._folder, self._flash_options, self._lidar_port = folder, flash_options, lidar_port
        self._loaded = self.emulator = None

    def load(self, target, rig):
        wanted = (target.board, target.runs_on, rig.digest)
        if self._loaded == wanted:
            return
        self.close()
        board = load_board(target.board)
        if target.runs_on == "qemu":
            need(shutil.which("qemu-system-arm"), "QEMU")
            self.emulator = Qemu(board, firmware(rig, as_emulated(board)))
        elif target.runs_on == "renode":
            need(find_renode(), "Renode")
            self.emulator = Renode(board, firmware(rig, board))
        elif target.runs_on == "qemu-user":
            need(shutil.which(f"qemu-{board.architecture}"), "qemu-user")
        else:
            command = [sys.executable, "-m", "gridfuse", "flash", self.rig_file(rig), "--board", target.board]
            command += ["--link", target.link] if target.is_linux else []
            subprocess.run([*command, "--out", self._folder / "firmware", *self._flash_options], check=True)
        self._loaded = wanted

    def rig_file(self, rig):
        path = self._folder / f"{rig.digest:016x}.toml"
        path.write_text(toml_of(rig), encoding="utf-8")
        return path

    def link_spec(self, target):
        if target.runs_on == "hardware":
            return target.link
        if target.is_linux:
            return f"emu:{target.board}"
        if not target.on_can:
            return f"serial:{self.emulator.serial_url}"
        return f"can:{self.emulator.can_address}" + (",data_bitrate=2000000" if target.link == "can-fd" else "")

    def connect(self, target, rig, threads=1):
        if target.is_linux:
            return open_link(self.link_spec(target), rig, threads)
        kind = CanLink if target.on_can else SerialLink
        return kind(rig, self.link_spec(target).partition(":")[2], **PATIENCE)

    @property
    def lidar_port(self):
        return getattr(self.emulator, "lidar_url", self._lidar_port)

    def close(self):
        if self.emulator:
            self.emulator.close()
        self._loaded = self.emulator = None


def toml_of(rig):
    """JSON's numbers, strings and lists are also TOML's."""
    lines = []
    for name, value in rig.to_dict().items():
        for table in value if isinstance(value, list) else [value]:
            lines += [f"[[{name}]]" if isinstance(value, list) else f"[{name}]"]
            lines += [f"{key} = {json.dumps(entry)}" for key, entry in table.items()]
    return "\n".join(lines) + "\n"
