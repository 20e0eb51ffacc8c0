"""The display at 512² cells and 25 frames a second, in headless Chromium at a tablet's size, with no GPU.

It also runs the pipeline flat out with no display, and with browsers that ask for frames and never read them.
The exit status is 1 if the page draws fewer than 24 frames a second.
"""

import itertools
import socket
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import gridfuse
from gridfuse.display import Display, LiveFeed
from gridfuse.presets import load_preset
from gridfuse.sim import demo_source

sys.path.insert(0, str(Path(__file__).parents[2]))
from host.tests.display_scenes import chromium

RATE_HZ, SECONDS = 25, 10


def page_rate(browser, rig, scenes):
    feed, ended = LiveFeed(), threading.Event()
    feed.begin("benchmark", rig, True, dict)

    def produce():
        start = time.monotonic()
        for number, scene in enumerate(itertools.cycle(scenes)):
            if ended.wait(start + number / RATE_HZ - time.monotonic()):
                return
            feed.write(number, replace(scene, time=number / RATE_HZ))

    threading.Thread(target=produce, daemon=True).start()
    with Display(feed, port=0) as display:
        page = browser.new_page(viewport={"width": 1180, "height": 820})
        page.goto(display.url)
        page.wait_for_selector("body[data-drawn]")
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def counters():
            metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
            drawn = int(page.get_attribute("body", "data-drawn"))
            return drawn, time.monotonic(), time.process_time(), metrics["ProcessTime"]

        page.wait_for_timeout(1000)
        before = counters()
        page.wait_for_timeout(1000 * SECONDS)
        drawn, seconds, server_s, page_s = (late - early for early, late in zip(before, counters(), strict=True))
    ended.set()
    print(f"the page drew {drawn / seconds:.1f} of {RATE_HZ} frames a second")
    print(
        f"CPU time for each: {1000 * server_s / drawn:.1f} ms in the server, {1000 * page_s / drawn:.1f} ms in the page"
    )
    return drawn / seconds


def pipeline_seconds(source, stalled):
    with ExitStack() as opened:
        feed = LiveFeed() if stalled else None
        port = stalled and urlsplit(opened.enter_context(Display(feed, port=0)).url).port
        for _ in range(stalled):
            client = opened.enter_context(socket.create_connection(("127.0.0.1", port)))
            client.sendall(b"GET /frame HTTP/1.1\r\nHost: localhost\r\n\r\n")
        folder = opened.enter_context(tempfile.TemporaryDirectory())
        summary = gridfuse.run(source, folder, view=feed, speed=0, classes=False, inputs=False)
    return summary.frames / summary.timings.frames_per_s


def main():
    source = demo_source(load_preset("vlp16"))
    frames, tracker = list(source.frames()), gridfuse.Tracker(source.rig)
    source.frames = lambda: iter(frames)
    scenes = [tracker.step(frame.readings, time=frame.time, pose=frame.pose) for frame in frames]
    with chromium() as browser:
        rate = page_rate(browser, source.rig, scenes)
    alone, beside = map(min, zip(*([pipeline_seconds(source, n) for n in (0, 4)] for _ in range(5)), strict=True))
    print(f"with four stalled browsers the pipeline takes {beside / alone:.2f} times as long as with no display")
    sys.exit(rate < RATE_HZ - 1)


if __name__ == "__main__":
    main()
