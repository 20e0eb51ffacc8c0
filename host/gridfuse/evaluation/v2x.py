"""How much earlier a vehicle is warned when a smartbox tells it what it cannot see.

The box is another process, and sends to a relay on loopback that loses and delays its packets. The two keep in step
on the simulation's clock, so the result does not depend on the computer's speed.
"""

from __future__ import annotations

import json
import math
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.v2x_settings import LOOPBACK

from ..api import Tracker
from ..results import Scene
from ..sinks.objects_jsonl import frame_record
from ..sinks.scene_picture import draw_scene
from ..sources.transforms import inverse
from ..v2x import Station
from ..v2x.geonet import MAX_PACKET_BYTES
from .evidence import Scores, append_records
from .v2x_scenario import COLLISION_S, FOOTPRINT, START, Street

FILES = ("runs.jsonl", "packets.jsonl", "warning.png")
COLUMNS = {
    "warning_gain_s": "gain s",
    "lead_time_s": "lead s",
    "lead_time_alone_s": "alone s",
    "position_error_max": "error m",
    "packets_received": "received",
    "packets_lost": "lost",
}
_TOO_EARLY_S, _GHOST_M = 2.5, 2.0

Record = dict[str, Any]


@dataclass(frozen=True)
class Variant:
    box: str
    loss: float = 0.0
    delay_s: float = 0.0


def variants(loss: float, delay_s: float) -> dict[str, Variant]:
    lossy = {"lossy": Variant("pole", loss, delay_s), "moving_lossy": Variant("van", loss, delay_s)}
    return {"pole": Variant("pole"), "moving": Variant("van")} | lossy


@dataclass
class _Reception:
    """One vehicle's receiver, behind a channel of its own."""

    variant: Variant
    station: Station
    port: int
    luck: np.random.Generator
    in_the_air: deque[tuple[float, bytes]] = field(default_factory=deque)
    scenes: list[Scene] = field(default_factory=list)
    lost: int = 0

    def step(self, own: Scene, packets: Sequence[bytes], relay: socket.socket) -> None:
        passed = [packet for packet in packets if self.luck.random() >= self.variant.loss]
        self.lost += len(packets) - len(passed)
        self.in_the_air.extend((own.time + self.variant.delay_s, packet) for packet in passed)
        while self.in_the_air and self.in_the_air[0][0] <= own.time + 1e-4:
            relay.sendto(self.in_the_air.popleft()[1], (LOOPBACK, self.port))
        self.scenes.append(self.station.receive(own))


def evaluate_v2x(
    seeds: Sequence[int], chosen: Mapping[str, Variant], link: str, gps_error: float, out: Path | None
) -> Scores:
    """The figures at the top are the worst of every variant and seed."""
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in chosen}
    parameters: Scores = {}
    for seed in seeds:
        street = Street.drawn(seed)
        parameters |= {f"street.seed_{seed}.{key}": value for key, value in asdict(street).items() if key != "seed"}
        with TemporaryDirectory() as folder:
            for name, figures in _run(street, chosen, link, gps_error, Path(folder), out):
                runs[name].append(figures)
    scores: Scores = {"data": "simulated", "seed": seeds[0], "seeds": len(seeds), "box_link": link}
    scores |= {"gps_error": gps_error, **_worst([run for some in runs.values() for run in some])}
    for name, variant in chosen.items():
        scores |= {f"{name}.{key}": value for key, value in (_worst(runs[name]) | asdict(variant)).items()}
    return scores | parameters


