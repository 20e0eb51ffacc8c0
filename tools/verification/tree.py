"""A copy of the checkout, whose C may be changed and whose tests build it with flags of our choice."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).absolute().parents[2]
EDGE = "edge/gridfuse_edge"
PACKAGES = ("boards", "codegen", "edge", "host")


class Tree:
    def __init__(self, folder: Path, flags: str) -> None:
        """`flags` are shell words. They end every gcc command, so they overrule its own."""
        gcc = shutil.which("gcc") or sys.exit("this needs gcc")
        self.root, self.edge = folder, folder / EDGE
        for name in (*PACKAGES, "docs", "hil_tests", "tools"):
            shutil.copytree(ROOT / name, folder / name)
        for name in ("conftest.py", "pyproject.toml"):
            shutil.copy(ROOT / name, folder)
        wrapper = folder / "bin/gcc"
        wrapper.parent.mkdir()
        wrapper.write_text(f'#!/bin/sh\nexec {shlex.quote(gcc)} "$@" {flags}\n')
        wrapper.chmod(0o755)
        self._environment = os.environ | {
            "CC": "gcc",
            "GRIDFUSE_CACHE": str(folder / "cache"),
            "PATH": f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": os.pathsep.join(str(folder / name) for name in (*PACKAGES, "")),
        }

    def pytest(self, arguments: Sequence[str], **options) -> subprocess.CompletedProcess:
        command = [sys.executable, "-m", "pytest", "--quiet", f"--basetemp={self.root / 'tmp'}", *arguments]
        return subprocess.run(command, cwd=self.root, env=self._environment, **options)
