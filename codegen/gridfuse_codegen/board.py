"""Boards: what a target can do, and how to compile for it."""

import platform
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, model_validator

import gridfuse_boards

from .errors import GridfuseError
from .settings import ANY_CASE, Settings, read_table, read_text, validate
from .wiring import Wiring

_BUILT_IN = Path(gridfuse_boards.__file__).parent
_SMALL = {"vectors": False, "clouds": False}
_DEFAULTS: dict[str, dict[str, Any]] = {"linux": {}, "cortex-m": _SMALL | {"target": "thumb-freestanding-eabi"}}
Options = TypeVar("Options", bound=Settings)
_Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.,:=+/-]{1,200}$")]
"""What make, CMake and a shell all read as one word."""
Address = Annotated[int, Field(ge=0, lt=1 << 32)]


class Memory(Settings):
    name: str = Field(pattern=r"^[a-z][a-z0-9_]{0,30}$", examples=['name = "sram"'])
    origin: Address = Field(multiple_of=8, examples=["origin = 0x2000_0000"])
    kib: int = Field(ge=1, le=1 << 20, examples=["kib = 128"])

    @property
    def size(self) -> int:
        return self.kib * 1024


class Peripheral(Settings):
    """A UART or CAN controller of an STM32."""

    name: str
    address: Address
    irq: int = Field(ge=0, lt=240)
    clock_hz: tuple[Annotated[int, Field(gt=0)], ...] = Field(min_length=1, max_length=2)
    """With the PLL, and without it."""
    enable: tuple[Address, Annotated[int, Field(ge=0, lt=32)]]
    """The register and the bit that give it its clock."""
    tx: dict[str, int]
    """Each pin that it can use, with the number of its alternate function."""
    rx: dict[str, int]


class Firmware(Settings):
    """What a Cortex-M board without an operating system adds."""

    chip: Literal["stm32f4", "stm32h7", "nrf51"] | None = None
    """Whose clocks and rates the generator works out. Without it, the drivers get the wiring as it is."""
    flash: Memory
    ram: tuple[Memory, ...] = Field(min_length=1, max_length=8)
    """The first bank takes the stack and the small variables."""
    queue_bytes: int = Field(512, ge=256, le=1 << 20)
    uart: tuple[Peripheral, ...] = ()
    can: tuple[Peripheral, ...] = ()
    pyocd_target: _Word | None = None
    qemu_machine: str | None = Field(None, pattern=r"^[A-Za-z0-9_.-]+$")
    shared: tuple[str, ...] = ()
    """Other folders with drivers, relative to the board's."""
    files: dict[str, str] = Field(default_factory=dict)
    """The text of the drivers, which `load_board` fills in."""


class Board(Settings):
    name: str = Field(pattern=r"^[A-Za-z0-9_.-]{1,31}$")
    description: str
    kind: Annotated[Literal["linux", "cortex-m", "fpga", "hls", "manycore", "micropython"], ANY_CASE]
    """Left out, it is cortex-m where there is a [firmware] table, and linux elsewhere."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Settings that only its kind knows: see `options_as`."""
    target: _Word | None = None
    """zig's name for the target; None is this machine."""
    cpu_flags: tuple[_Word, ...] = ()
    qemu_cpu: str | None = Field(None, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")
    """The processor that qemu-user plays for a Linux board."""
    cuda_arch: int | None = Field(None, ge=50, le=999)
    """The GPU's compute capability, such as 87 for sm_87; None where there is no CUDA back end."""
    threads: int = Field(1, ge=1, le=64)
    vectors: bool = True
    clouds: bool = True
    """Whether it runs the floating-point front end for point clouds."""
    particles: int = Field(0, ge=0)
    """The tracker's default; 0 where the board is too small for it."""
    split_tracker: bool = False
    """Whether the tracker's masses are an object of their own, for another bank of RAM."""
    wiring: Wiring = Field(default_factory=lambda: Wiring.model_validate({}))
    firmware: Firmware | None = None

    @model_validator(mode="before")
    @classmethod
    def _follow_kind(cls, table: Any) -> Any:
        given = {str(key).lower(): value for key, value in table.items()}
        usual = "cortex-m" if given.get("firmware") is not None else "linux"
        kind = str(given.get("kind", usual)).lower()
        if kind != usual and "cortex-m" in (kind, usual):
            raise ValueError('a [firmware] table and kind = "cortex-m" go together')
        defaults = {"kind": kind} | _DEFAULTS.get(kind, _SMALL)
        return {key: value for key, value in defaults.items() if key not in given} | table

    def options_as(self, model: type[Options]) -> Options:
        return validate(model, self.options, f"the board {self.name}, under [options]")

    @property
    def architecture(self) -> str:
        """As zig and QEMU name it, such as aarch64, arm or x86_64."""
        return self.target.partition("-")[0] if self.target else architecture_of(platform.machine())


def architecture_of(machine: str) -> str:
    """`machine` is what `uname -m` says."""
    return "arm" if machine.startswith("armv") else machine


def board_names() -> list[str]:
    return sorted(path.parent.name for path in _BUILT_IN.glob("*/board.toml"))


def load_board(name: str) -> Board:
    """`name` is a built-in board, or the folder of a user's own."""
    if name.lower() in board_names():
        folder = _BUILT_IN / name.lower()
    else:
        given = Path(name).expanduser()
        folder = given.parent if given.name == "board.toml" else given
        if not name or not (folder / "board.toml").is_file():
            raise GridfuseError(
                f"there is no board named {name!r}; the boards are {', '.join(board_names())}, "
                "or give a folder that holds a board.toml"
            )
    label = re.sub(r"[^A-Za-z0-9_.-]", "_", folder.resolve().name)[:31]
    return validate(Board, {"name": label} | _read_folder(folder), str(folder / "board.toml"))


def _read_folder(folder: Path) -> dict[str, Any]:
    """Its board.toml and drivers, laid over those of the built-in board that `base` names."""
    table = read_table(folder / "board.toml")
    base = table.pop("base", None)
    if base is not None and str(base).lower() not in board_names():
        raise GridfuseError(f"{folder / 'board.toml'}: base: {base!r} is none of {', '.join(board_names())}")
    inherited = _read_folder(_BUILT_IN / base.lower()) if base else {}
    firmware = table.setdefault("firmware", {}) if "firmware" in inherited else table.get("firmware")
    if isinstance(firmware, dict):
        shared = firmware.get("shared", [])
        folders = [*(folder / str(other) for other in (shared if isinstance(shared, list) else ())), folder]
        firmware["files"] = {path.name: read_text(path) for each in folders for path in sorted(each.glob("*.[ch]"))}
    return dict(_overlay(inherited, table))


def _overlay(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: _overlay(under.get(key), value) for key, value in over.items()}
