"""The libraries that gridfuse needs, and the command that adds those of an extra."""

import shlex
import sys
from importlib import metadata
from importlib.util import find_spec


def requirements(extra: str | None = None) -> list[str]:
    """Those of one extra, or of the default install."""
    lines = metadata.requires("gridfuse") or []
    if extra is None:
        return [line for line in lines if "extra ==" not in line]
    return [line.partition(";")[0].strip() for line in lines if _extra_of(line) == extra]


def _extra_of(line: str) -> str:
    return line.partition("extra ==")[2].strip(" '\"")


def install_command(extra: str) -> str:
    """For this very Python, which need not be on the PATH. It names the libraries, as PyPI's gridfuse is not ours."""
    try:
        libraries = requirements(extra)
    except metadata.PackageNotFoundError:  # a board's service runs a copy of the code
        return f"pip install '.[{extra}]' in gridfuse's source folder"
    by_pip, by_uv = [sys.executable, "-m", "pip", "install"], ["uv", "pip", "install", "--python", sys.executable]
    return shlex.join([*(by_pip if find_spec("pip") else by_uv), *libraries])
