"""Follows a tutorial by its code blocks, as docs/contributing.md describes them."""

import ast
import asyncio
import os
import re
import shlex
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
HARDWARE = "# needs hardware"
_ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", (DOCS / page).read_text(encoding="utf-8"))


def follow(page):
    """In the current folder. Returns the value of each Python cell."""
    names, values, shown = {}, [], ""
    for kind, text in blocks(page):
        if kind == "text":
            _assert_shows(text, shown)
        elif kind == "python":
            values.append(asyncio.run(_cell(text, names)))
            shown = repr(values[-1])
            assert repr(asyncio.run(_cell(text, names))) == shown, f"this cell differs when run again:\n{text}"
        elif kind != "sh":
            Path(text.split()[1]).write_text(text, encoding="utf-8")
        elif text.startswith("gridfuse view"):
            shown = _view(text)
        elif not text.startswith(HARDWARE):
            shown = _shell(text)
    return values


def _assert_shows(promised, shown):
    lines = [re.sub(r"(\\ )+", " +", re.escape(line)).replace(re.escape("..."), ".*") for line in promised.splitlines()]
    assert re.search("(?m)^" + "(?s:.*)^".join(lines), shown), f"the page promises\n{promised}\nbut got\n{shown}"


async def _cell(text, names):
    """Inside a running event loop, as in Jupyter."""
    *statements, last = ast.parse(text).body
    exec(compile(ast.Module(statements, []), "cell", "exec"), names)
    return eval(compile(ast.Expression(last.value), "cell", "eval"), names)


def _shell(text):
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", text], env=_ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, f"{text}\n{done.stdout}{done.stderr}"
    return done.stdout


def _view(text):
    """On a free port, until the page has loaded."""
    command = [*shlex.split(text), "--port", "0"]
    with subprocess.Popen(command, env=_ENVIRONMENT, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            line = viewer.stdout.readline()
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(re.search(r"http://127\.0\.0\.1:\S+", line)[0], timeout=60) as page:
                assert b"<canvas" in page.read()
        finally:
            viewer.send_signal(signal.SIGTERM)
    return line