def _worst(runs: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    pooling: dict[str, Callable[[list[float]], float]] = {"warning_gain_s": min, "lead_time_s": min}
    pooling |= {"lead_time_alone_s": max, "position_error_max": max}
    pooled = {key: pooling.get(key, sum)([run[key] for run in runs]) for key in runs[0]}
    return {key: round(value, 4) if math.isfinite(value) else None for key, value in pooled.items()}


def _run(
    street: Street, chosen: Mapping[str, Variant], link: str, gps_error: float, folder: Path, out: Path | None
) -> Iterator[tuple[str, dict[str, float]]]:
    rig = street.rig("vehicle", folder)
    tracker = Tracker(rig)
    alone = [tracker.step(frame.readings, frame.time, frame.pose) for frame in street.frames("vehicle", rig)]
    _append(out, "runs.jsonl", f"alone.seed_{street.seed}", [frame_record(*pair) for pair in enumerate(alone)])
    for box in dict.fromkeys(variant.box for variant in chosen.values()):
        with ExitStack() as opened:
            relay, receptions = opened.enter_context(_bound_socket()), {}
            for name, variant in chosen.items():
                if variant.box == box:
                    with _bound_socket() as probe:
                        port = probe.getsockname()[1]
                    station = Station(street.rig("vehicle", folder, listen=port, station_id=2))
                    luck = np.random.default_rng([street.seed, *name.encode()])
                    receptions[name] = _Reception(variant, opened.enter_context(closing(station)), port, luck)
            arguments = box, street.seed, relay.getsockname()[1], link, gps_error, folder
            step_box, tracked = opened.enter_context(_box_process(arguments)), []
            for own in alone:
                tracked.append(step_box())
                packets = list(_waiting(relay))
                sent = [{"t": own.time, "hex": packet.hex()} for packet in packets]
                _append(out, "packets.jsonl", f"{box}.seed_{street.seed}", sent)
                for reception in receptions.values():
                    reception.step(own, packets, relay)
        _append(out, "runs.jsonl", f"{box}_box.seed_{street.seed}", tracked)
        for name, reception in receptions.items():
            records = [frame_record(*pair) for pair in enumerate(reception.scenes)]
            _append(out, "runs.jsonl", f"{name}.seed_{street.seed}", records)
            if out and not (out / "warning.png").exists():
                scene = next(filter(_alerts, reception.scenes), reception.scenes[-1])
                draw_scene(scene, f"{name} (simulated)", FOOTPRINT, (street.vehicle_speed, 0, 0)).save(out / FILES[2])
            yield name, _figures(street, alone, reception, tracked)


def _figures(street: Street, alone: Sequence[Scene], reception: _Reception, tracked: list[Record]) -> dict[str, float]:
    to_vehicle = street.world_of("vehicle") @ inverse(street.world_of(reception.variant.box))
    at_time = {round(record["t"] * 1000): record["objects"] for record in tracked if "t" in record}
    errors, ghosts = [], 0
    for scene in reception.scenes:
        for thing in scene.objects:
            if thing.remote and thing.remote.kind == "object":
                delay = thing.remote.delay
                was_at = thing.x - thing.vx * delay, thing.y - thing.vy * delay
                sent = [(to_vehicle @ (o["x"], o["y"], 0, 1))[:2] for o in at_time[round((scene.time - delay) * 1000)]]
                errors.append(min(math.dist(was_at, point) for point in sent))
                ghosts += math.dist((thing.x, thing.y), scene.pose[:2, 3]) < _GHOST_M
    leads = [
        [START + COLLISION_S - scene.time for scene in some if _alerts(scene)] for some in (alone, reception.scenes)
    ]
    lead_alone, lead = (max((lead for lead in some if lead <= _TOO_EARLY_S), default=0.0) for some in leads)
    since = [scene for scene in reception.scenes if START + COLLISION_S - scene.time <= lead]
    health = reception.station.health()
    return {
        "warning_gain_s": lead - lead_alone,
        "position_error_max": max(errors, default=math.inf),
        "lead_time_s": lead,
        "lead_time_alone_s": lead_alone,
        "premature_frames": sum(lead > _TOO_EARLY_S for lead in leads[1]),
        "lapsed_frames": sum(not _alerts(scene) for scene in since),
        "self_as_object_frames": ghosts,
        "positions_checked": len(errors),
        "packets_received": int(health["received"]),
        "packets_lost": reception.lost,
        "packets_dropped": sum(int(count) for name, count in health.items() if name.startswith("dropped_")),
    }


def _alerts(scene: Scene) -> bool:
    return bool(scene.risk and scene.risk.alert)


def _append(out: Path | None, file: str, run: str, records: Sequence[Record]) -> None:
    if out:
        append_records(out / file, ({"run": run, **record} for record in records))


def _bound_socket() -> socket.socket:
    bound = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    bound.bind((LOOPBACK, 0))
    bound.settimeout(0.005)
    return bound


def _waiting(relay: socket.socket) -> Iterator[bytes]:
    with suppress(TimeoutError):
        while True:
            yield relay.recv(MAX_PACKET_BYTES)


@contextmanager
def _box_process(arguments: Sequence[object]) -> Iterator[Callable[[], Record]]:
    command = [sys.executable, "-m", f"{__package__}.v2x_box", *map(str, arguments)]
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def step() -> Record:
            assert process.stdin and process.stdout
            with suppress(BrokenPipeError):
                process.stdin.write(b"\n")
            record: Record = json.loads(process.stdout.readline() or '{"error": "it ended early"}')
            if "error" in record:
                raise GridfuseError(f"the smartbox's process: {record['error']}")
            return record

        yield step
