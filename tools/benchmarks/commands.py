"""The commands, each from the start of its process to its exit, with the C already built unless the rig is new."""

import itertools
import os
import shutil
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import gridfuse
from gridfuse.rig_text import rig_text

from . import inputs
from .inputs import DATA, DRIVE, RATE_HZ
from .timing import Case, Cost, command, each, program, real_time

OUT = ("--out", "out", "--overwrite")


def _pictures(count):
    return inputs.linked(inputs.to_and_fro(sorted(DRIVE.glob("image_02/data/*")), count), "pictures")


def _finished_run(frames):
    command("run", inputs.drive(frames), "--no-classes", "--out", "run")()
    return Path("run")


def start(frames):
    job = command("run", DRIVE, "--frames", frames, *OUT) if frames else command("--help")
    yield Case(job, lambda: program(sys.executable, "-c", "import numpy"))


def run(frames, *options):
    yield Case(command("run", inputs.drive(frames), *options, *OUT), real_time(frames / RATE_HZ))


def batch(count):
    drives = [inputs.drive(10, f"drive{number}") for number in range(count)]

    def one_by_one():
        return Cost(*map(sum, zip(*(command("run", drive, *OUT)() for drive in drives), strict=True)))

    def job():
        shutil.rmtree("results", ignore_errors=True)
        return command("batch", *drives, "--out", "results")()

    yield Case(job, lambda: one_by_one)


def new_rig(side, verb, board):
    def job():
        """Another mounting height each time, so that no cache has it."""
        height = 0.2 + int.from_bytes(os.urandom(4), "little") / 2**33
        scanner = {"name": "front", "position": [0, 0, height], "layers": 1, "beams": 720, "range": [0.1, 12]}
        rig = gridfuse.Rig.from_dict({"grid": {"resolution": 0.1, "size": [side, side]}, "sensor": [scanner]})
        Path("rig.toml").write_text(rig_text(rig))
        return command(verb, "rig.toml", "--board", board, "--out", "out")()

    yield Case(job)


def render(frames):
    yield Case(command("render", _finished_run(frames), "--out", "film.mp4", "--overwrite"))


def view(frames):
    from gridfuse.display import Display
    from gridfuse.display.recorded_feed import RecordedFeed
    from gridfuse.finished_run import FinishedRun

    def fetch(number):
        browser.request("GET", f"/frame?t={number / RATE_HZ}")
        answer = browser.getresponse()
        assert answer.read() and answer.status == 200

    feed = RecordedFeed(FinishedRun(_finished_run(frames)))
    with Display(feed, port=0) as display, closing(HTTPConnection(urlsplit(display.url).netloc)) as browser:
        yield Case(each(fetch, range(frames)), real_time(frames / RATE_HZ))


def classify(count):
    yield Case(command("classify", _pictures(count)))


def segment(count):
    yield Case(command("segment", _pictures(count), *OUT))


def map_drive(frames):
    drive, numbers = inputs.drive(frames), itertools.count()
    yield Case(lambda: command("map", drive, "--out", f"map{next(numbers)}")(), real_time(frames / RATE_HZ))


def localise(frames):
    command("run", inputs.drive(inputs.FRAMES, "earlier"), "--no-classes", "--results", "all/4", "--out", "map")()
    job = command("localise", inputs.drive(frames), "--map", "map", "--start", "0,0,0", *OUT)
    yield Case(job, real_time(frames / RATE_HZ))


def localise_by_markings(frames):
    streets = DATA / "vision/osm-karlsruhe" / f"{DRIVE.name}.osm"
    yield Case(command("localise", DRIVE, "--map", streets, "--frames", frames, *OUT), real_time(frames / RATE_HZ))
