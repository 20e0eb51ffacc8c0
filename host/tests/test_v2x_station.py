import cmath
import json
import math
import os
import socket
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pynmea2
import pytest
from pyproj import Geod
from typer.testing import CliRunner

from gridfuse import GridfuseError, Rig
from gridfuse.cli import app
from gridfuse.evaluation.v2x_scenario import START, Street
from gridfuse.object_risk import raised
from gridfuse.presets import load_preset
from gridfuse.results import CLASSES, Alert, Grid, Risk, Scene, TrackedObject
from gridfuse.rig_text import rig_text
from gridfuse.sinks.objects_jsonl import object_record
from gridfuse.sources.motion.gps import SerialGps
from gridfuse.sources.transforms import from_rpy
from gridfuse.v2x import Station, geonet, inbox, with_options
from gridfuse.v2x.cam import decode_cam, encode_cam
from gridfuse.v2x.cpm import decode_cpm, encode_cpm
from gridfuse.v2x.denm import decode_denm, encode_roadworks
from gridfuse.v2x.geodesy import Tie
from gridfuse.v2x.messages import Origin, Thing, its_time
from gridfuse.v2x.schedule import CpmSchedule

HERE = (45.2180312, 5.8071045)
EARTH = Geod(ellps="WGS84")
GRID = Grid(np.zeros((16, 16), np.int8), (0.0, 0.0), 0.2, 0.1)
CALM = Risk((0.0,) * 12, None, Alert.NONE, 1.25)
SPREAD = ((0.01, 0.0), (0.0, 0.01))
FOOTPRINT = (-2.25, 2.25, -0.9, 0.9)


def rig_with(**v2x):
    return with_options(load_preset("vlp16"), **v2x)


def scene_at(seconds, objects=(), x=0.0, risk=CALM, **more):
    pose = more.pop("pose", from_rpy((x, 0, 0)))
    return Scene(START + seconds, pose, GRID, tuple(objects), risk=risk, absent=frozenset({"filtered"}), **more)


def tracked(number, x, y, vx=0.0, vy=0.0, length=0.5, age=2.0):
    return TrackedObject(number, x, y, vx, vy, length, min(length, 1.8), 0.0, age, 1.0, SPREAD, SPREAD)


def origin_at(seconds, station=9, degrees=HERE):
    return Origin(station, 15, its_time(START + seconds), degrees)


def cpm_of(seconds, *things, **origin):
    """Each thing is (position, velocity, length), as east + i north."""
    at = origin_at(seconds, **origin)
    listed = [Thing(n, at.time_ms, p, v, 0, size, 0.5, 0.05, 0.1, 2) for n, (p, v, size) in enumerate(things)]
    return geonet.single_hop(at, geonet.CPM_PORT, encode_cpm(at, listed, len(listed))[0])


def denm_of(seconds, degrees, cancel=False):
    at = origin_at(seconds, degrees=degrees)
    return geonet.to_circle(at, 0, 500, geonet.DENM_PORT, encode_roadworks(at, 1, 10, cancel))


def east_of_here(metres):
    return EARTH.fwd(*HERE[::-1], 90, metres)[1::-1]


class Air:
    """A radio on loopback."""

    def __init__(self, opened):
        self._opened = opened
        self.socket = opened.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        self.socket.bind(("127.0.0.1", 0))
        self.socket.settimeout(0.02)
        self.port = self.socket.getsockname()[1]

    def station(self, rig, live=False):
        return self._opened.enter_context(closing(Station(rig, live)))

    def vehicle(self):
        """It starts HERE, facing east."""
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            self._vehicle = probe.getsockname()
        listen = self._vehicle[1]
        return self.station(rig_with(listen=listen, position=HERE, heading_deg=90, station_type="car", station_id=2))

    def deliver(self, *packets):
        for packet in packets:
            self.socket.sendto(packet, self._vehicle)

    def heard(self, port):
        packets = []
        with suppress(TimeoutError):
            while True:
                packets.append(geonet.unpacked(self.socket.recv(4096)))
        return [packet.message for packet in packets if packet.port == port]


@pytest.fixture
def air():
    with ExitStack() as opened:
        yield Air(opened)


