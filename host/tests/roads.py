"""Small lane maps, traffic and scenario files for the tests of prediction."""

import numpy as np

from gridfuse.lanes import Lane, LaneMap
from gridfuse.lanes.graph import linked
from gridfuse.lanes.prediction.traffic import Traffic, as_pairs

PAST = np.arange(-10, 1) / 10


def lane(name, centre, **links):
    centre = np.asarray(centre, complex)
    side = 1.75j * np.gradient(centre) / np.abs(np.gradient(centre))
    return Lane(name, *map(as_pairs, (centre, centre + side, centre - side)), **links)


def bend(start, radius):
    """A quarter turn to the left from heading along x, then straight on."""
    arc = start + 1j * radius * (1 - np.exp(1j * np.linspace(0, np.pi / 2, 30)))
    return np.append(arc, arc[-1] + 100j)


def fork(may_change=True):
    """Two lanes along x up to 0. The left one then goes on, or turns left."""
    return LaneMap(
        linked(
            [
                lane("right", [-300 - 3.5j, 300 - 3.5j], left_neighbour="left", may_change_left=may_change),
                lane(
                    "left", [-300, 0], successors=("turn", "on"), right_neighbour="right", may_change_right=may_change
                ),
                lane("turn", bend(0, 15)),
                lane("on", [0, 300]),
            ]
        )
    )


def traffic_of(*movers, vehicles=True):
    """Each is a place and a steady velocity."""
    history = np.array([place + velocity * PAST for place, velocity in movers], complex)
    return Traffic.of(history, np.full(len(movers), 4.5), np.full(len(movers), vehicles))


def commonroad(tracks, seconds=0.1):
    """One lane along x, with cars at these places step by step."""

    def point(at):
        return f"<point><x>{at.real}</x><y>{at.imag}</y></point>"

    def state(tag, step, at):
        return f"<{tag}><position>{point(at)}</position><time><exact>{step}</exact></time></{tag}>"

    sides = {"leftBound": 1.75j, "rightBound": -1.75j}
    bounds = "".join(f"<{tag}>{point(y - 50)}{point(y + 400)}</{tag}>" for tag, y in sides.items())
    cars = "".join(
        f'<obstacle id="{number}"><type>car</type><shape><rectangle><length>4.5</length></rectangle></shape>'
        f"{state('initialState', 0, places[0])}<trajectory>"
        f"{''.join(state('state', step, at) for step, at in enumerate(places[1:], 1))}</trajectory></obstacle>"
        for number, places in enumerate(tracks)
    )
    return f'<commonRoad timeStepSize="{seconds}"><lanelet id="1">{bounds}</lanelet>{cars}</commonRoad>'
