"""Flashing through a debug probe, with pyOCD: ST-Link, CMSIS-DAP (the micro:bit's own is one) or J-Link."""

from pathlib import Path
from typing import Any

from gridfuse_codegen.errors import GridfuseError, missing_extra
from gridfuse_codegen.firmware.image import read_elf, read_image

from .verify import verify


def choose_probe(wanted: str | None) -> Any:
    """The one probe whose id contains `wanted`. With several, none is guessed: it could be another board's."""
    try:
        from pyocd.core.helpers import ConnectHelper
    except ImportError as error:
        raise missing_extra(f"a debug probe needs pyOCD ({error})", "flash", "give --gdb HOST:PORT, or ") from None
    probes = ConnectHelper.get_all_connected_probes(blocking=False, print_wait_message=False)
    matching = [probe for probe in probes if (wanted or "").lower() in probe.unique_id.lower()]
    if len(matching) == 1:
        return matching[0]
    if not probes:
        raise GridfuseError(
            "no debug probe was found; plug in an ST-Link, CMSIS-DAP or J-Link (Linux needs a udev rule for it), "
            "or give --gdb HOST:PORT"
        )
    listed = ", ".join(f"{probe.unique_id} ({probe.description})" for probe in probes)
    raise GridfuseError(f"choose one of these probes with --probe ID: {listed}")


def flash_through_probe(elf: Path, probe: Any, target: str) -> None:
    from pyocd.core.exceptions import Error
    from pyocd.core.session import Session
    from pyocd.flash.loader import MemoryLoader

    image = read_image(read_elf(elf))
    options = {
        "target_override": target,
        "chip_erase": "sector",  # whatever else is in flash stays
        "hide_programming_progress": True,
        "cache.enable_memory": False,
        "resume_on_disconnect": False,  # an image that failed its check must not run
    }
    try:
        with Session(probe, options=options) as session:
            session.target.reset_and_halt()  # a watchdog that earlier firmware started would go on counting
            loader = MemoryLoader(session)
            loader.add_data(image.address, list(image.content))
            loader.commit()
            verify(image, bytes(session.target.read_memory_block8(image.address, len(image.content))))
            session.target.reset()
            session.options["resume_on_disconnect"] = True
    except (Error, ValueError) as error:
        raise GridfuseError(
            f"pyOCD could not flash the {target} through {probe.description}: {error}; check the board's power, "
            "its SWD wires, and --board"
        ) from None
