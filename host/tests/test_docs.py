"""The docs name only what exists, and the references leave nothing out."""

import re
from functools import cache
from pathlib import Path
from typing import get_args

import pytest
from markdown_it import MarkdownIt
from pydantic import BaseModel
from typer.main import get_command

import gridfuse
from gridfuse.cli import app
from gridfuse.presets import load_preset
from gridfuse_codegen import sources
from gridfuse_codegen.board import load_board
from gridfuse_codegen.plan import make_plan

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PUBLIC_HEADERS = ["gf", "gf_steering", "gf_lidar", "gf_lidar_fusion", "gf_pool", "gf_cuda"]
PUBLIC_HEADERS += ["gf_stream", "gf_can", "gf_edge"]
OTHER_PROGRAMS_OPTIONS = {"--plain", "--self-test", "--flash-options", "--lidar-port", "--clock"}  # gf_edge, hil, ros2
OTHER_PROGRAMS_OPTIONS |= {"--prefer-binary", "--only"}  # pip, the fuzzer
PROGRAM = get_command(app)


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


@cache
def tokens(page):
    blocks = MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    return [target.partition("#")[::2] for target in targets if target and not re.match("[a-z]+:", target)]


def anchors(page):
    """As GitHub makes them."""
    parts = tokens(page)
    titles = (parts[at + 1].content for at, token in enumerate(parts) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def code_lines(page):
    code = (token.content for token in tokens(page) if token.type in ("code_inline", "code_block", "fence"))
    return [line.partition(" #")[0].strip() for text in code for line in text.replace("\\\n", " ").splitlines()]


def commands(command=PROGRAM, path=()):
    yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, (*path, name))


def options_of(command):
    return {"--help"} | {name for param in command.params for name in (*param.opts, *param.secondary_opts)}


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def faults_of(line):
    """Of a command line, which may leave out `gridfuse`, or of options that stand alone."""
    if line.startswith("--"):
        return options_in(line) - OTHER_PROGRAMS_OPTIONS.union(*(options_of(each) for _, each in commands()))
    words = re.split(r' [|&>"]| --ros-args', line)[0].split() or [""]
    if words[0] != "gridfuse" and not (words[0] in PROGRAM.commands and options_in(line)):
        return set()
    command, words = PROGRAM, words[words[0] == "gridfuse" :]
    while words and hasattr(command, "commands") and re.fullmatch("[a-z][a-z0-9-]*", words[0]):
        if (name := words.pop(0)) not in command.commands:
            return {name}
        command = command.commands[name]
    return options_in(" ".join(words)).difference(*(options_of(each) for _, each in commands(command)))


def keys_of(model):
    for name, field in model.model_fields.items():
        tables = [kind for kind in (field.annotation, *get_args(field.annotation)) if hasattr(kind, "model_fields")]
        yield field.alias or name, tables[0] if tables and issubclass(tables[0], BaseModel) else None


def test_every_link_and_anchor_resolves():
    broken = []
    for page in PAGES:
        for path, anchor in links(page):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    assert {ROOT / path for path, _ in links(PAGES[0])} >= set(PAGES[1:])


def test_every_command_and_option_that_is_named_exists():
    assert not [(page.name, line, faults) for page in PAGES for line in code_lines(page) if (faults := faults_of(line))]


@pytest.mark.parametrize("line", ["gridfuse ran x", "gridfuse eval nothing", "steer show --link x", "--no-such N"])
def test_a_wrong_command_line_would_be_found(line):
    assert faults_of(line)


def test_the_command_reference_has_every_command():
    named = {word for line in code_lines(ROOT / "docs/cli.md") for word in line.split()[:2]}
    assert not set(PROGRAM.commands) - named


def test_make_targets_exist_and_are_all_explained():
    def named(page):
        return {found[1] for line in code_lines(page) if (found := re.match(r"make ([a-z][a-z-]*)( |$)", line))}

    targets = set(re.findall(r"(?m)^([a-z][a-z-]*):", text_of("Makefile")))
    assert named(ROOT / "docs/contributing.md") == targets
    assert not set().union(*map(named, PAGES)) - targets


def test_the_rig_reference_has_exactly_the_keys_of_each_table():
    sections = dict(re.findall(r"(?ms)^## `\[+(\w+)\]+`\n(.*?)(?=^## |\Z)", text_of("docs/rig.md")))
    for table, model in keys_of(gridfuse.Rig):
        listed = re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\|([^|]*)", sections[table])))
        assert set(listed) - {"calibration"} == {key for key, _ in keys_of(model)} - {"calibration"}, table


def test_the_api_reference_has_every_public_call():
    page = text_of("docs/api.md")
    names = [name for name in gridfuse.__all__ if name != "__version__"]
    assert not [name for name in names if not re.search(rf"`[^`]*\b{name}\b[^`]*`", page)]


def test_the_c_reference_has_every_function_and_constant_and_no_other():
    page = set(re.findall(r"`(gf_\w+)\(", text := text_of("docs/generated-code.md")))
    headers = [next(ROOT.glob(f"edge/gridfuse_edge/**/{name}.h")).read_text() for name in PUBLIC_HEADERS]
    public = "".join(header.partition("/* Private")[0] for header in headers)
    assert page == set(re.findall(r"(?m)^\w[\w ]*[ *](gf_\w+)\(", public))

    config = sources.render(make_plan(load_preset("indoor"), load_board("host")), 0)["gf_config.h"]
    constants = re.findall(r"(?m)^(?:#define|   ) (GF_\w+)[ ,]", config.partition("Private")[0] + headers[0])
    assert len(constants) > 30 and not [name for name in constants if f"`{name}`" not in text]
