"""Prints how near the integer steering network is to the float one, and its instructions, counted by QEMU.

It trains the networks first: on simulated roads, and on the Donkey Car recordings if GRIDFUSE_DATA is set.
"""

import os
import tempfile
from pathlib import Path

import numpy as np

from edge.tests.steering_networks import rig_with
from gridfuse.links.local import LocalLink
from gridfuse.session import Session
from gridfuse.steering.contours import contour_course, teach_contour
from gridfuse.steering.driving import Teacher, course, drive
from gridfuse.steering.learner import Teaching
from gridfuse.steering.network import steer_all
from gridfuse.steering.offline import train
from gridfuse.steering.piloting import sensor_of, teach
from gridfuse.steering.recordings import open_drive
from gridfuse.steering.retina import MODEL_CAR_LOCK, Retina
from gridfuse.steering.road_lessons import FULL_LOCK, LOOKAHEAD, road_layout, teaching_course
from gridfuse_codegen import records
from tools.instructions.count import ZOE, plan_for
from tools.instructions.harness import FLOAT_STEERING, Harness

ROADS = ("lined", "unlined", "night")
SECONDS = 100


def watched(road, look):
    """What `look` makes of each frame while the teacher drives."""
    seen = []
    drive(road, Teacher(road, lambda senses, _: seen.append(look(senses))), seconds=SECONDS)
    return seen


def simulated(kind):
    """A network, and retinas from another road of its kind and from a field, where it is unsure."""
    layout = road_layout(kind)
    network, retina = teach(teaching_course(kind, 1), layout, FULL_LOCK, Teaching(lookahead=LOOKAHEAD)), Retina(layout)
    roads = course(kind, 2, 1600), course("field", 3, 400)
    sense = sensor_of(layout, roads[0])
    return network, np.vstack([watched(road, lambda senses: retina.look(sense(senses))) for road in roads])


def recorded(path):
    frames = [(sample.image.pixels(), sample.curvature) for sample in open_drive(path)]
    network = train(lambda: frames, None, MODEL_CAR_LOCK)
    retina = Retina(network.retina)
    return network, np.array([retina.look(pixels) for pixels, _ in frames])


def errors(network, retinas, steered):
    """The worst difference from the float network: in full locks, and in confidence."""
    answers = np.frombuffer(b"".join(each.record for each in steered), records.STEERING.dtype)
    curvature, confidence = steer_all(network, retinas)
    off = np.abs(answers["curvature_micro"] / 1e6 - curvature).max() / network.full_lock
    return off, np.abs(answers["confidence"] / 65535 - confidence).max()


def worst(steered):
    return max(each.instructions for each in steered)


def print_row(name, network, retinas, steered, *counts):
    lock, confidence = errors(network, retinas, steered)
    cells = name, f"{len(retinas):,}", f"{lock:.3%}", f"{confidence:.5f}", f"{worst(steered):,}", *counts
    print("|", " | ".join(cells), "|", flush=True)


def measure(name, network, retinas, folder):
    rig = rig_with(network, folder, ZOE)
    m4, local = Harness(plan_for(rig, "stm32f405")).steer(retinas), LocalLink(rig)
    assert [each.record for each in m4] == [local.steer(retina.tobytes()) for retina in retinas]
    floats = Harness(plan_for(rig, "stm32f405"), FLOAT_STEERING).steer(retinas)
    assert max(errors(network, retinas, floats)) < 0.01
    m0 = Harness(plan_for(rig_with(network, folder), "microbit")).steer(retinas[::10])
    print_row(name, network, retinas, m4, f"{worst(floats) / worst(m4):.1f}×", f"{worst(m0):,}")


def measure_on_grid(folder):
    """The board makes the retina too, from a pose in integers."""
    network, road = teach_contour("wall", "grid", 1), contour_course("wall", 2)
    rig, retina, sense = rig_with(network, folder, road.rig), Retina(network.retina), sensor_of(network.retina, road)
    session = Session(rig)
    frames, retinas = zip(*watched(road, lambda s: (session.encode(s.frame)[0], retina.look(sense(s)))), strict=True)
    steered = [counted.steering for counted in Harness(plan_for(rig, "stm32f405")).run(frames)]
    print_row("wall, simulated; with the making of the retina", network, np.array(retinas), steered, "", "")


def main():
    print("The worst of all frames. The baseline's column is its instructions over the Cortex-M4's.\n")
    print("| Network | Frames | Off, of full lock | Off, in confidence | M4 | Floats on its FPU | M0 |")
    print("|---|---|---|---|---|---|---|")
    data = os.environ.get("GRIDFUSE_DATA")
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted(Path(data, "vision/donkeycar-steering").glob("*.csv")) if data else ():
            measure(f"Donkey Car {path.stem}, real", *recorded(path), Path(folder))
        for kind in ROADS:
            measure(f"{kind}, simulated", *simulated(kind), Path(folder))
        measure_on_grid(Path(folder))


if __name__ == "__main__":
    main()
