"""The threads between the link and the sinks."""

import threading
from contextlib import closing
from types import SimpleNamespace

from gridfuse.sinks.background import BackgroundSinks


def test_a_scene_is_finished_while_the_one_before_is_written():
    second_finished, seen = threading.Event(), []

    def finish(scene):
        if scene == "b":
            second_finished.set()
        if scene == "c":
            raise ValueError("no classes")
        return scene.upper()

    def write(number, scene):
        seen.append((number, scene, second_finished.wait(60)))

    with closing(BackgroundSinks([SimpleNamespace(write=write, close=list)], finish)) as sinks:
        for number, scene in enumerate("abcd"):
            sinks.write(number, scene)
    assert seen == [(0, "A", True), (1, "B", True), (2, "c", True), (3, "D", True)]
    assert str(sinks.failure) == "no classes"
