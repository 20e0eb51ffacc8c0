"""Edge programs, for a user's folder or for the `process` link."""

import tempfile
from pathlib import Path

from .board import Board, load_board
from .kinds import Report, kind_of
from .plan import make_plan
from .program import program
from .rig import Rig


def build(rig: Rig, board: Board, out: Path, prefix: str = "gf") -> tuple[Report, Path]:
    """Generate the folder, and put what is compiled from it there too. The path is the main product's."""
    from .emit import generate

    generate(rig, board, out, prefix)
    report, products = kind_of(board).build(rig, board, prefix)
    with tempfile.TemporaryDirectory(dir=out) as scratch:  # a running program can be replaced, but not rewritten
        for name, content in products.items():
            path = Path(scratch, Path(name).name)
            path.touch(0o666 if path.suffix else 0o777)
            path.write_bytes(content)
            (out / name).parent.mkdir(exist_ok=True)
            path.replace(out / name)
    return report, out / next(iter(products))


def cached_program(rig: Rig) -> Path:
    return program(make_plan(rig, load_board("host")))
