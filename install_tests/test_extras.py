"""Each extra alone, and all together. These change the environments, so they come after the default install's tests."""

import re
import shlex
import sys
from importlib import metadata
from importlib.util import find_spec

import pytest

from .environments import EXTRAS, Environment, FailedError
from .features import USES

LIGHT = [extra for extra in EXTRAS if extra != "train"]
"""PyPI's PyTorch comes with gigabytes of CUDA, so `train` is mostly only resolved."""


def advised_command(environment, extra):
    with pytest.raises(FailedError) as refusal:
        USES[extra](environment)
    advice = re.search(rf"install the extra gridfuse\[{extra}\] with: (.+)$", str(refusal.value), re.MULTILINE)
    assert advice, refusal.value
    return shlex.split(advice[1])


@pytest.mark.xdist_group("oldest")
@pytest.mark.parametrize("extra", LIGHT)
def test_an_extra_is_asked_for_and_is_enough_alone(oldest, wheel, extra):
    oldest.uv_install("--exact", wheel)
    oldest.installer(*advised_command(oldest, extra))
    assert "Would install" not in oldest.uv_install("--dry-run", f"gridfuse[{extra}]")
    USES[extra](oldest)


@pytest.mark.xdist_group("newest")
def test_the_advice_works_with_pip(newest):
    command = advised_command(newest, "can")
    assert command[1:3] == ["-m", "pip"]
    newest.installer(*command)
    USES["can"](newest)


def test_the_extras_work_together_and_none_is_gpl(either):
    either.uv_install(f"gridfuse[{','.join(LIGHT)}]")
    for extra in LIGHT:
        USES[extra](either)
    assert " torch==" in either.uv_install("--dry-run", f"gridfuse[{','.join(EXTRAS)}]")
    assert not [name for name, package in either.installed().items() if _is_gpl(package)]


def _is_gpl(package):
    """Past its first line, `license` may quote the terms of a bundled runtime. The Lesser GPL is allowed."""
    classifiers = [line for line in package.get("classifier", []) if line.startswith("License")]
    terms = package.get("license_expression", ""), package.get("license", "").partition("\n")[0], *classifiers
    return any(re.search(r"\bA?GPL|GNU (Affero )?General", text) for text in terms)


@pytest.mark.xdist_group("newest")
@pytest.mark.skipif(not find_spec("torch"), reason="the train extra is not installed")
def test_train_is_asked_for_and_is_enough_alone(scratch, wheel):
    """With the Python and the PyTorch of the development environment, which pip has fetched once already."""
    environment = Environment(scratch("train"), sys.executable, with_pip=True)
    environment.uv_install(wheel)
    assert any(word.startswith("torch") for word in advised_command(environment, "train"))
    environment.pip_install("gridfuse[train]", f"torch=={metadata.version('torch').partition('+')[0]}")
    USES["train"](environment)
