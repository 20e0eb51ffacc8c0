"""The default install: what it holds, and the main job."""

import os
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from PIL import Image

from .environments import CHECKOUT, NEWEST, OLDEST, SETTINGS, UV, run

PACKAGES = [Path(folder) for folder in SETTINGS["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
_OWN_FILES = "import importlib.metadata; print(*importlib.metadata.files('gridfuse'), sep='\\n')"


def test_it_holds_every_file_of_the_packages_and_nothing_else(either, repository):
    in_git = map(Path, run("git", "--git-dir", repository, "ls-files", *PACKAGES).splitlines())
    installed = map(Path, either.run("python", "-c", _OWN_FILES).splitlines())
    files = {path.parts for path in installed if path.parts[0] != ".." and path.parent.suffix != ".dist-info"}
    files = {parts for parts in files if "__pycache__" not in parts and "licenses" not in parts}
    assert files == {path.parts[1:] for path in in_git}
    assert not [parts for parts in files if "tests" in parts or parts[-1].startswith(("test_", "conftest"))]


def test_it_has_neither_pytorch_nor_fpga_tools(either):
    assert not [name for name in either.installed() if name.startswith(("torch", "nvidia", "amaranth", "yowasp"))]


def test_the_demo(either):
    either.gridfuse("demo")
    assert Image.open(either.home / "gridfuse-demo/demo.gif").n_frames > 1
    assert '"vx"' in (either.home / "gridfuse-demo/objects.jsonl").read_text()


def test_generate_and_build_for_a_microcontroller(either):
    either.gridfuse("generate zoe --board stm32f405 --out firmware")
    assert "gf_add_scan" in (either.home / "firmware/gf.h").read_text()
    either.gridfuse("build zoe --board stm32f405 --out firmware")
    assert _machine_of(either.home / "firmware/gf_firmware.elf") == "EM_ARM"


@pytest.mark.xdist_group("newest")
def test_build_for_a_jetson(newest):
    newest.gridfuse("build vlp16 --board jetson-orin --out jetson")
    assert _machine_of(newest.home / "jetson/gf_edge") == "EM_AARCH64"


def _machine_of(program):
    with program.open("rb") as content:
        return ELFFile(content)["e_machine"]


@pytest.mark.xdist_group("oldest")
@pytest.mark.parametrize("version", [OLDEST, NEWEST])
@pytest.mark.parametrize("machine", ["aarch64-manylinux_2_31", "aarch64-apple-darwin"])
def test_other_machines_have_wheels(machine, version):
    """2.31 is the glibc of JetPack 5."""
    target = "--python-platform", machine, "--python-version", version, "--only-binary", ":all:"
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    assert "ziglang==" in run(UV, "pip", "compile", CHECKOUT / "pyproject.toml", *target, env=environment)
