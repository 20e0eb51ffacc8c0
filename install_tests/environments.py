"""Fresh Python environments, on what looks to them like a machine with no compiler and nothing cached."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import tomli
from uv import find_uv_bin

CHECKOUT = Path(__file__).parent.parent
SETTINGS = tomli.loads((CHECKOUT / "pyproject.toml").read_text())
EXTRAS = sorted(set(SETTINGS["project"]["optional-dependencies"]) - {"dev"})
OLDEST, NEWEST = "3.10", "3.14"
UV = find_uv_bin()
_WITHHELD = ("CC", "CXX", "PYTHONPATH", "VIRTUAL_ENV")
_METADATA = """
import importlib.metadata, json
print(json.dumps([found.metadata.json for found in importlib.metadata.distributions()]))
"""


class FailedError(Exception):
    """A command failed. The message ends with what it printed."""


def run(*command, **options):
    """What it printed, on either stream."""
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900, **options
    )
    if done.returncode:
        raise FailedError(f"{done.args} ended with {done.returncode}:\n{done.stdout}")
    return done.stdout


def interpreter(version):
    """From conda-forge, kept in the development environment. With no conda, uv is left to find or fetch it."""
    prefix = Path(sys.prefix, f"python{version}")
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if installer and not (prefix / "bin/python").exists():
        channel = "--override-channels", "--channel", "conda-forge"
        run(installer, "create", "--quiet", "--yes", "--prefix", prefix, *channel, f"python={version}")
    return prefix / "bin/python" if installer else version


class Environment:
    def __init__(self, folder, python, with_pip=False):
        self.folder, self.home, self.programs = folder / "venv", folder / "home", folder / "venv/bin"
        self.home.mkdir()
        run(UV, "venv", "--no-project", "--python", python, *["--seed"] * with_pip, self.folder)
        (self.programs / "git").symlink_to(shutil.which("git"))
        (self.programs / "uv").symlink_to(UV)
        inherited = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
        # Installers keep the user's settings and downloads; gridfuse gets a home of its own.
        self._installing = inherited | {"PATH": str(self.programs)}
        self._working = {"PATH": str(self.programs), "HOME": str(self.home), "LANG": "C.UTF-8"}

    def hold_to_lower_bounds(self):
        extras = [word for extra in EXTRAS for word in ("--extra", extra)]
        lowest = "--resolution", "lowest-direct", "--only-binary", ":all:", "--output-file", self.home / "lowest.txt"
        self.installer("uv", "pip", "compile", "--python", self.folder, CHECKOUT / "pyproject.toml", *extras, *lowest)
        self._installing["UV_CONSTRAINT"] = str(self.home / "lowest.txt")

    def installer(self, *command):
        return run(*command, cwd=self.home, env=self._installing)

    def uv_install(self, *arguments):
        return self.installer("uv", "pip", "install", "--python", self.folder, *arguments)

    def pip_install(self, *arguments):
        return self.installer("pip", "install", "--no-compile", *arguments)

    def run(self, *command):
        return run(*command, cwd=self.home, env=self._working)

    def gridfuse(self, arguments):
        return self.run("gridfuse", *arguments.split())

    def installed(self):
        """Each package's metadata, by its name."""
        found = json.loads(self.run("python", "-c", _METADATA))
        return {package["name"].lower().replace("_", "-"): package for package in found}
