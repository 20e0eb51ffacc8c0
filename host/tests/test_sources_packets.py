"""Velodyne and Ouster packets, in captures and bags."""

import gzip
import json
import random
import subprocess
import sys

import numpy as np
import pytest
import velodyne_decoder
from rosbags.typesys import get_types_from_msg
from scipy.spatial import KDTree

from gridfuse import GridfuseError
from gridfuse.sources import open_source
from gridfuse.sources.formats import open_recording
from host.tests.captures import (
    HEIGHT,
    LINKS,
    VELODYNES,
    ip_packets,
    off_the_hall,
    ouster_metadata,
    ouster_packets,
    velodyne_packets,
    write_capture,
)
from host.tests.recordings import EPOCH, BagWriter


def read(path):
    recording = open_recording(path)
    return recording, list(recording.sweeps([stream.name for stream in recording.streams], with_poses=False))


def capture_of(folder, packets, name="scan.pcap", link="ethernet", **options):
    return write_capture(folder / name, ip_packets(packets, **options), link=link)


def ouster_capture(folder, profile="RNG15_RFL8_NIR8", frames=2, change=list, **options):
    metadata = ouster_metadata(profile)
    (folder / "scan.json").write_text(json.dumps(metadata))
    return capture_of(folder, change(ouster_packets(metadata, frames)), port=7502, **options)


@pytest.mark.parametrize("model", VELODYNES)
def test_each_velodyne_is_told_from_its_packets_and_decoded(tmp_path, model):
    turns = 13 if "64" in model else 2  # the HDL-64E takes that long to send its calibration
    recording, sweeps = read(capture_of(tmp_path, velodyne_packets(model, turns), "hdl32.pcap"))
    (stream,) = recording.streams
    assert (stream.kind, stream.settings["layers"], recording.notes) == (f"Velodyne {model}", VELODYNES[model][0], [])
    assert stream.settings["rate_hz"] == pytest.approx(10, abs=0.4)
    assert [sweep.time - EPOCH for sweep in sweeps] == pytest.approx(0.05 + np.arange(turns) / 10, abs=0.003)
    # The simulated lasers share one origin, where the decoder knows of offsets of up to 3 cm.
    assert max(off_the_hall(sweep.reading) for sweep in sweeps) < 0.03
    assert len(sweeps[0].reading) == pytest.approx(VELODYNES[model][0] * 1e5 / VELODYNES[model][2], rel=0.01)


@pytest.mark.parametrize(("model", "product"), [("VLP-16", 0x21), ("HDL-32E", 0x22), ("HDL-32E", 0), ("VLP-32C", 0x21)])
def test_timing_overrules_the_product_byte(tmp_path, model, product):
    recording, sweeps = read(capture_of(tmp_path, velodyne_packets(model, 2, product=product)))
    assert f"decoded as a {model}, by its timing" in recording.notes[0]
    assert off_the_hall(sweeps[0].reading) < 0.02


def test_both_returns_are_kept(tmp_path):
    recording, (sweep,) = read(capture_of(tmp_path, velodyne_packets("VLP-16", 1, dual=True, rate=20)))
    on_a_surface = np.array([off_the_hall(point[None]) < 0.01 for point in sweep.reading[:4000]])
    assert (on_a_surface.mean(), recording.streams[0].settings["rate_hz"]) == (0.5, 20)
    assert off_the_hall(2 * sweep.reading[:4000][~on_a_surface]) < 0.02