def test_the_table_leaves_the_digest_alone_and_loads_back(tmp_path):
    rig = rig_with(send="radio.local:47101", listen=47102, position=HERE, heading_deg=10)
    assert rig.digest == load_preset("vlp16").digest
    (tmp_path / "rig.toml").write_text(rig_text(rig))
    assert Rig.load(tmp_path / "rig.toml") == rig


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"send": "127.0.0.1:1"}, "need the station's place"),
        ({"position": HERE}, "needs heading_deg"),
        ({"position": (95, 0), "heading_deg": 0}, "position"),
        ({"gps": "/dev/ttyS0", "listen": "127.0.0.1"}, "HOST:PORT"),
        ({"gps": "absent.nmea"}, "no such GPS"),
    ],
)
def test_mistakes_are_named(table, cause):
    with pytest.raises(GridfuseError, match=cause):
        Station(rig_with(**table))


@pytest.mark.parametrize("degrees", [HERE, (0.0, 0.0), (-33.9, 151.2), (78.2, 15.6), (-16.8, 179.9999)])
def test_geodesy_agrees_with_proj(degrees):
    tie = Tie(1000 - 200j, degrees, cmath.rect(1, 0.4))
    for bearing in range(5, 360, 50):
        longitude, latitude, back = EARTH.fwd(*degrees[::-1], bearing, 1500)
        way = cmath.rect(1, math.radians(90 - bearing)) / tie.x_axis
        assert EARTH.inv(longitude, latitude, *tie.degrees_at(tie.point + 1500 * way)[::-1])[2] < 0.002
        there = tie.at((latitude, longitude))
        assert abs(there.point - tie.point - 1500 * way) < 0.002
        assert abs(way * there.x_axis - cmath.rect(1, math.radians(-90 - back))) < 1e-5


def times_of(reports):
    return [report.time_ms - its_time(START) for report in reports]


def test_objects_go_out_by_the_inclusion_rules(air):
    box = air.station(rig_with(send=air.port, position=HERE, heading_deg=0))
    for n in range(53):
        t = n / 25
        cars = [tracked(2, 15 * t, 9, 15, length=4), tracked(3, 2 * t, 5, 2 if t < 1.3 else 3, length=4)]
        box.write(n, scene_at(t, [tracked(1, t, 0, 1), *cars]))
    reports = [decode_cpm(message) for message in air.heard(geonet.CPM_PORT)]
    assert min(np.diff(times_of(reports))) >= 100
    walker, fast, slow = ([r for r in reports if number in (t.id for t in r.things)] for number in (1, 2, 3))
    assert 480 <= min(np.diff(times_of(walker))) <= max(np.diff(times_of(walker))) < 600
    assert all(4 < abs(a - b) < 6 for a, b in pairwise(t.position for r in fast for t in r.things if t.id == 2))
    assert np.allclose(times_of(slow), [0, 1000, 1320], atol=100)
    assert walker[0].things[0].velocity == 1j  # x is north


@pytest.mark.parametrize("name", CLASSES)
def test_all_classes_but_motor_vehicles_go_out_twice_a_second(name):
    schedule, probabilities = CpmSchedule(10), tuple(float(each == name) for each in CLASSES)
    thing = replace(tracked(1, 0, 0, length=3), probabilities=probabilities)
    sent = [now for now in range(0, 1100, 100) if (due := schedule.due([thing], now, 100)) and due[0]]
    assert sent == ([0, 1000] if name in ("car", "truck") else [0, 500, 1000])


@pytest.mark.parametrize("period", [0.1, 0.3, 0.5])
def test_an_empty_scene_is_reported_once_a_second_at_any_pace(air, period):
    box = air.station(rig_with(send=air.port, position=HERE, heading_deg=0))
    for n in range(round(5 / period)):
        box.write(n, scene_at(n * period))
    gaps = np.diff(times_of(map(decode_cpm, air.heard(geonet.CPM_PORT))))
    assert len(gaps) >= 4 and 900 <= min(gaps) <= max(gaps) <= 1000


def test_a_vehicles_cams_follow_its_motion(air):
    car = air.station(rig_with(send=air.port, position=HERE, heading_deg=90, station_type="car"))
    for n in range(61):
        car.write(n, scene_at(n / 10, x=1.5 * min(n, 20)))
    reports = [decode_cam(message, its_time(START)) for message in air.heard(geonet.CAM_PORT)]
    gaps = np.diff(times_of(reports)).tolist()
    assert gaps.count(300) >= 5 and gaps[-2:] == [1000, 1000] and min(gaps) >= 100
    assert EARTH.inv(*reports[-1].degrees[::-1], *east_of_here(30 + 2.25)[::-1])[2] < 0.02  # the front


