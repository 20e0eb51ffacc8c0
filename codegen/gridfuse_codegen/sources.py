"""The files of a generated folder: the edge's C, and the templates filled in from a plan."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import jinja2

import gridfuse_edge

from . import can_frames, compiler, constants, cuda, records, wire
from .errors import GridfuseError
from .firmware.chips import wiring_defines
from .firmware.layout import Layout
from .plan import Plan

EDGE = Path(gridfuse_edge.__file__).parent
LINUX_PROGRAM = ("ports/posix", "ports/classifier", "vision")
PROTOCOL = ("gf_coding.c", "gf_edge.c", "gf_reply.c", "gf_stream.c", "gf_wire.c")
LINKER_SCRIPT = "gf_firmware.ld"
_TEMPLATES = Path(__file__).parent / "templates"
_FUSION = ("gf_fuser.c", "gf_prepared.c", "gf_scan.c", "gf_scan_bins.c", "gf_self_test.c", "gf_sweep.c")
_PORT_TEMPLATES = ("gf_answer.h", "gf_config.h", "gf_records.h", "gf_tables.c", "gf_wire.c", "gf_wire.h")
_PREFIXED = re.compile(r"\b(lib)?gf(?=_|\.(?:[ha]|dbc)\b)|\bGF(?=_)")


def edge_files(*folders: str) -> dict[str, str]:
    paths = sorted(path for folder in folders for path in (EDGE / folder).glob("*.[ch]"))
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def helper_files(folders: Iterable[str]) -> dict[str, str]:
    """C that depends on no rig, with the records that it may include."""
    header = _environment([_TEMPLATES]).get_template("gf_records.h.j2").render(records=records.RECORDS)
    return edge_files(*folders) | {"gf_records.h": header}


def _environment(folders: list[Path]) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(plan: Plan, answer: int, prefix: str = "gf", layout: Layout | None = None) -> dict[str, str]:
    """File names and their text. `answer` is the self-test's digest. With `layout` the program is firmware."""
    firmware = plan.board.firmware if layout else None
    program = edge_files("ports/cortex_m") | firmware.files if firmware else edge_files(*LINUX_PROGRAM)
    files = edge_files("core", "link", "sensors") | program
    if plan.has_cuda:
        files |= edge_files("ports/cuda") | {cuda.EMBEDDED: ""}
    if plan.rig.steering:
        files |= _steering(plan)
    folders = [_TEMPLATES / "firmware", _TEMPLATES] if firmware else [_TEMPLATES]
    templates = sorted({path.stem for folder in folders for path in folder.glob("*.j2")})
    environment = _environment(folders)
    for name in templates:
        files[name] = environment.get_template(f"{name}.j2").render(
            plan=plan,
            answer=answer,
            prefix=prefix,
            constants=constants,
            records=records.RECORDS + (records.STEERING,) * bool(plan.rig.steering),
            wire=wire,
            can=can_frames,
            compiler=compiler,
            required_flags=compiler.REQUIRED_FLAGS,
            layout=layout,
            port_defines=[],
            wiring_defines=firmware and wiring_defines(plan, firmware),
            program_sources=sorted(name for name in program if name.endswith(".c")),
            library_sources=sorted(n for n in {*files, *templates} if n.endswith(".c") and n not in program),
        )
    if plan.has_cuda:
        files[cuda.EMBEDDED] = cuda.embedded(cuda.ptx(plan, files | edge_files(*cuda.FOLDERS)))
    return with_prefix(files, prefix)


def render_port(plan: Plan, answer: int, switch: str, folder: str, **values: object) -> dict[str, str]:
    """Fusion and the protocol, for a port that `switch` selects in the core. `folder` has its C and its templates."""
    core = {name: text for name, text in edge_files("core").items() if name.endswith(".h") or name in _FUSION}
    link = {name: text for name, text in edge_files("link").items() if not name.startswith("gf_can")}
    shared: dict[str, object] = {"answer": answer, "constants": constants, "records": records.RECORDS, "wire": wire}
    shared["required_flags"] = compiler.REQUIRED_FLAGS
    filled = fill(folder, _PORT_TEMPLATES, plan=plan, port_defines=[(switch, 1, "")], **shared, **values)
    return core | link | edge_files(f"ports/{folder}") | filled


def fill(folder: str, others: Sequence[str] = (), **values: object) -> dict[str, str]:
    """Every template of a folder, and `others` from those that all boards share."""
    environment = _environment([_TEMPLATES / folder, _TEMPLATES])
    names = [*sorted(path.stem for path in (_TEMPLATES / folder).glob("*.j2")), *others]
    return {name: environment.get_template(f"{name}.j2").render(**values) for name in names}


def with_prefix(files: Mapping[str, str], prefix: str) -> dict[str, str]:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,30}", prefix) or prefix in _SYSTEM_HEADERS:
        raise GridfuseError(
            f"the prefix {prefix!r} cannot start C names; use a lower-case letter and then up to 30 lower-case "
            "letters, digits or underscores, other than the name of a C header"
        )

    def rename(text: str) -> str:
        return _PREFIXED.sub(lambda match: prefix.upper() if match[0] == "GF" else (match[1] or "") + prefix, text)

    return {rename(name): rename(text) for name, text in sorted(files.items())}


def library_files(plan: Plan, answer: int) -> dict[str, str]:
    """Fusion, the tracker and their workers, without the edge program."""
    unused = {"gf_edge_main.c", "gf_wire.c", *edge_files("link", "sensors", "ports/classifier", "vision")}
    return {name: text for name, text in render(plan, answer).items() if name not in unused}


def steering_files(plan: Plan) -> dict[str, str]:
    """The steering network alone."""
    own = {"gf_tables.c", *_steering(plan)}
    return {name: text for name, text in render(plan, 0).items() if name in own or name.endswith(".h")}


def _steering(plan: Plan) -> dict[str, str]:
    from .steering_tables import SteeringTables

    return edge_files("steering") | fill("steering", steering=SteeringTables(plan))


# PREFIX.h would hide these, since the folder goes on the include path.
_SYSTEM_HEADERS = {
    *("assert", "ctype", "errno", "fcntl", "features", "float", "limits", "link", "locale", "math", "memory", "poll"),
    *("pthread", "sched", "signal", "stdarg", "stddef", "stdint", "stdio", "stdlib", "string", "time", "unistd"),
}
