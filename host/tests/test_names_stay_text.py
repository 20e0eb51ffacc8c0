"""Names that a user or a recording gives must never become code, a command, a formula or markup."""

import csv
import json
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import gridfuse.display
from gridfuse import GridfuseError, Rig
from gridfuse.flashing.edge_service import edge_service
from gridfuse.flashing.serve_service import serve_service
from gridfuse.links.handshake import MismatchError
from gridfuse.links.remote import Remote
from gridfuse.semantics.classes import ClassSet
from gridfuse.semantics.mapping.geotiff import LABELS, mosaic
from gridfuse.semantics.mapping.manifest import Manifest
from gridfuse_codegen import sources
from gridfuse_codegen.board import load_board
from gridfuse_codegen.firmware import fit
from gridfuse_codegen.kinds import kind_of
from gridfuse_codegen.plan import make_plan

ODD = 'MARK */\n#error `define """ \'; $(touch hit) `touch hit` %n ${X} {{ 7 * 7 }} </b>\\ ??/\r\u2028=1+1'


def odd_rig(**tables):
    sensor = {"name": ODD, "topic": ODD, "position": [0, 0, 0.3], "layers": 1, "beams": 48, "range": [0.1, 4]}
    camera = {"name": ODD, "topic": ODD, "position": [0, 0, 1], "size": [64, 48], "focal": [50, 50]}
    grid = {"resolution": 0.25, "size": [32, 32]}
    return Rig.from_dict({"grid": grid, "sensor": [sensor], "camera": [camera], **tables})


def generated(rig, board):
    if board.firmware:  # without the builds that measure it
        return sources.render(make_plan(rig, board), 0, layout=fit._endless())
    return kind_of(board).generate(rig, board, "gf")[1]


@pytest.mark.parametrize(
    ("board", "files"),
    [
        ("stm32f405", {"Makefile", "CMakeLists.txt", "gf.dbc", "gf_firmware.ld"}),
        ("micropython", {"main.py"}),
        ("ecp5", {"gf_board.v"}),
        ("hls", {"gf_hls.tcl"}),
    ],
)
def test_generated_files_hold_a_rigs_names_only_as_plain_words_in_a_comment(board, files):
    texts = generated(odd_rig(), load_board(board))
    assert files <= set(texts)
    holding = [line for text in texts.values() for line in text.split("\n") if "MARK " in line]
    assert all(re.fullmatch(r" [ *] +0  [\w .-]+", line, re.ASCII) for line in holding)
    assert not any("touch hit)" in text for text in texts.values())


@pytest.mark.parametrize("prefix", ["a b", "a;b", "$(a)", "a\n", "../a", "é", "1a", ""])
def test_a_prefix_is_a_c_name(prefix):
    with pytest.raises(GridfuseError, match="cannot start C names"):
        sources.with_prefix({"gf.h": "gf_fuse"}, prefix)


def test_a_pin_is_one_that_the_chip_has():
    with pytest.raises(GridfuseError, match="uart_pins"):
        generated(odd_rig(wiring={"uart_pins": [ODD, "PA10"]}), load_board("stm32f405"))


@pytest.mark.parametrize("line", ['cpu_flags = ["-O2; id"]', 'cpu_flags = ["$(id)"]', 'target = "arm\\nall:"'])
def test_what_a_board_puts_into_a_makefile_is_one_word(tmp_path, line):
    (tmp_path / "board.toml").write_text(f'base = "stm32f405"\n{line}')
    with pytest.raises(GridfuseError, match=rf"board\.toml: {line.split()[0]}.*should match"):
        load_board(str(tmp_path))


def test_a_service_gets_its_rig_and_arguments_as_they_were_given(tmp_path):
    python = tmp_path / "a $(touch hit) python"
    python.write_text("#!/bin/sh\nprintf '%s\\0' \"$@\"\n")
    serve = serve_service(odd_rig(), "gridfuse", "--topic '$(touch hit); x'", str(python))
    edge = edge_service(python.read_bytes(), "gridfuse", b"", onnxruntime=ODD)
    python.chmod(0o755)
    for service, last in ((serve, "$(touch hit); x"), (edge, ODD)):
        for name, content in (service.programs | {"rig.toml": serve.data["rig.toml"]}).items():
            (tmp_path / name).write_bytes(content)
            (tmp_path / name).chmod(0o755)
        said = subprocess.run([tmp_path / "run"], env={"XDG_RUNTIME_DIR": "x", "PATH": "/bin"}, capture_output=True)
        assert said.stdout.decode().split("\0")[-2] == last
        assert not any("MARK" in unit or "hit" in unit for unit in service.units.values())
    assert not (tmp_path / "hit").exists()
    assert Rig.load(tmp_path / "rig.toml") == odd_rig()


@pytest.mark.parametrize("address", ["pi,folder=a b", "pi,folder=%h", "pi,folder=a\nExecStart=", "-oProxyCommand=id"])
def test_what_goes_into_a_unit_file_or_to_ssh_is_plain(address):
    with pytest.raises(GridfuseError, match="ssh:"):
        Remote.parse(address)


def test_a_suggested_command_quotes_what_the_edge_calls_itself():
    assert str(MismatchError("another rig", "x; id")).endswith("--board 'x; id'")


@pytest.mark.parametrize("part", [{"names": ["a", f"{sign}1+1"]} for sign in "=+-@\t"] + [{"kinds": ["sky", "=1+1"]}])
def test_a_models_classes_hold_no_formula(part):
    listed = json.loads(ClassSet.named(["a", "b"]).to_json()) | part
    with pytest.raises(GridfuseError, match=r"model\.onnx: .*(is no name|kind must be)"):
        ClassSet.from_json(json.dumps(listed), "model.onnx")


def test_a_class_name_comes_back_from_csv_and_xml():
    names = ['a,"=1"', "b</Category>&"]
    classes = ClassSet.from_json(ClassSet.named(names).to_json())
    assert [row["name"] for row in csv.DictReader(classes.to_csv().splitlines())] == names
    manifest = Manifest(resolution=0.1, classes=json.loads(classes.to_json()), tiles={"0_0": "a"})
    assert [each.text for each in ElementTree.fromstring(mosaic(manifest, LABELS)).iter("Category")] == names


def test_the_page_has_no_way_to_take_text_for_markup():
    scripts = list(Path(gridfuse.display.__file__).with_name("page").glob("*.js"))
    markup = (
        r"innerHTML|outerHTML|insertAdjacentHTML|setHTML|document\.write|DOMParser|ContextualFragment|srcdoc|eval\("
    )
    assert scripts and not [script.name for script in scripts if re.search(markup, script.read_text())]