def test_what_was_not_looked_for_or_is_second_hand_is_not_sent(air):
    box, vehicle = air.station(rig_with(send=air.port, position=HERE, heading_deg=0)), air.vehicle()
    box.write(0, scene_at(0, [tracked(1, 5, 5)], stale=True))
    box.write(1, replace(scene_at(0.2), absent=frozenset({"objects"})))
    box.write(2, replace(scene_at(0.4), absent=frozenset()))  # no tracker
    assert air.heard(geonet.CPM_PORT) == []
    air.deliver(cpm_of(0.6, (20j, 0, 0.5)))
    box.write(3, scene := vehicle.receive(scene_at(0.6)))
    assert len(scene.objects) == 1 and [decode_cpm(m).things for m in air.heard(geonet.CPM_PORT)] == [[]]


def test_nothing_is_sent_without_a_fix_a_heading_or_a_true_survey(air, tmp_path):
    street = Street.drawn(0)
    van = air.station(street.rig("van", tmp_path, send=air.port))
    sent = []
    for n in range(100):  # the log has fixes from 0.2 s to 5.2 s
        state = street.trajectory("van").at(n / 10)
        van.write(n, scene_at(n / 10, pose=from_rpy((state.x, state.y, 0), yaw=state.yaw)))
        sent += [n] * (van.health()["position"] == "known")
    assert 3 <= sent[0] <= 4 and 76 <= sent[-1] <= 77 and "no fix" in van.notes[0]
    assert max(times_of(map(decode_cpm, air.heard(geonet.CPM_PORT)))) <= 7700

    parked = air.station(street.rig("van", tmp_path, send=air.port))
    pole = air.station(rig_with(send=air.port, position=HERE, heading_deg=0))
    pole.receive(scene_at(0))
    for n in range(1, 20):
        parked.write(n, scene_at(n / 10))
        pole.write(n, scene_at(n / 10, x=3))
    assert "disagree" in parked.health()["position"] and "left its surveyed" in pole.health()["position"]
    assert air.heard(geonet.CAM_PORT) == []


def test_the_heading_is_right_in_reverse(air, tmp_path):
    street = replace(Street.drawn(0), street_bearing_deg=30)
    log = street.rig("van", tmp_path).v2x.gps
    van = air.station(rig_with(send=air.port, gps=log))
    for n in range(10):
        van.write(n, scene_at(n / 10, x=-0.5 * n))
    body = decode_cam(air.heard(geonet.CAM_PORT)[-1], its_time(START)).things[0]
    assert math.degrees(body.yaw) == pytest.approx(60, abs=0.1)
    assert body.velocity == pytest.approx(cmath.rect(-5, body.yaw))


def test_a_serial_gps_gives_fixes_and_corrects_a_wrong_clock():
    ours, theirs = os.openpty()
    sentence = pynmea2.RMC("GP", "RMC", "150640.00,A,4513.0000,N,00548.0000,W,10.0,90.0,150625,,".split(","))  # noqa: SIM905
    with closing(SerialGps(os.ttyname(theirs), 9600)) as gps:
        deadline = time.monotonic() + 20
        while not (fix := gps.latest(math.inf)) and time.monotonic() < deadline:
            os.write(ours, b"\xb5\x62\x00$GPRMC,cut\r\n" + f"{sentence}\r\n".encode())
            time.sleep(0.02)
        assert fix == (START, pytest.approx((45 + 13 / 60, -5.8)), pytest.approx(5.1444, abs=1e-3), 0, None)
        assert 0 <= gps.now() - START < 20 and gps.latest(START - 1) is None
    os.close(ours)
    os.close(theirs)


def test_a_live_scene_is_stamped_by_the_clock_and_not_by_its_sensor(air):
    box = air.station(rig_with(send=air.port, position=HERE, heading_deg=0), live=True)
    before = time.time()
    box.write(0, scene_at(0))
    assert its_time(before - 0.3) <= decode_cpm(air.heard(geonet.CPM_PORT)[0]).time_ms <= its_time(time.time())


