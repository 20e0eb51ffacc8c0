"""The edge program as a service of a Linux board."""

from __future__ import annotations

import shlex
import zlib

from ..links.remote import DEFAULT_FOLDER
from .release import SCRIPT_START, Service

INSTALLED_MODEL = "model.onnx"

# TensorRT may take minutes to build an engine. The self-test does so once, for all later runs of this version.
_ENGINE_CACHE = 'export ORT_TENSORRT_ENGINE_CACHE_ENABLE=1 ORT_TENSORRT_CACHE_PATH="$PWD"\n'
_CHECK = f"""said=$(./run --self-test --model {INSTALLED_MODEL})
status=$?
printf '%s\\n' "$said"
[ $status = 0 ] || exit $status
"""
# The edge does without a runtime, but one that the user has named must work.
_RUNTIME_CHECK = 'case $said in *"classifier: none"*) exit 1 ;; esac\n'
_SOCKET_UNIT = """[Unit]
Description=gridfuse's edge program, for this user's programs

[Socket]
ListenStream=%t/{socket}
SocketMode=0600
Accept=yes
MaxConnections=4

[Install]
WantedBy=sockets.target
"""
_SESSION_UNIT = """[Unit]
Description=A session of gridfuse's edge program
CollectMode=inactive-or-failed

[Service]
ExecStart={folder}/current/edge/run --plain --model {model}
StandardInput=socket
StandardOutput=socket
StandardError=journal
"""


def unit_name(folder: str, service: str = "edge") -> str:
    """Installations in different folders do not disturb each other."""
    return f"gridfuse-{service}" + ("" if folder == DEFAULT_FOLDER else f"-{zlib.crc32(folder.encode()):08x}")


def place_in_units(folder: str) -> str:
    return folder if folder.startswith("/") else f"%h/{folder}"


def socket_name(folder: str) -> str:
    """In the user's runtime folder on the board."""
    return f"{unit_name(folder)}.sock"


def edge_service(
    program: bytes, folder: str, model: bytes, onnxruntime: str | None = None, cuda: bool = False
) -> Service:
    """`onnxruntime` is the library's path on the board."""
    options = shlex.join([*(["--onnxruntime", onnxruntime] if onnxruntime else []), *(["--cuda"] if cuda else [])])
    run = f'{SCRIPT_START}{_ENGINE_CACHE}exec ./gf_edge --threads "$(nproc)" {options} "$@"\n'
    check = SCRIPT_START + _CHECK + (_RUNTIME_CHECK if onnxruntime else "")
    name, place = unit_name(folder), place_in_units(folder)
    return Service(
        "edge",
        programs={"gf_edge": program, "run": run.encode(), "check": check.encode()},
        data={INSTALLED_MODEL: model},
        units={
            f"{name}.socket": _SOCKET_UNIT.format(socket=socket_name(folder)),
            f"{name}@.service": _SESSION_UNIT.format(folder=place, model=INSTALLED_MODEL),
        },
    )
