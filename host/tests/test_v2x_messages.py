import cmath
import os
import random
import subprocess
from importlib.resources import files
from pathlib import Path

import asn1tools
import dpkt
import pytest

from gridfuse.v2x import cpm, geonet, uper
from gridfuse.v2x.cam import decode_cam, encode_cam
from gridfuse.v2x.denm import decode_denm, encode_roadworks
from gridfuse.v2x.inbox import Inbox
from gridfuse.v2x.messages import Origin, Thing, its_time
from host.tests import etsi

NOW = its_time(1_750_000_000)
CAR = Origin(77, 5, NOW, (-33.8567844, 151.2152967), 271.3, 13.89)
POLE = Origin(4_000_000_000, 15, NOW, (45.2180312, -5.8071045))
CLASSES = ("pedestrian", "crowd", "car", "truck", "two_wheeler", "misc", None)
THINGS = [
    Thing(n, NOW, complex(12.34, -5.67) * n, 1.5 - 0.25j, 0.5, 4.2, 1.8, 0.1, 0.2, 0.7, 0.9, name, 0.8)
    for n, name in enumerate(CLASSES, 1)
]


@pytest.fixture(scope="module")
def data():
    if not os.environ.get("GRIDFUSE_DATA"):
        pytest.skip("GRIDFUSE_DATA does not name the folder with ETSI's modules and the capture")
    return Path(os.environ["GRIDFUSE_DATA"]) / "v2x"


@pytest.fixture(scope="module")
def cpm_modules(data):
    return etsi.parsed(data / "asn1", "cpm")


def any_value(spec, luck):
    spec = uper._resolved(spec)
    members = [member for member in spec.get("members", ()) if member]
    match spec["type"]:
        case "INTEGER":
            bounds = spec["restricted-to"][0]
            return luck.choice([*bounds, luck.randint(*bounds)])
        case "BOOLEAN":
            return luck.random() < 0.5
        case "OCTET STRING":
            return luck.randbytes(luck.choice([1, 127, 128, 300]))
        case "SEQUENCE OF":
            return [any_value(spec["element"], luck) for _ in range(spec["size"][0][0] + luck.randrange(3))]
        case "SEQUENCE":
            return {m["name"]: any_value(m, luck) for m in members if not m.get("optional") or luck.random() < 0.6}
        case "CHOICE":
            member = luck.choice(members)
            return member["name"], any_value(member, luck)
    return None


def test_the_codec_agrees_with_asn1tools_on_every_type():
    text = (files("gridfuse.v2x") / "its.asn").read_text()
    peer, luck = asn1tools.compile_string(text, "uper"), random.Random(0)
    for name, spec in uper.types().items():
        for _ in range(10 * (spec["type"] != "NULL")):
            value = any_value(spec, luck)
            assert uper.encode(name, value) == peer.encode(name, value)
            assert uper.decode(name, peer.encode(name, value), whole=True) == value


def test_fields_of_a_later_version_are_passed_over():
    later = asn1tools.compile_string(
        """M DEFINITIONS AUTOMATIC TAGS ::= BEGIN Byte ::= INTEGER (0..255)
        Cause ::= SEQUENCE { code Byte, detail Byte, ..., one Byte OPTIONAL, [[ two OCTET STRING ]] }
        Situation ::= SEQUENCE { quality INTEGER (0..7), cause Cause, linkedCause Cause OPTIONAL, z NULL OPTIONAL, ... }
        END""",
        "uper",
    )
    known = {"quality": 1, "cause": {"code": 3, "detail": 4}, "linkedCause": {"code": 5, "detail": 6}}
    sent = later.encode("Situation", known | {"cause": known["cause"] | {"one": 9, "two": bytes(200)}})
    assert uper.decode("Situation", sent) == known


def test_a_number_out_of_range_is_not_sent():
    with pytest.raises(ValueError, match=r"3602 is not in 0\.\.3601"):
        uper.encode("Angle", {"value": 3602, "error": 1})


@pytest.mark.parametrize("origin", [CAR, POLE])
def test_cpms_decode_with_the_full_modules(cpm_modules, origin):
    codec = etsi.compiled(cpm_modules)
    (ours,) = cpm.encode_cpm(origin, THINGS, 9, sensors=2)
    message, containers = etsi.decode_cpm(codec, ours)
    assert codec.encode("CollectivePerceptionMessage", message) == ours
    for wrapped in message["payload"]["cpmContainers"]:
        number = wrapped["containerId"]
        assert codec.encode(etsi.CONTAINERS[number], containers[number]) == wrapped["containerData"]
    assert message["header"] == {"protocolVersion": 2, "messageId": 14, "stationId": origin.station}
    management = message["payload"]["managementContainer"]
    assert management["referenceTime"] == NOW
    assert management["referencePosition"]["longitude"] == round(origin.degrees[1] * 1e7)
    assert containers[2] == {} if origin.roadside else containers[1]["orientationAngle"]["value"] == 2713
    assert [sensor["sensorType"] for sensor in containers[3]] == [2, 2]
    assert containers[5]["numberOfPerceivedObjects"] == 9
    objects = containers[5]["perceivedObjects"]
    assert [o["position"]["yCoordinate"]["value"] for o in objects] == [-567 * n for n in range(1, 8)]
    first = objects[0]
    assert first["velocity"][1]["xVelocity"] == {"value": 150, "confidence": 40}
    assert (first["objectDimensionX"]["value"], first["objectDimensionY"]["value"]) == (42, 18)
    assert (first["angles"]["zAngle"]["value"], first["objectAge"]) == (286, 700)
    assert first["classification"] == [{"objectClass": ("vruSubClass", ("pedestrian", 0)), "confidence": 80}]
    assert not any("classification" in vehicle for vehicle in objects[2:4])