def test_a_box_that_starts_in_1970_waits_for_its_clock(air, monkeypatch):
    box = air.station(rig_with(send=air.port, position=HERE, heading_deg=0), live=True)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 30.0)
        box.write(0, scene_at(30 - START))
    assert box.health()["position"] == "the clock is not set" and air.heard(geonet.CPM_PORT) == []
    box.write(1, scene_at(30.1 - START))
    assert abs(decode_cpm(air.heard(geonet.CPM_PORT)[0]).time_ms - its_time(time.time())) < 60_000


def test_a_received_object_is_aged_warns_and_is_forgotten(air):
    vehicle = air.vehicle()
    vehicle.receive(scene_at(0))
    air.deliver(cpm_of(-0.3, (20 - 3j, 1.5j, 0.5)))
    own = scene_at(0.1, [tracked(1, -20, 0)], x=1)
    scene = vehicle.receive(own)
    assert scene.grid is own.grid and scene.objects[0] == own.objects[0] and scene.risk.seen_for == CALM.seen_for
    walker = scene.objects[1]
    assert (walker.x, walker.y, walker.vy) == pytest.approx((20, -2.4, 1.5), abs=0.01)
    assert json.loads(json.dumps(object_record(walker)))["remote"] == {"station": 9, "kind": "object", "delay": 0.4}
    assert scene.risk.alert == Alert.WARNING
    assert scene.risk.time_to_collision == pytest.approx((19 - 2.35 - 0.25) / 10, abs=0.05)
    assert vehicle.receive(scene_at(1.2, x=12)).objects[0].id == walker.id
    assert vehicle.receive(scene_at(1.4, x=14)).objects == ()


def test_doubles_and_the_vehicle_itself_are_left_out(air):
    vehicle = air.vehicle()
    for n in range(6):
        vehicle.receive(scene_at(n / 10, x=n))
    itself, seen, beside = (4.6 + 0.3j, 9, 2), (30 + 10j, 1j, 0.5), (30.6 + 10j, 1j, 0.5)
    own_radio = Origin(5, 5, its_time(START + 0.5), east_of_here(7.25), 90, 10)
    air.deliver(cpm_of(0.2, itself, seen, beside), cpm_of(0.3, (30.7 + 10j, 1j, 0.5), station=10))
    air.deliver(geonet.single_hop(own_radio, geonet.CAM_PORT, encode_cam(own_radio, (4.5, 1.8))))
    scene = vehicle.receive(scene_at(0.6, [tracked(1, 29.9, 10.4, 0, 1)], x=6))
    assert vehicle.health()["received"] == 3 and scene.risk == CALM
    assert len(scene.objects) == 2 and scene.objects[0].remote is None


def test_a_young_own_track_does_not_silence_the_warning(air):
    vehicle = air.vehicle()
    air.deliver(cpm_of(0, (8, -4, 0.5)))
    scene = vehicle.receive(scene_at(0, [tracked(1, 8, 0, -4, age=0.3)]))
    assert [thing.remote for thing in scene.objects] == [None] and scene.risk.alert == Alert.WARNING


def test_remote_risk_agrees_with_stepping_the_outlines_and_never_lowers():
    luck, hits = np.random.default_rng(0), 0
    edge = np.linspace(-0.5, 0.5, 60)
    outline = np.concatenate([edge + 0.5j, edge - 0.5j, 0.5 + 1j * edge, -0.5 + 1j * edge])
    exact = ((0.0, 0.0), (0.0, 0.0))
    for _ in range(60):
        x, y, vx, vy, yaw, speed, turn = luck.uniform((7, -5, -4, -2, -3, 3, -0.2), (20, 5, 4, 2, 3, 12, 0.2))
        thing = TrackedObject(1, x, y, vx, vy, 4, 1.5, yaw, 1, 1, exact, exact)
        t = np.arange(0, 3, 0.005)[:, None]
        points = (outline.real * 4 + 1.5j * outline.imag) * cmath.rect(1, yaw) + complex(x, y) + complex(vx, vy) * t
        seen = (points - speed * (np.exp(1j * turn * t) - 1) / (1j * turn)) * np.exp(-1j * turn * t)
        touching = ((abs(seen.real) <= 2.25) & (abs(seen.imag) <= 0.9)).any(axis=1)
        risk = raised(CALM, [thing], np.eye(4), (speed, 0, turn), FOOTPRINT)
        hits += touching.any()
        assert risk.time_to_collision == (pytest.approx(t[touching][0, 0], abs=0.04) if touching.any() else None)
        urgent = Risk((0.9,) * 12, 0.01, Alert.CRITICAL, 0.0)
        kept = raised(urgent, [thing], np.eye(4), (speed, 0, turn), FOOTPRINT)
        assert min(kept.probability) >= 0.9 and replace(kept, probability=urgent.probability) == urgent
    assert 15 < hits < 50


