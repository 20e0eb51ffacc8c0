"""The display's guard, feeds and commands, over loopback."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest

import gridfuse
from gridfuse import GridfuseError
from gridfuse.display import Display, LiveFeed
from gridfuse.display.access import Guard, is_token, new_token
from gridfuse.display.recorded_feed import RecordedFeed
from gridfuse.finished_run import FinishedRun
from gridfuse.presets import load_preset
from gridfuse.sim import demo_source
from gridfuse.sinks import colours
from gridfuse.sinks.run_mcap import McapSink
from host.tests.display_scenes import DANGER, HERE, RIG, frame_of, get, scene_at


@pytest.fixture
def feed():
    feed = LiveFeed()
    feed.begin("test", RIG, True, dict)
    return feed


def recorded(folder, times, finish=True):
    sink = McapSink(folder)
    for number, seconds in enumerate(times):
        scene = scene_at(seconds, picture=False)
        sink.write(number, replace(scene, objects=(replace(scene.objects[0], id=number), scene.objects[1])))
    if finish:
        sink.close()
    return folder


@pytest.mark.parametrize(
    "host", ["0.0.0.0", "::", "", "192.0.2.7", "box.example", "localhost.example", "127.1.example"]
)
def test_any_address_but_loopback_gets_a_token_of_its_own(host):
    one, other = Guard.of(host), Guard.of(host)
    assert is_token(one.token) and one.token != other.token
    assert one.refusal("/", {"Host": "localhost"}) and one.refusal(other.root, {"Host": "localhost"})
    assert one.refusal(one.root, {"Host": "box.example:8080"}) is None


def test_a_token_guards_every_path(feed):
    feed.write(0, scene_at(0))
    with Display(feed, port=0, token=(token := new_token())) as display:
        for path in ("/", "/frame", "/main.js", f"/{token[:-1]}/frame", f"/{token}x/", "/%C3%A9/", f"/x/{token}/"):
            status, body, _ = get(display.url, path)
            assert status == 403 and token.encode() not in body
        assert get(display.url, f"/{token}")[2]["Location"] == f"/{token}/"
        assert get(display.url, "main.js")[0] == 200 and frame_of(display.url)[0]["frame"]


def test_loopback_answers_only_its_own_names_and_pages(feed):
    assert [Guard.of(host).token for host in ("127.0.0.1", "::1", "LOCALHOST")] == [None] * 3
    with Display(feed, port=0) as display:
        own = urlsplit(display.url).netloc
        for headers in ({"Host": "localhost:9"}, {"Host": "[::1]"}, {"Origin": f"http://{own}"}):
            assert get(display.url, **headers)[0] == 200
        assert get(display.url, Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")[0] == 200
        for headers in (
            {"Host": "rebound.example"},
            {"Host": "127.0.0.1.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "empty"},
        ):
            assert get(display.url, "frame", **headers)[0] == 403
        assert [get(display.url, path)[0] for path in ("../server.py", "frame?t=nan", "frame?shown=x")] == [
            404,
            400,
            400,
        ]
        with pytest.raises(GridfuseError, match=f"cannot listen on {own}: Address already in use"):
            Display(feed, port=urlsplit(display.url).port)


def test_a_frame_holds_the_cells_objects_boxes_and_trajectories():
    feed = LiveFeed(lambda scene: {7: [np.add(HERE, [[0, 10], [3, 11]])]})
    feed.begin("test", RIG, True, dict)
    feed.write(0, scene_at(5.0, DANGER))
    feed.write(1, scene_at(5.25, DANGER, picture=False, absent=frozenset({"grid"})))
    with Display(feed, port=0) as display:
        state, (cells, picture) = frame_of(display.url)
        assert frame_of(display.url, f"shown={state['frame']['number']}")[0]["frame"] is None
    frame, (car, cone) = state["frame"], state["frame"]["objects"]
    shown = [cells.convert("RGB").getpixel(cell) for cell in ((128, 200), (100, 200), (128, 20))]
    assert shown == [colours.FREE, colours.STATIC, colours.UNKNOWN] and picture.size == (320, 200)
    assert frame["grid"]["age"] == frame["camera"]["age"] == 0.25 and frame["risk"]["alert"] == "critical"
    assert (car["x"], car["y"], car["class"], car["paths"]) == (0, 10, "car", [[[0, 10], [3, 11]]])
    left, _, right, bottom = frame["camera"]["boxes"][0]["box"]
    assert (left, right, bottom) == pytest.approx((160 - 400 / 9, 160 + 400 / 9, 100 + 300 / 9), abs=2)
    assert cone["remote"] == "cone"


def test_a_scene_is_as_old_as_its_arrival_and_rest_does_not_renew_it_for_ever(feed, monkeypatch):
    now = [100.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    feed.expect(0)
    now[0] += 1  # behind a slow disk
    feed.write(0, scene_at(0))
    assert feed.state(None)["good_for"] < 0
    feed.unchanged_at = lambda: now[0]
    assert feed.state(None)["good_for"] > 0 and (feed.state(None)["resting"], feed.state(None)["age"]) == (True, 1)
    now[0] += 2
    assert feed.state(None)["good_for"] < 0


def test_browsers_that_never_read_hold_up_neither_the_run_nor_others_nor_the_end(feed, tmp_path):
    with Display(feed, port=0) as display, closing(socket.socket()) as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", urlsplit(display.url).port))
        stalled.sendall(b"GET /main.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1500)
        stalled.sendall(b"GET /frame HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20)
        summary = gridfuse.run(demo_source(load_preset("zoe")), tmp_path, frames=20, view=feed, speed=0)
        state, _ = frame_of(display.url)
        display.close()
    assert (summary.frames, summary.dropped, state["health"]["link"]["frames"]) == (20, 0, 20)
    assert (state["halt"], state["good_for"]) == ("The run has ended", 0)
    assert state["frame"]["seconds"] == pytest.approx(19 / 25)


@pytest.mark.parametrize("finish", [True, False])
def test_seeking_finds_every_frame_through_loops_gaps_and_a_missing_end(tmp_path, finish):
    times = [*np.arange(20) / 10, *np.arange(5) / 10, 900.0, 900.0, 900.1, 950.0]
    run = FinishedRun(recorded(tmp_path, times, finish))
    assert [run.scene(n).objects[0].id for n in reversed(range(len(times)))] == list(reversed(range(len(times))))
    assert run.times == pytest.approx([scene.time for scene in run.scenes()])
    with Display(RecordedFeed(run), port=0) as display:
        for seconds, number in ((-3, 0), (0.75, 7), (2.15, 21), (1e9, len(times) - 1)):
            state, _ = frame_of(display.url, f"t={seconds}")
            assert [(o["id"], o["remote"]) for o in state["frame"]["objects"]] == [(number, None), (2**30 + 3, "cone")]
            assert state["duration"] < 5


def test_a_damaged_chunk_is_named_and_the_rest_still_plays(tmp_path):
    path = recorded(tmp_path, np.arange(30) / 10) / "run.mcap"
    content = bytearray(path.read_bytes())
    content[200:300] = bytes(100)
    path.write_bytes(content)
    with Display(RecordedFeed(FinishedRun(tmp_path)), port=0) as display:
        status, body, _ = get(display.url, "frame?t=0")
        assert status == 500 and b"frame 0 is corrupt" in body
        assert frame_of(display.url, "t=2")[0]["frame"]["number"] == 20


def test_the_command_serves_on_loopback_until_it_is_stopped(tmp_path):
    command = [sys.executable, "-m", "gridfuse", "view", recorded(tmp_path, [0.0, 0.1]), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            url = viewer.stdout.readline().split()[1]
            assert url.startswith("http://127.0.0.1:") and frame_of(url, "t=1")[0]["frame"]["number"] == 1
        finally:
            viewer.send_signal(signal.SIGTERM)
    assert viewer.returncode == 0