def test_a_class_without_a_confidence_is_not_taken_as_certain():
    assert cpm._class([{"kind": ("vehicle", 5), "confidence": 101}]) == ("car", 0.8)


def test_a_reversing_cam_has_the_heading_of_its_movement_and_sizes_rounded_up():
    sent = encode_cam(CAR._replace(bearing=90.0, speed=-2.0), (4.31, 1.71))
    state = uper.decode("Cam", sent)["awareness"]["state"][1]
    assert (state["heading"]["value"], state["direction"], state["length"], state["width"]) == (2700, 1, 44, 18)
    (body,) = decode_cam(sent, NOW).things
    assert (body.velocity, body.position, body.yaw) == pytest.approx((-2, -2.2, 0))


@pytest.mark.parametrize("extension_bit", [False, True])
def test_another_makers_cpm_is_read_in_both_forms(cpm_modules, extension_bit):
    message, _ = etsi.decode_cpm(etsi.compiled(cpm_modules), cpm.encode_cpm(POLE, [], 0)[0])
    codec = etsi.compiled(cpm_modules, extension_bit)
    some, size = {"value": 30, "confidence": 5}, {"value": 18, "confidence": 1}
    speed = {"velocityMagnitude": {"speedValue": 200, "speedConfidence": 10}}
    full = {
        "objectId": 7,
        "measurementDeltaTime": -40,
        "position": {"xCoordinate": some | {"value": -250}, "yCoordinate": some, "zCoordinate": some},
        "velocity": ("polarVelocity", speed | {"velocityDirection": some | {"value": 900}, "zVelocity": some}),
        "acceleration": ("cartesianAcceleration", {"xAcceleration": some, "yAcceleration": some}),
        "angles": {"zAngle": some, "yAngle": some, "xAngle": some},
        "zAngularVelocity": {"value": 3, "confidence": "degSec-05"},
        "lowerTriangularCorrelationMatrices": [{"componentsIncludedIntheMatrix": (b"\xc0\0", 13), "matrix": [[5]]}],
        "objectDimensionZ": size,
        "objectDimensionX": size,
        "sensorIdList": [1, 2],
        "classification": [
            {"objectClass": ("otherSubClass", 1), "confidence": 10},
            {"objectClass": ("vruSubClass", ("bicyclistAndLightVruVehicle", 1)), "confidence": 70},
        ],
        "mapPosition": {"mapReference": ("intersection", {"region": 1, "id": 2}), "laneId": 3},
    }
    bare = {"objectId": 8, "measurementDeltaTime": 0, "position": {"xCoordinate": some, "yCoordinate": some}}
    content = codec.encode(etsi.CONTAINERS[5], {"numberOfPerceivedObjects": 2, "perceivedObjects": [full, bare]})
    message["payload"]["cpmContainers"][1]["containerData"] = bytes(content)
    first, second = cpm.decode_cpm(codec.encode("CollectivePerceptionMessage", message)).things
    assert (first.id, first.time_ms, first.position, first.length) == (7, NOW - 40, -2.5 + 0.3j, 1.8)
    assert cmath.isclose(first.velocity, 2j) and first.class_name == "two_wheeler"
    assert (second.id, second.position, second.velocity) == (8, 0.3 + 0.3j, 0)


@pytest.mark.parametrize("release", ["release1", "release2"])
def test_cams_and_denms_decode_with_the_full_modules(data, release):
    codec = etsi.compiled(etsi.parsed(data / "asn1", release))
    sent = [("CAM", encode_cam(origin, (4.3, 1.8), 0.1, with_history=True)) for origin in (CAR, POLE)]
    sent += [("DENM", encode_roadworks(POLE, 5, 10, cancel)) for cancel in (False, True)]
    car, pole, denm, cancellation = decoded = [codec.decode(name, message) for name, message in sent]
    assert [codec.encode(name, value) for (name, _), value in zip(sent, decoded, strict=True)] == [m for _, m in sent]
    state = car["cam"]["camParameters"]["highFrequencyContainer"][1]
    assert (state["heading"]["headingValue"], state["speed"]["speedValue"]) == (2713, 1389)
    assert (state["vehicleLength"]["vehicleLengthValue"], state["yawRate"]["yawRateValue"]) == (43, 573)
    assert pole["cam"]["camParameters"]["highFrequencyContainer"] == ("rsuContainerHighFrequency", {})
    roadworks = {"causeCode": 3, "subCauseCode": 0} if release == "release1" else {"ccAndScc": ("roadworks3", 0)}
    assert denm["denm"]["situation"]["eventType"] == roadworks
    assert denm["denm"]["management"]["validityDuration"] == 10
    assert cancellation["denm"]["management"]["termination"] == "isCancellation"


