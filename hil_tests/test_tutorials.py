"""The tutorials that use an emulator, run from their own pages."""

import json
from pathlib import Path

import pytest
from PIL import Image

from host.tests.tutorials import follow


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def test_the_robot_tutorial():
    follow("tutorial-robot.md")
    assert summary("chip")["link"]["board"] == "stm32f405"
    assert summary("chip")["most_objects"] == 2
    assert any(
        e["first_frame"] <= 35 <= e["last_frame"] for e in summary("desk")["alerts"]["episodes"]
    )  # the picture's


def test_the_vehicle_tutorial():
    follow("tutorial-vehicle.md")
    assert summary("orin")["link"]["board"] == "jetson-orin"
    assert summary("orin")["grid_sha256"] == summary("desk")["grid_sha256"]
    with Image.open("desk.png") as picture:
        assert picture.height > 700  # the camera's view is on top
