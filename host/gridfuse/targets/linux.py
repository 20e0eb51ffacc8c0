"""Linux boards: installed over SSH, and emulated by qemu-user."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from gridfuse_codegen.board import Board
from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.plan import make_plan
from gridfuse_codegen.program import program
from gridfuse_codegen.rig import Rig

from ..links import split_link
from ..links.child import ChildStream
from ..links.process import PlainChannel, edge_arguments
from ..links.qemu_user import qemu_user
from . import VERIFIED, Emulated, FlashOptions


def emulate(rig: Rig, board: Board, started: ExitStack, threads: int, model: Path | None) -> Emulated:
    command = [*qemu_user(board), str(program(make_plan(rig, board))), *edge_arguments(threads, model)]
    return Emulated(PlainChannel(ChildStream(command)), checked=False)


def flasher(board: Board, options: FlashOptions) -> Callable[[Rig], str]:
    from ..classification import DEFAULT_MODEL
    from ..flashing.deploy import deploy
    from ..flashing.edge_service import edge_service, socket_name
    from ..flashing.serve_service import BOARD, LOGS, serve_service, serve_unit
    from ..links.remote import Remote

    options.allow_only(f"the Linux board {board.name}", "link", "model", "onnxruntime", "cuda", "serve", "python")
    serves = options.serve is not None or board.name == BOARD
    if options.python and not serves:
        raise GridfuseError("--python is for gridfuse serve; add --serve")
    link, model, onnxruntime, cuda = options.link, options.model, options.onnxruntime, options.cuda
    kind, address = split_link(link) if link and ":" in link else ("", "")
    if kind != "ssh":
        raise GridfuseError(f"the board {board.name} is not a microcontroller; give --link ssh:USER@HOST")
    if onnxruntime is not None and not onnxruntime.startswith("/"):
        raise GridfuseError(f"--onnxruntime {onnxruntime}: give the library's full path on the board")
    remote = Remote.parse(address)
    if model:
        from ..classification.network import Network

        Network(model)  # a board without a runtime would take any file
    weights = (model or DEFAULT_MODEL).read_bytes()

    def install(rig: Rig) -> str:
        service = edge_service(program(make_plan(rig, board)).read_bytes(), remote.folder, weights, onnxruntime, cuda)
        others = [serve_service(rig, remote.folder, options.serve or "", options.python)] if serves else []
        installed = deploy(remote, board, [service, *others])
        socket = f"unix:{installed.runtime_folder}/{socket_name(remote.folder)}"
        offered = {
            "boot": f"on the board, from boot on, as {socket}",
            "login": f"on the board as {socket} while you are logged in; `loginctl enable-linger` there keeps it up",
            "absent": "none, since this user has no systemd there; the ssh: link does not need it",
        }[installed.units_start_at]
        rows = [("Installed", installed.folder), *(("Self-test", line) for line in installed.self_test)]
        rows.append(("Service", offered))
        if serves:
            home = Path(installed.folder).parents[1]
            started = f"as {serve_unit(remote.folder)}, with its logs in {home / LOGS}"
            by_hand = f"NOT started; have the board run {home}/current/serve/run --link local"
            rows.append(("Serve", by_hand if installed.units_start_at == "absent" else started))
        return "".join(f"{name:<12} {text}\n" for name, text in rows) + VERIFIED

    return install
