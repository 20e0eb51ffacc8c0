"""The two ways to install. Each is a group of xdist, so that they run side by side."""

import shutil

import pytest

from .environments import CHECKOUT, NEWEST, OLDEST, UV, Environment, interpreter, run


def pytest_addoption(parser):
    parser.addoption("--lower-bounds", action="store_true", help="on the oldest Python, take the oldest libraries")


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """Makes folders that go at the end, as an environment takes gigabytes."""
    made = []

    def make(name):
        made.append(tmp_path_factory.mktemp(name))
        return made[-1]

    yield make
    for folder in made:
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def repository(scratch):
    """The checkout as it stands, committed elsewhere."""
    folder = scratch("repository")
    git = "git", "--git-dir", folder, "--work-tree", CHECKOUT, "-c", "user.name=test", "-c", "user.email=test@localhost"
    run("git", "init", "--bare", folder)
    run(*git, "add", "--all", cwd=CHECKOUT)
    run(*git, "commit", "--no-gpg-sign", "--message", "As it stands", cwd=CHECKOUT)
    return folder


@pytest.fixture(scope="session")
def wheel(scratch):
    """Built by way of the source archive, so that must be whole too."""
    folder = scratch("wheel")
    run(UV, "build", "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def oldest(scratch, wheel, pytestconfig):
    environment = Environment(scratch("oldest"), interpreter(OLDEST))
    if pytestconfig.getoption("lower_bounds"):
        environment.hold_to_lower_bounds()
    environment.uv_install(wheel)
    return environment


@pytest.fixture(scope="session")
def newest(scratch, repository):
    environment = Environment(scratch("newest"), interpreter(NEWEST), with_pip=True)
    environment.pip_install(f"git+{repository.as_uri()}")
    return environment


@pytest.fixture(
    params=[
        pytest.param("oldest", id=f"wheel, uv, {OLDEST}", marks=pytest.mark.xdist_group("oldest")),
        pytest.param("newest", id=f"git, pip, {NEWEST}", marks=pytest.mark.xdist_group("newest")),
    ]
)
def either(request):
    return request.getfixturevalue(request.param)
