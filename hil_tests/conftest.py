"""One suite for emulated and real boards. docs/links.md has its options."""

import shlex
from contextlib import closing

import pytest

from hil_tests.devices import EMULATED, Bench, Target, assert_healthy
from hil_tests.scenes import planar_rig


def pytest_addoption(parser):
    parser.addoption("--board", help="test only this board")
    parser.addoption("--link", help="the real board's link, such as serial:/dev/ttyUSB0; the suite flashes that board")
    parser.addoption("--flash-options", default="", help="further options of `gridfuse flash`")
    parser.addoption("--lidar-port", help="a serial port wired to the real board's scanner input")


def pytest_generate_tests(metafunc):
    if "target" not in metafunc.fixturenames:
        return
    board, link = metafunc.config.getoption("board"), metafunc.config.getoption("link")
    if link and not (board and link.startswith(("serial:", "can:", "ssh:"))):
        raise pytest.UsageError("a real board needs both --board and a --link that starts with serial:, can: or ssh:")
    targets = [Target(board, "hardware", link)] if link else [t for t in EMULATED if board in (None, t.board)]
    if not targets:
        raise pytest.UsageError(f"the suite has no emulator for {board}; give its --link")
    only = getattr(metafunc.function, "only_on", lambda target: True)
    metafunc.parametrize("target", list(filter(only, targets)), ids=str)


def pytest_collection_modifyitems(items):
    """Board by board, and rig by rig, so that each emulator starts seldom."""

    def target_of(item):
        return item.callspec.params.get("target") if hasattr(item, "callspec") else None

    def order(item):
        target = target_of(item)
        return (target.board, target.runs_on, "kitti" in item.name, "steering" in item.name) if target else ()

    # A test that no chosen target suits would otherwise show as a skip.
    items[:] = sorted((item for item in items if isinstance(target_of(item), Target | None)), key=order)


@pytest.fixture(scope="session")
def bench(pytestconfig, tmp_path_factory):
    options = shlex.split(pytestconfig.getoption("flash_options")), pytestconfig.getoption("lidar_port")
    with closing(Bench(tmp_path_factory.mktemp("bench"), *options)) as bench:
        yield bench


@pytest.fixture
def rig(target):
    return planar_rig(target.board)


@pytest.fixture
def board(bench, target, rig):
    """The running board. After the test it must serve a new session without a fault."""
    bench.load(target, rig)
    yield bench
    with closing(bench.connect(target, rig)) as link:
        assert_healthy(link.health())


@pytest.fixture
def link(board, target, rig):
    """A session, whose counters must show no fault after the test."""
    with closing(board.connect(target, rig)) as link:
        yield link
        assert_healthy(link.health())