def test_turns_are_cut_behind_the_sensor_and_timed_across_the_hour(tmp_path):
    packets = velodyne_packets("VLP-16", 5, start_deg=100, clock=3599.8)
    jittered = [(packet, time + 0.004 * (number // 20 % 2)) for number, (packet, time) in enumerate(packets)]
    source = open_source(capture_of(tmp_path, jittered), poses="standing")
    frames, (sensor,) = list(source.frames()), source.rig.sensors
    assert np.diff([frame.time for frame in frames]) == pytest.approx([0.1] * 4, abs=2e-4)
    assert frames[0].time - EPOCH == pytest.approx(260 / 3600, abs=0.002)
    first, last = frames[1].readings["lidar"][[0, -1]]
    assert np.degrees(np.arctan2([first[1], last[1]], [first[0], last[0]])) % 360 == pytest.approx(180, abs=0.5)
    assert (sensor.spin, sensor.stamp, sensor.position) == ("cw", "middle", (0, 0, pytest.approx(HEIGHT, abs=0.02)))
    assert any("before its first whole turn" in note for note in source.notes)


@pytest.mark.parametrize(("turns", "start"), [(1, 0), (0.6, 90), (0.3, 200), (0.014, 0)])
def test_a_turn_or_less_is_one_frame_with_every_point(tmp_path, turns, start):
    packets = velodyne_packets("VLP-16", turns, start)
    _, (sweep,) = read(capture_of(tmp_path, packets))
    assert (len(sweep.reading), off_the_hall(sweep.reading) < 0.01) == (384 * len(packets), True)


@pytest.mark.parametrize("maker", ["velodyne", "ouster"])
def test_lost_repeated_and_late_packets_make_no_extra_frame(tmp_path, maker):
    def spoilt(packets):
        payloads, seam = [payload for payload, _ in packets], len(packets) // 3
        payloads.insert(seam + 2, payloads.pop(seam - 2))
        payloads[10:15] = [payloads[9], b"noise", bytes(512), payloads[9], b""]
        return list(zip(payloads, [time for _, time in packets], strict=True))

    velodyne = maker == "velodyne" and capture_of(tmp_path, spoilt(velodyne_packets("VLP-16", 3)))
    _, sweeps = read(velodyne or ouster_capture(tmp_path, frames=3, change=spoilt))
    assert len(sweeps) == 3
    assert len(sweeps[0].reading) < 0.95 * len(sweeps[2].reading)
    assert max(off_the_hall(sweep.reading) for sweep in sweeps) < 0.01


@pytest.mark.parametrize(
    "profile", ["LEGACY", "RNG19_RFL8_SIG16_NIR16", "RNG19_RFL8_SIG16_NIR16_DUAL", "RNG15_RFL8_NIR8"]
)
def test_ouster_profiles(tmp_path, profile):
    recording, sweeps = read(ouster_capture(tmp_path, profile))
    assert [sweep.time - EPOCH for sweep in sweeps] == pytest.approx([0.025, 0.075], abs=1e-4)
    points = sweeps[1].reading
    assert (points.shape, set(points[:, 3])) == ((15 * 512 * (1 + ("DUAL" in profile)), 4), {40})
    assert off_the_hall(points[: 15 * 512]) < 0.005
    assert recording.streams[0].settings.items() >= {"layers": 16, "beams": 512, "rate_hz": 20, "spin": "cw"}.items()


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("name", ["scan.pcap", "scan.pcapng"])
def test_containers_links_and_fragments(tmp_path, name, link):
    _, expected = read(ouster_capture(tmp_path, "LEGACY", 1))
    _, (sweep,) = read(ouster_capture(tmp_path, "LEGACY", 1, name=name, link=link, mtu=1500))
    assert np.array_equal(sweep.reading, expected[0].reading)
    assert sweep.time == pytest.approx(expected[0].time, abs=1e-5)


def test_ouster_metadata_is_found_by_its_serial_number_or_asked_for(tmp_path):
    path = ouster_capture(tmp_path)
    flat = json.loads((tmp_path / "scan.json").read_text())
    (tmp_path / "scan.json").write_text(json.dumps(ouster_metadata("LEGACY")))
    with pytest.raises(GridfuseError, match=r"scan\.json describes packets of another size"):
        read(path)
    (tmp_path / "scan.json").write_text("{}")
    with pytest.raises(GridfuseError, match=r"scan\.json: .* has no 'beam_altitude_angles'"):
        read(path)
    (tmp_path / "scan.json").write_text(json.dumps(flat | {"beam_azimuth_angles": [None] * 16}))
    with pytest.raises(GridfuseError, match=r"scan\.json: .* not a number"):
        read(path)
    (tmp_path / "scan.json").unlink()
    (tmp_path / "other.json").write_text(json.dumps(ouster_metadata("RNG15_RFL8_NIR8", serial=5)))
    with pytest.raises(GridfuseError, match=r"Ouster.*Save the sensor's metadata as scan\.json"):
        read(path)
    nested = {"lidar_data_format": flat.pop("data_format"), "sensor_info": flat}
    (tmp_path / "Ours.JSON").write_text(json.dumps(nested, indent=1), encoding="utf-8-sig", newline="\r\n")
    recording, sweeps = read(path)
    assert (off_the_hall(sweeps[0].reading) < 0.005, "Ours.JSON is taken" in recording.notes[0]) == (True, True)


def test_two_sensors_in_a_capture_are_chosen_by_name(tmp_path):
    flows = ip_packets(velodyne_packets("VLP-16", 2)), ip_packets(velodyne_packets("HDL-32E", 2), 2369, host=202)
    path = write_capture(tmp_path / "both.pcap", *flows)
    with pytest.raises(GridfuseError, match=r"(?s)--topic.*192\.0\.2\.201:2368.*192\.0\.2\.202:2369"):
        open_source(path)
    assert open_source(path, topics=["192.0.2.202:2369"]).rig.sensors[0].layers == 32


def test_other_makers_packets_are_named(tmp_path):
    with pytest.raises(GridfuseError, match=r"no Velodyne or Ouster packets.*1080 bytes, as a Hesai sends"):
        read(capture_of(tmp_path, [(b"\xee\xff".ljust(1080), EPOCH)]))
    slow = [
        (packet[:1200] + (n * 5000).to_bytes(4, "little") + b"77", t)
        for n, (packet, t) in enumerate(velodyne_packets("VLP-16", 1))
    ]
    with pytest.raises(GridfuseError, match=r"scan\.pcap: .*no known model sends them 5000 µs apart.*VLP-16"):
        read(capture_of(tmp_path, slow))


@pytest.mark.parametrize("name", ["scan.pcap", "scan.pcapng", "scan.pcap.gz"])
def test_a_cut_capture_keeps_its_start(tmp_path, name):
    path = capture_of(tmp_path, velodyne_packets("VLP-16", 4), name)
    data = gzip.compress(path.read_bytes()) if name.endswith("gz") else path.read_bytes()
    path.write_bytes(data[: len(data) * 7 // 10])
    recording, sweeps = read(path)
    assert (len(sweeps), "reading stopped after packet" in recording.notes[0]) == (3, True)


@pytest.mark.parametrize("name", ["scan.pcap", "scan.pcapng", "ouster"])
def test_any_damage_gives_clouds_or_a_message(tmp_path, name):
    path = (
        ouster_capture(tmp_path)
        if name == "ouster"
        else capture_of(tmp_path, velodyne_packets("VLP-16", 0.2, 170), name)
    )
    whole, chance, decoded = path.read_bytes(), random.Random(1), 0
    for _ in range(60):
        data = bytearray(whole)
        for _ in range(chance.choice([2, 30, 600])):
            data[chance.randrange(chance.choice([150, len(data)]) if chance.random() < 0.1 else len(data))] ^= 255
        path.write_bytes(data)
        try:
            decoded += all(np.isfinite(sweep.time) for sweep in read(path)[1])
        except GridfuseError as error:
            assert str(tmp_path) in str(error)
    assert decoded > 20


@pytest.mark.parametrize(("kind", "turn_of_a_message", "start"), [("bag", 1.04, 0), ("db3", 1, 0), ("mcap", 1, 180)])
def test_bags_of_velodyne_packets(tmp_path, kind, turn_of_a_message, start):
    bag, packets = BagWriter(kind), velodyne_packets("VLP-16", 5.3, start)
    stamp = "time" if kind == "bag" else "builtin_interfaces/Time"
    bag.store.register(get_types_from_msg(f"{stamp} stamp\nuint8[1206] data", "velodyne_msgs/msg/VelodynePacket"))
    bag.store.register(
        get_types_from_msg("std_msgs/Header header\nVelodynePacket[] packets", "velodyne_msgs/msg/VelodyneScan")
    )
    for number in range(5):
        part = [(data, time - EPOCH) for data, time in packets if (time - EPOCH) * 10 // turn_of_a_message == number]
        made = [
            bag.make("velodyne_msgs/VelodynePacket", bag.header(t, "").stamp, np.frombuffer(d, "u1")) for d, t in part
        ]
        bag.add("/velodyne_packets", part[-1][1], "velodyne_msgs/VelodyneScan", bag.header(part[-1][1], "top"), made)
    source = open_source(bag.write(tmp_path), poses="standing")
    frames, (sensor,) = list(source.frames()), source.rig.sensors
    assert [f.time - EPOCH for f in frames] == pytest.approx((np.arange(5) + 0.5) * turn_of_a_message / 10, abs=0.002)
    assert max(off_the_hall(frame.readings["top"]) for frame in frames) < 0.01
    # Motion can be compensated only where every sweep begins at the same place, which the field of view then names.
    assert sensor.spin == ("cw" if turn_of_a_message == 1 else None)
    assert sensor.fov_deg == pytest.approx((0, 360) if (start, turn_of_a_message) == (0, 1) else (-180, 180), abs=5)


def test_real_vlp16_bag_gives_its_reference_cloud(lidar_data):
    folder = lidar_data / "ros2-packets-nebula/vlp16"
    _, sweeps = read(folder)
    # The reference is cut at 0° exactly, so it begins with the end of the message before.
    ours = np.vstack([sweeps[-2].reading[-400:], sweeps[-1].reading])[:, :3]
    row = [("xyz", "<f4", 3), ("intensity", "u1"), ("echo", "u1"), ("rest", "V14"), ("ns", "<u4")]
    reference = np.frombuffer(next(folder.glob("*.pcd")).read_bytes().partition(b"DATA binary\n")[2], row, 14831)
    error = KDTree(ours).query(reference["xyz"])[0]
    # Its decoder gives all of a packet's last two firings one azimuth, and moves some second echoes by a block.
    plain = (reference["ns"] % 1_327_104 < 1_105_000) & (reference["echo"] == 6)
    assert (np.median(error) < 1e-5, (error < 0.01).mean() > 0.95, error.max() < 0.05) == (True, True, True)
    assert (error[plain] < 0.01).mean() > 0.999
    with pytest.raises(GridfuseError, match=r"(?s)PointCloud2 or VelodyneScan.*Hesai"):
        read(lidar_data / "ros2-packets-nebula/xt32")


def test_a_command_on_a_real_velodyne_capture_ends_with_nothing_but_notes(lidar_data):
    capture = lidar_data / "velodyne-pcap/sample_velodyne_vlp16_gps.pcap"
    done = subprocess.run([sys.executable, "-m", "gridfuse", "info", capture], capture_output=True, text=True)
    assert done.returncode == 0 and all(line.startswith("note:") for line in done.stderr.splitlines())


def test_real_velodyne_capture_has_the_points_of_the_librarys_own_reader(lidar_data):
    path = lidar_data / "velodyne-pcap/sample_velodyne_hdl32.pcap"
    theirs = np.vstack([points[:, :4] for _, points in velodyne_decoder.read_pcap(path)])
    assert np.allclose(np.vstack([sweep.reading for sweep in read(path)[1]]), theirs, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "count", "mean"),
    [
        ("OS-0-128-U1", 97299, [-0.46399, 0.82576, 1.26451]),
        ("OS-0-32-U1", 21803, [-0.13151, -1.21289, 0.10002]),
        ("OS-1-32-G", 27310, [1.00799, 0.9108, -0.07241]),
        ("OS-2-128-U1", 119682, [-0.41919, -0.80849, 0.58831]),
    ],
)
def test_real_ouster_captures_give_what_the_makers_sdk_does(lidar_data, name, count, mean):
    """The figures are those of ouster-sdk 1.0.1."""
    _, (sweep,) = read(next(lidar_data.glob(f"ouster-pcap/{name}*.pcap")))
    assert (len(sweep.reading), sweep.reading[:, :3].mean(axis=0, dtype=float)) == (
        count,
        pytest.approx(mean, abs=1e-4),
    )
