"""`make faults` and `make coverage` are too slow for every change, so this keeps their tables in step with the tree."""

import itertools

import pytest

from tools.verification import coverage, planted
from tools.verification.tree import EDGE, ROOT


@pytest.mark.parametrize("fault", planted.FAULTS, ids=lambda fault: fault.name)
def test_each_fault_still_changes_one_line(fault):
    right = (ROOT / EDGE / fault.file).read_text(encoding="utf-8")
    lines = zip(right.splitlines(), fault.planted_in(right).splitlines(), strict=True)
    assert sum(before != after for before, after in lines) == 1


def test_the_named_tests_exist():
    for test in itertools.chain(coverage.chosen_tests(), *planted.TESTS.values()):
        file, _, name = test.partition("::")
        assert f"def {name.partition('[')[0]}" in (ROOT / file).read_text(encoding="utf-8"), test
