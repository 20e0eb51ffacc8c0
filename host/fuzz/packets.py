"""What listeners and links are sent, with a file for each packet or request. Its sockets stay on loopback."""

import atexit
import socket
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from gridfuse.display.recorded_feed import RecordedFeed
from gridfuse.display.server import Display
from gridfuse.finished_run import FinishedRun
from gridfuse.lanes import open_lane_map
from gridfuse.lanes.server import LaneServer
from gridfuse.links import codec
from gridfuse.links.answers import raise_if_refused, result_of
from gridfuse.links.handshake import accept_welcome
from gridfuse.sources.live.address import parse
from gridfuse.sources.live.ibeo import Ibeo
from gridfuse.sources.packets.velodyne import VelodyneDecoder
from gridfuse.v2x import geonet
from gridfuse.v2x.cam import encode_cam
from gridfuse.v2x.cpm import encode_cpm
from gridfuse.v2x.denm import encode_roadworks
from gridfuse.v2x.inbox import Inbox
from gridfuse.v2x.messages import Origin, Thing
from gridfuse_codegen import __version__, wire
from host.fuzz.recordings import finished_run, written
from host.tests import captures, live_sensors
from host.tests.recordings import rig_of
from host.tests.street_maps import town, write_osm

LOOPBACK = "127.0.0.1"


def as_files(folder, packets, receive):
    files = [written(folder / f"{number}.packet", packet) for number, packet in enumerate(packets)]
    return lambda: receive([file.read_bytes() for file in files])


def v2x(folder):
    car = Origin(9, 5, 600_000_000_000, (45.2, 5.8), 90.0, 10.0)
    things = [Thing(number, car.time_ms, 5 + 2j, 1j, class_name="car") for number in range(2)]

    def receive(packets):
        inbox = Inbox(0)
        for packet in packets:
            inbox.take(packet, car.time_ms, car.degrees)

    packets = [
        geonet.single_hop(car, geonet.CAM_PORT, encode_cam(car, (4.5, 1.8), with_history=True)),
        geonet.single_hop(car, geonet.CPM_PORT, encode_cpm(car, things, len(things))[0]),
        geonet.to_circle(car, 0, 500, geonet.DENM_PORT, encode_roadworks(car, 1, 10, False)),
    ]
    return as_files(folder, [*packets, b"\x12\0\5\1\x03\x80%c" % len(packets[0][4:]) + packets[0][4:]], receive)


def velodyne(folder, model):
    def receive(packets):
        decoder = VelodyneDecoder()
        for number, packet in enumerate(packets):
            decoder.feed(packet, number / 1000)
        decoder.finish()

    return as_files(folder, [packet for packet, _ in captures.velodyne_packets(model, 0.05, 175)[:4]], receive)


def ibeo(folder):
    def receive(packets):
        with socket.create_server((LOOPBACK, 0)) as server:
            driver = Ibeo(parse(f"ibeo:{LOOPBACK}:{server.getsockname()[1]}"), None)
            driver.open()
            with server.accept()[0] as sensor:
                sensor.recv(1024)
                sensor.sendall(b"".join(packets)[: 1 << 15])
                driver.read()
            driver.close()

    scan = live_sensors.ibeo_scan(1, live_sensors.ibeo_arc(live_sensors.ibeo_wall)[:12])
    return as_files(folder, [scan, live_sensors.ibeo_message(0x2030, b"\1\0\0\0")], receive)


def link(folder):
    rig = rig_of({})

    def packet(message, tail=b"", **values):
        return codec.pack(message, 1, 0, tail, **dict.fromkeys((field.name for field in message.fields), 0) | values)

    def receive(packets):
        """As the client does, it passes over those that are cut short or of another kind."""
        welcome, result, done, failed = parts = [codec.unpack(each, has_crc=False) for each in packets]
        kinds = [part and part.is_whole and part.message for part in parts]
        if kinds == [wire.WELCOME, wire.RESULT, wire.DONE, wire.FAILED]:
            result_of([result, done], accept_welcome(welcome, rig), 0, None)
            raise_if_refused(failed, rig)

    edge = {"protocol": wire.PROTOCOL_VERSION, "rig_hash": rig.digest, "offered": wire.EVERY_RESULT}
    edge |= {"width": 128, "height": 128, "cell_bytes": 1, "chunk_bytes": wire.SMALL_CHUNK_BYTES, "window": 1}
    packets = [
        packet(wire.WELCOME, f"host\0none\0{__version__}\0".encode(), **edge),
        packet(wire.RESULT, b"\xff\1" * 64, which=wire.GRID.bit, runs=1),
        packet(wire.DONE, given=wire.GRID.bit),
        packet(wire.FAILED, reason=wire.REASONS.index(wire.LOST)),
    ]
    return as_files(folder, packets, receive)


def requests_to(server, folder, paths):
    """A request may be refused, but is never the server's failure."""
    atexit.register(server.close)
    port = urlsplit(server.url).port

    def ask(requests):
        for request in requests:
            with socket.create_connection((LOOPBACK, port), timeout=60) as client, suppress(ConnectionError):
                client.sendall(b"GET /%b HTTP/1.1\r\nHost: %b:%d\r\n\r\n" % (request, LOOPBACK.encode(), port))
                status = client.recv(1 << 16)[9:12]
                assert not status.startswith(b"5"), f"the server answers {status}"

    return as_files(folder, paths, ask)


def lane_server(folder):
    server = LaneServer(open_lane_map(file := write_osm(folder / "town.osm", town(1))), LOOPBACK)
    file.unlink()
    queries = ["x=1&y=-2.5&radius=60", "lat=49.0&lon=8.4&radius=60", "bbox=8.39,48.99,8.41,49.01"]
    return requests_to(server, folder, [f"lanes?{query}" for query in queries])


def display(folder):
    feed = RecordedFeed(FinishedRun(finished_run(folder.with_name(f"{folder.name}-shown"))))
    return requests_to(Display(feed, LOOPBACK, 0), folder, ["frame?t=0.1&shown=0&camera=0"])


SAMPLES = {
    "v2x": v2x,
    "vlp-16": partial(velodyne, model="VLP-16"),
    "hdl-64": partial(velodyne, model="HDL-64E S2"),
    "ibeo": ibeo,
    "link": link,
    "lane-server": lane_server,
    "display": display,
}