def test_bad_messages_are_dropped_and_counted(air):
    vehicle, thing = air.vehicle(), (20j, 0, 0.5)
    old = Origin(6, 5, its_time(START - 65.536), east_of_here(50))
    air.deliver(
        cpm_of(0),
        cpm_of(0),
        cpm_of(-1.1, thing),
        geonet.single_hop(old, geonet.CAM_PORT, encode_cam(old, (4, 2))),
        cpm_of(5, thing),
        cpm_of(0.1, thing, degrees=east_of_here(500)),
        cpm_of(0, thing, station=11, degrees=(-HERE[0], HERE[1] - 180)),
        cpm_of(0, (20j, 120, 0.5), station=12),
        cpm_of(0, thing, station=2),
        b"",
        cpm_of(0, thing, station=13) + bytes(3000),
    )
    assert vehicle.receive(scene_at(0)).objects == ()
    dropped = {"stale": 2, "replayed": 1, "malformed": 2, "implausible": 3, "overload": 0, "objects": 1}
    health = vehicle.health()
    assert {why: health[f"dropped_{why}"] for why in dropped} == dropped
    assert (health["received"], health["ignored"]) == (2, 1)


def test_rate_and_stations_are_limited():
    box, now = inbox.Inbox(0), its_time(START)
    for n in range(150):
        box.take(cpm_of(-n / 1000), now, HERE)
    assert (box.counts["received"], box.counts["dropped_overload"]) == (100, 50)
    for station in range(1000, 1600):
        box.take(cpm_of(0, (5, 0, 1), station=station), now, HERE)
    assert len(box.peers) == inbox.MAX_STATIONS
    box.expire(now + 4000)
    assert not box.peers and not box.entries


def test_a_cone_is_an_obstacle_until_it_is_cancelled(air):
    vehicle, place = air.vehicle(), east_of_here(12)
    vehicle.receive(scene_at(0))
    air.deliver(denm_of(-3, place))
    scene = vehicle.receive(scene_at(0.1, x=1))
    assert [(o.remote.kind, round(o.x, 1)) for o in scene.objects] == [("cone", 12)]
    assert scene.risk.alert == Alert.CRITICAL
    air.deliver(denm_of(0.1, place, cancel=True), denm_of(-3, place))
    assert vehicle.receive(scene_at(0.2, x=2)).objects == () and vehicle.health()["dropped_replayed"] == 1


def test_the_cone_command_announces_and_cancels(air):
    arguments = ["cone", "--send", f"127.0.0.1:{air.port}", "--position", "-33.8567844, 151.2152967", "--seconds", "1"]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    first, *rest = map(decode_denm, air.heard(geonet.DENM_PORT))
    assert (first.cause, first.degrees, first.expires_ms - first.time_ms) == (3, (-33.8567844, 151.2152967), 10_000)
    assert rest and all(last.cancelled and last.event == first.event and last.time_ms > first.time_ms for last in rest)


@pytest.mark.parametrize("options", [[], ["--link", "emu:smartbox", "--variant", "lossy"]])
def test_the_smartbox_warns_a_second_earlier(tmp_path, options):
    result = CliRunner().invoke(app, ["eval", "v2x", "--json", "--out", str(tmp_path / "out"), *options])
    assert result.exit_code == 0, result.exception
    scores = json.loads(result.stdout)
    assert scores["warning_gain_s"] >= 1.0 and scores["position_error_max"] <= 0.05
    assert scores["packets_lost"] > 0 and scores["lead_time_alone_s"] > 0
    assert scores["premature_frames"] == scores["self_as_object_frames"] == scores["packets_dropped"] == 0
    assert (tmp_path / "out" / "warning.png").exists()
