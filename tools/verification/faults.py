"""Plant each fault in a copy of the tree, and name the test that catches it.

python -m tools.verification.faults [WORD ...]    only the faults whose part or name has one of the words
"""

import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from .planted import FAULTS, TESTS, Fault
from .tree import Tree

# Quick to compile. Without warnings, only what the code does can fail a test.
FLAGS = "-O1 -w"
NOT_BY_BEHAVIOUR = ("the compiler failed", "ld returned", ": error: ")


def first_failure(tree: Tree, tests: tuple[str, ...]) -> str | None:
    """Stops the program if the C does not build, or if pytest crashes or fails outside a test."""
    report = tree.root / "report.xml"
    report.write_text("<none/>")  # a crash must not find the last fault's report
    arguments = ["--exitfirst", "--tb=short", f"--junitxml={report}", "-o", "junit_family=xunit1", *tests]
    done = tree.pytest(arguments, capture_output=True, text=True)
    if not done.returncode:
        return None
    case = ElementTree.parse(report).find(".//testcase[failure]")
    if case is None or any(words in done.stdout for words in NOT_BY_BEHAVIOUR):
        sys.exit(f"{done.stdout}{done.stderr}\nno test failed on what the code does, so nothing is caught")
    return f"{case.get('file')}::{case.get('name')}"


def catcher_of(fault: Fault, tree: Tree) -> str | None:
    path = tree.edge / fault.file
    right = path.read_text(encoding="utf-8")
    path.write_text(fault.planted_in(right), encoding="utf-8")
    test = first_failure(tree, TESTS[fault.part])
    path.write_text(right, encoding="utf-8")
    return test


def main(words: list[str]) -> int:
    faults = [fault for fault in FAULTS if not words or any(word in f"{fault.part} {fault.name}" for word in words)]
    if not faults:
        sys.exit(f"no fault's part or name has any of {words}")
    with tempfile.TemporaryDirectory() as folder:
        tree, catchers = Tree(Path(folder), FLAGS), []
        for fault in faults:
            test = catcher_of(fault, tree)
            print(f"{fault.part:9}{fault.name:53}{test or 'SURVIVED'}", flush=True)
            catchers += [test] if test else []
        if catchers and (test := first_failure(tree, tuple(dict.fromkeys(catchers)))):
            sys.exit(f"{test} fails without a fault too, so it catches nothing")
    print(f"{len(catchers)} of {len(faults)} faults were caught, by tests that pass without them")
    return len(catchers) < len(faults)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
