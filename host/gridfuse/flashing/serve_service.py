"""`gridfuse serve` as a service of a Linux board, beside the edge program."""

from __future__ import annotations

import shlex
from importlib import import_module
from pathlib import Path

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.extras import requirements
from gridfuse_codegen.rig import Rig

from ..rig_text import rig_text
from .edge_service import INSTALLED_MODEL, place_in_units, socket_name, unit_name
from .release import SCRIPT_START, Service

BOARD = "smartbox"
"""The board that gets it unasked."""
LOGS = "logs"
_PACKAGES = ("gridfuse", "gridfuse_codegen", "gridfuse_edge", "gridfuse_boards")
_OWN_PYTHON = "environment/bin/python"
_INSTALL_LIBRARIES = f"""python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' || {{
    echo "gridfuse serve needs Python 3.10 or newer as python3, or one that --python names; see docs/smartbox.md"
    exit 1
}}
python3 -m venv environment &&
    {_OWN_PYTHON} -m pip install --quiet --disable-pip-version-check -r requirements.txt || {{
    echo "cannot install gridfuse's libraries; give the board a network, or name a Python that has them with --python"
    exit 1
}}
"""
_UNIT = """[Unit]
Description=gridfuse serve
Wants={socket}
After={socket}
StartLimitIntervalSec=0

[Service]
ExecStart={folder}/current/serve/run
Restart=always
RestartSec=2
TimeoutStopSec=15

[Install]
WantedBy=default.target
"""


def serve_unit(folder: str) -> str:
    return f"{unit_name(folder, 'serve')}.service"


def serve_service(rig: Rig, folder: str, arguments: str = "", python: str | None = None) -> Service:
    """`python` is one on the board that has the libraries. Without it, the version gets an environment of its own."""
    try:
        words = shlex.split(arguments)
    except ValueError as error:
        raise GridfuseError(f"--serve {arguments}: {error}") from None
    if taken := next((word for word in words if word.partition("=")[0] in ("--rig", "--check", "--help", "-h")), None):
        raise GridfuseError(f"--serve cannot hold {taken}: the service runs the rig that is flashed")
    if python is not None and not python.startswith("/"):
        raise GridfuseError(f"--python {python}: give the program's full path on the board")
    run = (
        f'{SCRIPT_START}export PYTHONPATH="$PWD/code" GRIDFUSE_CACHE="$PWD/cache"\n'
        f"exec {shlex.quote(python or _OWN_PYTHON)} -m gridfuse serve --rig rig.toml --out ../../../{LOGS} "
        f'--model ../edge/{INSTALLED_MODEL} --link "unix:$XDG_RUNTIME_DIR/{socket_name(folder)}" '
        f'{shlex.join(words)} "$@"\n'
    )
    check = f"{SCRIPT_START}{'' if python else _INSTALL_LIBRARIES}exec ./run --check\n"
    unit = _UNIT.format(folder=place_in_units(folder), socket=f"{unit_name(folder)}.socket")
    return Service(
        "serve",
        programs={"run": run.encode(), "check": check.encode()},
        data={"rig.toml": rig_text(rig).encode(), "requirements.txt": _requirements().encode(), **_code()},
        units={serve_unit(folder): unit},
    )


def _code() -> dict[str, bytes]:
    """This very gridfuse, so that it always matches the edge program. The edge service has the model."""
    folders = [Path(import_module(name).__path__[0]) for name in _PACKAGES]
    return {
        f"code/{path.relative_to(folder.parent).as_posix()}": path.read_bytes()
        for folder in folders
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.suffix != ".onnx" and "__pycache__" not in path.parts
    }


def _requirements() -> str:
    """gridfuse's own, with those of V2X and cameras."""
    return "".join(f"{line}\n" for extra in (None, "v2x", "camera") for line in requirements(extra))
