"""The page in headless Chromium."""

import io
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

from gridfuse.display import Display, LiveFeed, live_feed
from gridfuse.display.access import new_token
from gridfuse.display.recorded_feed import RecordedFeed
from gridfuse.finished_run import FinishedRun
from gridfuse.sinks import colours
from gridfuse.sinks.run_mcap import McapSink
from host.tests.display_scenes import DANGER, HERE, NASTY, RIG, chromium, scene_at

expect.set_options(timeout=30_000)
HEALTH = {"link": {"name": "local", "dropped": 2}, "sensors": {NASTY: {"silent": True}}}
AMBER = 255, 178, 30


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def opened(browser, url, width=800, height=600):
    """No script may fail, and nothing may be asked of another server."""
    with closing(browser.new_page(viewport={"width": width, "height": height})) as page:
        errors, asked = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(url)
        yield page
        assert not errors and all(each.startswith(url) for each in asked)


def live(monkeypatch, patience=600.0, trajectories=None):
    """A scene stays fresh for long, so that a busy machine does not decide the test."""
    monkeypatch.setattr(live_feed, "LEAST_PATIENCE_S", patience)
    feed = LiveFeed(trajectories)
    feed.begin(NASTY, RIG, True, lambda: HEALTH)
    return feed


def where(element, colour):
    """The columns and rows that have the colour on the screen, as shares of the element's size."""
    pixels = np.array(PIL.Image.open(io.BytesIO(element.screenshot())).convert("RGB"), int)
    rows, columns = np.nonzero(np.abs(pixels - colour).max(axis=2) < 6)
    return columns / pixels.shape[1], rows / pixels.shape[0]


def expect_level(page, level):
    expect(page.locator("body")).to_have_attribute("data-level", level)


@pytest.mark.parametrize("size", [(1024, 768), (768, 1024), (1920, 1080)])
def test_everything_shows_and_fits(browser, monkeypatch, size):
    feed = live(monkeypatch, trajectories=lambda scene: {7: [np.add(HERE, [[0, -2], [0, -9]])]})
    feed.write(0, scene_at(0, DANGER, silent=(NASTY,)))
    with Display(feed, port=0, token=new_token()) as display, opened(browser, display.url, *size) as page:
        expect(page.locator("#alert")).to_have_text("DANGER: collision in 0.8 s")
        expect(page.locator("#objects td")).to_have_text(
            ["7 car", "10.0 m", "11 km/h", "V2X 3 cone", "17.0 m", "0 km/h"]
        )
        expect(page.locator("#health span")).to_have_text(["Link: local, 2 dropped", f"{NASTY}: silent"])
        expect(page.locator("#title")).to_have_text(NASTY)
        assert page.locator("img").count() == 0 and page.locator("#player").is_hidden()
        for name in ("banner", "grid", "camera", "risk", "health", "closer"):
            box = page.locator(f"#{name}").bounding_box()
            assert box["x"] + box["width"] <= size[0] and box["y"] + box["height"] <= size[1]
            assert min(box["width"], box["height"]) >= {"health": 20, "closer": 44, "banner": 60}.get(name, 140)
        grid = page.locator("#grid")
        wall, red = where(grid, colours.STATIC), where(grid, (204, 0, 0))
        assert np.median(wall[0]) < 0.45 and np.median(wall[1]) < 0.58, "the wall is ahead and on the left"
        assert (red[1] < 0.5).any() and (red[1] > 0.62).any(), "the car is ahead, and its trajectory behind"
        assert len(where(page.locator("#camera"), (0, 0, 255))[0]) > 10_000
        assert len(where(page.locator("#camera"), (204, 0, 0))[0]) > 50
        curve = where(page.locator("#risk"), (255, 69, 80))
        assert curve[1][curve[0] > 0.6].max() < 0.2 < 0.7 < curve[1][curve[0] < 0.3].min()


def test_it_goes_stale_when_the_server_dies_and_recovers_with_the_next(browser, monkeypatch):
    feed = live(monkeypatch)
    feed.write(0, scene_at(0))
    with Display(feed, port=0) as display, opened(browser, display.url) as page:
        expect_level(page, "none")
        expect(page.locator("#veil")).to_have_css("opacity", "0")
        feed.write(1, scene_at(0.1, stale=True))
        expect_level(page, "stale")
        feed.write(2, scene_at(0.2))
        monkeypatch.setattr(live_feed, "LONGEST_REST_S", 600)
        feed.unchanged_at = time.monotonic
        expect(page.locator("#alert")).to_have_text("Standby: nothing moves")
        display.close()
        expect(page.locator("#why")).to_have_text("No connection to gridfuse")
        expect(page.locator("#veil")).to_have_css("opacity", "1")
        feed = live(monkeypatch)
        feed.write(0, scene_at(0, DANGER))
        with Display(feed, port=urlsplit(display.url).port):
            expect_level(page, "critical")


def test_it_goes_stale_after_a_sleep_before_any_answer_comes(browser, monkeypatch):
    feed = live(monkeypatch)
    feed.write(0, scene_at(0))
    with Display(feed, port=0) as display, opened(browser, display.url) as page:
        expect_level(page, "none")
        # As on a tablet that slept: only the wall clock has moved on.
        page.evaluate("""() => {
            const now = Date.now;
            Date.now = () => now() + 3600e3;
            window.fetch = () => new Promise(() => {});
        }""")
        expect_level(page, "stale")
        expect(page.locator("#detail")).to_contain_text("This is 36")


def test_it_goes_stale_when_results_stop_even_if_its_script_has_stopped_too(browser, monkeypatch):
    feed = live(monkeypatch)
    state = feed.state
    monkeypatch.setattr(feed, "state", lambda packet: state(packet) | {"good_for": 2.0})
    feed.write(0, scene_at(0))
    with Display(feed, port=0) as display, opened(browser, display.url) as page:
        page.evaluate("""async () => {
            while (document.body.dataset.level !== "none") await new Promise((go) => setTimeout(go, 10));
            for (let timer = setTimeout(() => {}); timer; timer--) clearInterval(timer);
            window.fetch = Response.prototype.arrayBuffer = () => new Promise(() => {});
        }""")
        expect(page.locator("#veil")).to_have_css("opacity", "1")
        assert len(where(page.locator("main"), AMBER)[0]) > 3000
        expect(page.locator("#banner")).to_have_css("opacity", "0")


def test_a_recording_plays_pauses_and_seeks(browser, tmp_path):
    with closing(McapSink(tmp_path)) as sink:
        for number in range(100):
            sink.write(number, scene_at(number / 2, picture=False))
    with Display(RecordedFeed(FinishedRun(tmp_path)), port=0) as display, opened(browser, display.url) as page:
        body, play = page.locator("body"), page.locator("#play")
        expect(page.locator("#clock")).to_contain_text("/ 0:49.5")
        play.click()
        expect(play).to_have_text("Play")
        for seconds, number in (("40.1", "80"), ("3", "6"), ("49", "98")):
            page.locator("#seek").fill(seconds)
            expect(body).to_have_attribute("data-frame", number)
        page.wait_for_timeout(700)
        assert body.get_attribute("data-frame") == "98"
        play.click()
        expect(body).to_have_attribute("data-frame", "99")
        expect(play).to_have_text("Play")
