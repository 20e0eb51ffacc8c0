"""Cortex-M boards: firmware, as ELF, HEX and BIN."""

from ..board import Board
from ..budget import Budget, measure
from ..firmware.image import read_elf, read_image
from ..program import firmware
from ..rig import Rig
from .linux import generate

__all__ = ["build", "generate"]


def build(rig: Rig, board: Board, prefix: str) -> tuple[Budget, dict[str, bytes]]:
    elf = firmware(rig, board)
    image = read_image(read_elf(elf))
    forms = {"elf": elf.read_bytes(), "hex": image.intel_hex().encode(), "bin": image.content}
    return measure(rig, board), {f"{prefix}_firmware.{form}": content for form, content in forms.items()}
