"""A ROS 2 node: scans, clouds and tf in, the messages of run.mcap out. Bytes pass both ways, so it decodes nothing."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from importlib import import_module
from itertools import islice
from typing import Any

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.rig import Rig

from .classification.naming import Naming
from .links import open_link
from .results import Scene
from .session import scenes
from .sinks.ros_messages import WORLD_FRAME
from .sinks.ros_topics import RosTopics
from .sources.binding import bind, choose_topics, listing
from .sources.live.first_readings import FirstReadings
from .sources.live.ros_input import RosTopic, Transforms
from .sources.live.source import LiveSource
from .sources.motion import Poses
from .sources.recording import Stream
from .sources.ros.messages import LIDAR_TYPES

DISCOVERY_S = 2.0
_log = logging.getLogger("gridfuse")


def run_node(
    rig: Rig | None = None,
    topics: Sequence[str] = (),
    *,
    link: str = "local",
    threads: int = 1,
    frames: int | None = None,
    ros_args: Sequence[str] = (),
) -> None:
    """Runs until Ctrl-C, or for so many frames."""
    with _spinning_node(ros_args) as node:
        transforms = Transforms()
        drivers = _subscribe(node, transforms, rig, topics)
        with (
            closing(LiveSource(drivers, rig, Poses(), shared_clock=True)) as source,
            closing(Naming(source.rig, live=True)) as naming,
            closing(open_link(link, source.rig, threads, naming.model)) as edge,
        ):
            naming.share_with(edge)
            results = scenes(source.rig, edge, islice(source.frames(), frames), live=True, looks=naming.on_edge)
            try:
                _publish(node, transforms, map(naming.label, filter(None, results)))
            finally:
                for note in (*source.notes, *naming.notes, f"{source.dropped} frames were dropped"):
                    _log.warning("%s", note)


@contextmanager
def _spinning_node(ros_args: Sequence[str]) -> Iterator[Any]:
    try:
        rclpy, signals = import_module("rclpy"), import_module("rclpy.signals")
    except ImportError as error:
        raise GridfuseError(
            f"the node needs rclpy of ROS 2 Humble or newer ({error}); source ROS's setup.bash, with gridfuse "
            "installed for the same Python"
        ) from None
    rclpy.init(args=["gridfuse", *ros_args], signal_handler_options=signals.SignalHandlerOptions.NO)
    node, stop = rclpy.create_node("gridfuse"), threading.Event()

    def spin() -> None:
        while not stop.is_set():
            rclpy.spin_once(node, timeout_sec=0.05)

    thread = threading.Thread(target=spin, name="gridfuse executor", daemon=True)
    thread.start()
    try:
        yield node
    finally:
        stop.set()
        thread.join()
        node.destroy_node()
        rclpy.shutdown()


def _subscribe(node: Any, transforms: Transforms, rig: Rig | None, topics: Sequence[str]) -> list[RosTopic]:
    qos = import_module("rclpy.qos")
    latched = qos.QoSProfile(depth=100, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)
    for topic, profile in (("/tf", 100), ("/tf_static", latched)):
        node.create_subscription(
            _type("tf2_msgs/TFMessage"), topic, partial(transforms.receive, topic), profile, raw=True
        )
    time.sleep(DISCOVERY_S)
    drivers = []
    for stream in _chosen_streams(node, rig, topics):
        drivers.append(driver := RosTopic(stream.name, stream.kind, transforms))
        kind = _type(f"sensor_msgs/{stream.kind}")
        node.create_subscription(kind, stream.name, driver.receive, qos.qos_profile_sensor_data, raw=True)
    return drivers


def _chosen_streams(node: Any, rig: Rig | None, topics: Sequence[str]) -> list[Stream]:
    graph = FirstReadings("the ROS graph", {})
    graph.streams = [
        Stream(topic, kind=kind)
        for topic, types in sorted(node.get_topic_names_and_types())
        for kind in LIDAR_TYPES
        if f"sensor_msgs/msg/{kind}" in types and not topic.startswith("/gridfuse/")
    ]
    if not graph.streams:
        raise GridfuseError(f"{graph.path}: has no {' or '.join(LIDAR_TYPES)} topic; start the LIDAR's driver first")
    if topics:
        choose_topics(graph, topics)
    elif rig is None and len(graph.streams) > 1:
        raise GridfuseError(
            f"{graph.path}: has {len(graph.streams)} LIDAR topics; choose with --topic:{listing(graph.streams)}"
        )
    return list(bind(rig, graph).values()) if rig else graph.streams


def _publish(node: Any, transforms: Transforms, results: Iterator[Scene]) -> None:
    publishers: dict[str, Any] = {}
    topics = None
    for scene in results:
        topics = topics or RosTopics(world=transforms.world or WORLD_FRAME)
        for topic, kind, data in topics.messages(scene):
            if topic == "/tf" and transforms.world:
                continue  # the robot's own tree already has the vehicle, and a frame can have only one parent
            if topic not in publishers:
                publishers[topic] = node.create_publisher(_type(kind), topic, 1)
            publishers[topic].publish(bytes(data))


def _type(name: str) -> Any:
    package, *_, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)
