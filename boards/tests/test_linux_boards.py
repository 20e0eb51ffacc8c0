"""What the programs of the Tegra boards are made of. hil_tests runs them."""

import functools
import re

import capstone
import pytest

from gridfuse import GridfuseError
from gridfuse.links import open_link
from gridfuse.presets import load_preset
from gridfuse_codegen import compiler
from gridfuse_codegen.board import load_board
from gridfuse_codegen.firmware.image import read_elf
from gridfuse_codegen.plan import make_plan
from gridfuse_codegen.program import program
from hil_tests.scenes import planar_rig

OLDEST_GLIBC = {"jetson-orin": (2, 31), "jetson-nano": (2, 27), "tegra-k1": (2, 19)}
FUSION = ("gather_ring", "gf_sweep_steps")
CLOUDS = ("survey_share", "place_block", "gf_fit_ground")
TRACKER = ("gf_list_occupied", "update_share", "move_share", "measure_overlap")
# Loads, stores and moves do not count: compilers use the vector registers for any copy.
NOT_ARITHMETIC = re.compile(r"v?(ld|st|mov|dup|push|pop)|[fsu]mov|ins")


@functools.cache
def elf_of(board):
    return read_elf(program(make_plan(load_preset("kitti"), load_board(board))))


@functools.cache
def functions_of(board):
    elf = elf_of(board)
    is_64 = elf.elfclass == 64
    decoder = capstone.Cs(capstone.CS_ARCH_ARM64 if is_64 else capstone.CS_ARCH_ARM, capstone.CS_MODE_ARM)
    decoder.skipdata = True
    text, functions = elf.get_section_by_name(".text"), {}
    code, start = text.data(), text["sh_addr"]
    for symbol in elf.get_section_by_name(".symtab").iter_symbols():
        if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_size"]:
            body = code[symbol["st_value"] - start :][: symbol["st_size"]]
            functions[symbol.name] = [(at, name, words) for at, _, name, words in decoder.disasm_lite(body, 0)]
    return functions


def is_neon_arithmetic(name, operands):
    on_vectors = re.search(r"\bv\d+\.\d+[bhsd]", operands) or (name[0] == "v" and re.search(r"\bq\d", operands))
    return bool(on_vectors or name.startswith("vtbl")) and not NOT_ARITHMETIC.match(name)


def neon_in_loops(instructions):
    """A loop reaches from a backward branch's target to that branch."""
    branches = [
        (int(target[1], 0), at)
        for at, name, operands in instructions
        if re.fullmatch(r"b|b\.?(eq|ne|hs|lo|mi|pl|hi|ls|ge|lt|gt|le)|[ct]bn?z", name)
        and (target := re.search(r"#(\w+)$", operands))
    ]
    looped = [each for each in instructions if any(first <= each[0] <= last for first, last in branches)]
    return [name for _, name, operands in looped if is_neon_arithmetic(name, operands)]


@pytest.mark.parametrize("board", OLDEST_GLIBC)
def test_the_hot_loops_of_fusion_and_tracker_use_neon(board):
    hot = FUSION + TRACKER + (CLOUDS if board != "tegra-k1" else ())
    found = {name: neon_in_loops(functions_of(board)[name]) for name in hot}
    assert {name: each for name, each in found.items() if len(each) < 4} == {}
    assert any("tbl" in name for name in found["gather_ring"])
    assert not neon_in_loops(functions_of(board)["gf_crc32"])  # so the search does not just find it everywhere


def test_32_bit_neon_computes_no_floats():
    """It would flush denormals. It may compare the ground's heights, which are rounded to steps afterwards."""
    on_floats = {
        (function, name)
        for function, instructions in functions_of("tegra-k1").items()
        for _, name, operands in instructions
        if ".f32" in name and re.match(r"[qd]\d", operands) and ".f64" not in name
    }
    assert on_floats <= {("gf_fit_ground", "vcgt.f32")}


@pytest.mark.parametrize(("board", "oldest"), OLDEST_GLIBC.items())
def test_the_program_needs_only_the_c_library_of_the_oldest_release(board, oldest):
    needs = elf_of(board).get_section_by_name(".gnu.version_r").iter_versions()
    versions = {library.name: [each.name for each in names] for library, names in needs}
    assert "libc.so.6" in versions and "libpthread.so.0" in versions
    assert all(re.match(r"lib(c|m|dl|pthread|rt)\.so|ld-linux", library) for library in versions)
    numbers = [tuple(map(int, name.removeprefix("GLIBC_").split("."))) for names in versions.values() for name in names]
    assert max(numbers) <= oldest


def test_cc_is_left_to_this_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("CC", "gcc")
    board = load_board("tegra-k1")
    flags, files = compiler.board_flags(board), {"main.c": "int main(void) { return 0; }"}
    compiler.compile_files(files, flags, tmp_path / "program", compiler.is_foreign(board))
    assert read_elf(tmp_path / "program")["e_machine"] == "EM_ARM"


def test_emulation_names_what_it_lacks(monkeypatch, tmp_path):
    with pytest.raises(GridfuseError, match="use --link process"):
        open_link("emu:linux-x86_64", planar_rig("host"))
    monkeypatch.setenv("QEMU_LD_PREFIX", str(tmp_path))
    with pytest.raises(GridfuseError, match="libc6-armhf-cross"):
        open_link("emu:tegra-k1", planar_rig("host"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GridfuseError, match="qemu-aarch64 is not installed"):
        open_link("emu:jetson-orin", planar_rig("host"))