def tshark(capture, *options):
    return subprocess.run(["tshark", "-n", "-r", capture, *options], capture_output=True, text=True, check=True).stdout


def test_tshark_reads_cams_and_denms_without_complaint(tmp_path):
    packets = [geonet.single_hop(o, geonet.CAM_PORT, encode_cam(o, (4.3, 1.8), 0.1, True)) for o in (CAR, POLE)]
    packets += [geonet.to_circle(POLE, n, 500, geonet.DENM_PORT, encode_roadworks(POLE, 5, 10, n)) for n in (0, 1)]
    with (tmp_path / "sent.pcap").open("wb") as file:
        writer = dpkt.pcap.Writer(file)
        for packet in packets:
            writer.writepkt(b"\xff" * 6 + b"\x02" * 6 + b"\x89\x47" + packet, 1_750_000_000)
    text = tshark(tmp_path / "sent.pcap", "-V")
    assert "Expert Info" not in text and "Malformed" not in text
    for said in ("stationID: 77", "(-338567844)", "(1389)", "roadworks (3)", "isCancellation", "500m"):
        assert said in text


def test_the_real_capture_is_read_as_tshark_reads_it(data):
    capture = data / "captures" / "CAM_Recording.pcapng"
    columns = ["its.stationID", "its.latitude", "its.longitude", "its.speedValue", "ieee1609dot2.generationTime"]
    rows = tshark(capture, "-T", "fields", *(f"-e{column}" for column in columns)).splitlines()
    inbox = Inbox(0)
    with capture.open("rb") as file:
        for (arrived, frame), row in zip(dpkt.pcapng.Reader(file), rows, strict=True):
            station, latitude, longitude, speed, signed_us = map(int, row.split())
            _, message, stamp = geonet.unpacked(frame)
            report = decode_cam(message, its_time(arrived), stamp)
            assert (report.station, report.degrees) == (station, (latitude / 1e7, longitude / 1e7))
            assert abs(report.things[0].velocity) == pytest.approx(speed / 100)
            assert abs(report.time_ms - signed_us / 1000) < 300
            inbox.take(frame[14:], signed_us // 1000, (48.841, 9.164))
    assert inbox.counts["received"] == 9 and len(inbox.entries) == 1


@pytest.mark.parametrize("sensors", [1, 64])
def test_the_fullest_cpm_keeps_to_the_size_limit(sensors):
    things = [THINGS[n % 2]._replace(id=n) for n in range(cpm.capacity(sensors))]
    for worst in (things, [thing._replace(class_name="crowd") for thing in things]):
        segments = cpm.encode_cpm(CAR, worst, 300, sensors)
        assert len(segments) == 8 and max(map(len, segments)) <= cpm.MAX_BYTES
        reports = [cpm.decode_cpm(segment) for segment in segments]
        assert [report.segment for report in reports] == list(range(1, 9))
        assert [thing.id for report in reports for thing in report.things] == list(range(len(things)))


def test_a_denm_says_when_it_ends():
    assert decode_denm(encode_roadworks(POLE, 5, 600)).expires_ms == NOW + 600_000
    assert decode_denm(encode_roadworks(POLE, 5, 10, cancel=True)).cancelled


def test_damaged_packets_are_counted_and_never_raise():
    luck, inbox = random.Random(0), Inbox(0)
    cam = geonet.single_hop(CAR, geonet.CAM_PORT, encode_cam(CAR, (4, 2), 0, True))
    good = [
        cam,
        b"\x12" + cam[1:4] + b"\x03\x81\x00\x40\x03\x80" + bytes([len(cam) - 4]) + cam[4:],
        geonet.single_hop(CAR, geonet.CPM_PORT, cpm.encode_cpm(CAR, THINGS, 7, 1)[0]),
        geonet.to_circle(CAR, 0, 500, geonet.DENM_PORT, encode_roadworks(CAR, 5, 10)),
    ]
    assert geonet.unpacked(good[1]) == geonet.unpacked(cam)
    for packet in good:
        for size in range(len(packet)):
            inbox.take(packet[:size], NOW, CAR.degrees)
    assert inbox.counts["dropped_malformed"] == sum(map(len, good))
    for _ in range(4000):
        damaged, inbox = bytearray(luck.choice(good)), Inbox(0)
        for _ in range(luck.randint(1, 4)):
            damaged[luck.randrange(len(damaged))] = luck.randrange(256)
        inbox.take(bytes(damaged), NOW, CAR.degrees)
        assert inbox.counts.total() - inbox.counts["dropped_objects"] == 1
