"""Readers and listeners under a cap on memory and time. Each cap is in a child process, which may not survive it."""

import asyncio
import bz2
import json
import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import lz4.frame
import pytest
import zstandard
from aiohttp import web

from edge.fuzz import decoders
from edge.tests.builds import need
from gridfuse.display import guarded_server
from gridfuse.sources.ros import storage
from gridfuse.sources.unpacking import PastLimit, decompressed
from host.fuzz.run import SAMPLES
from host.tests.past_limits import CASES

ROOT = Path(__file__).parents[2]
TURNS = 12


def child(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True, timeout=900)


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    done = child("-m", "host.tests.past_limits", tmp_path_factory.mktemp("past"))
    assert done.returncode == 0, done.stderr[-3000:]
    return {name: rest for name, *rest in map(json.loads, done.stdout.splitlines())}


@pytest.mark.parametrize("name", CASES)
def test_what_is_past_a_limit_is_refused_with_its_file_and_cause(outcomes, name):
    kind, text = outcomes[name]
    assert kind == "refused", text
    assert Path(name).name in text and re.search(CASES[name][2], text), text
    assert len(text) < 2000


def test_damaged_input_is_read_or_refused(tmp_path):
    done = child("-m", "host.fuzz.run", tmp_path, "--seed", 0, "--turns", TURNS)
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    assert f"{TURNS * len(SAMPLES)} inputs to {len(SAMPLES)} samples, 0 faults" in done.stdout


def test_the_caps_catch_a_crash_a_swelling_and_a_hang():
    script = """if True:
        from host.fuzz import capped
        capped.SECONDS = 1
        for read in (lambda: {}[0], lambda: bytearray(1 << 30), lambda: [0 for _ in iter(int, 1) if False]):
            print(*capped.attempt(read))
    """
    faults = [line.split()[:2] for line in child("-c", script).stdout.splitlines()]
    assert faults == [["fault", kind] for kind in ("KeyError", "MemoryError", "_Overtime")]


def test_the_decoders_in_c_survive_a_short_search(tmp_path):
    need("clang")
    assert decoders.fuzz(tmp_path, "-seed=1", "-runs=3000") == 0


@pytest.mark.parametrize("method", ["bz2", "lz4", "zstd"])
def test_a_block_is_unpacked_up_to_its_limit_and_as_far_as_it_goes(method, monkeypatch):
    data = b"".join(bytes([number]) * 30_000 for number in range(100))
    packed = {"bz2": bz2, "lz4": lz4.frame, "zstd": zstandard}[method].compress(data)
    assert decompressed(method, packed, len(data)) == data
    assert data.startswith(decompressed(method, packed[: len(packed) // 2], len(data)))
    with pytest.raises(PastLimit, match="limit of 2 MiB"):
        decompressed(method, packed, len(data) - 1)
    monkeypatch.setattr("gridfuse.sources.unpacking._KEPT_BYTES", 1)
    assert decompressed(method, packed, len(data)) == data


def test_chunks_that_overlap_in_time_are_held_only_up_to_a_limit(monkeypatch):
    monkeypatch.setattr(storage, "MAX_OVERLAP_BYTES", 3 << 20)

    def merged(starts):
        return storage.in_time_order(starts, lambda place: [storage.Message(place, "/scan", bytes(1 << 20))])

    assert len(list(merged((place, place) for place in range(10)))) == 10
    with pytest.raises(storage.Damage, match="byte 5: more than the limit of 3 MiB overlaps it"):
        list(merged((0, place) for place in range(1, 10)))


def status_of(server, path="/", method="GET"):
    with closing(HTTPConnection("127.0.0.1", urlsplit(server.url).port, timeout=60)) as connection:
        connection.request(method, path)
        return connection.getresponse().status


def test_idle_connections_give_way_and_only_short_gets_are_answered():
    async def answer(*_):
        return web.Response()

    with closing(guarded_server.GuardedServer("test", answer, "127.0.0.1", 0)) as server, ExitStack() as stack:
        place = "127.0.0.1", urlsplit(server.url).port
        idle = [stack.enter_context(socket.create_connection(place, 60)) for _ in range(guarded_server.MAX_CONNECTIONS)]
        assert [status_of(server) for _ in range(2)] == [200, 200]
        assert idle[0].recv(1) == b""
        assert (status_of(server, "/" + "a" * 8200), status_of(server, method="POST")) == (400, 405)


def test_requests_past_the_limit_are_turned_away_at_once(monkeypatch):
    monkeypatch.setattr(guarded_server, "MAX_REQUESTS", 2)
    begun, finish = threading.Semaphore(0), threading.Event()

    async def answer(*_):
        begun.release()
        await asyncio.to_thread(finish.wait, 60)
        return web.Response()

    with closing(guarded_server.GuardedServer("test", answer, "127.0.0.1", 0)) as server, ThreadPoolExecutor(2) as pool:
        slow = [pool.submit(status_of, server) for _ in range(2)]
        assert all(begun.acquire(timeout=60) for _ in slow)
        assert status_of(server) == 429
        finish.set()
        assert [*(request.result() for request in slow), status_of(server)] == [200] * 3
