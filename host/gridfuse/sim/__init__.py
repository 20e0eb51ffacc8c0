"""A LIDAR and camera simulator that knows the truth. See docs/simulator.md."""

from . import models
from .camera import SimulatedCamera, View
from .demo import demo_source
from .ground import Ground
from .lidar import FLAWLESS, Flaws
from .motion import Route, State, Still, Trajectory, line
from .overhead import Overhead, overhead
from .paint import Label, Light, Paint, Strips, Surface
from .scenarios import Scenario, make_scenario
from .simulation import Drive, Moment, Simulation, TrueObject
from .world import Body, Form, Model, Shape, World

__all__ = [
    "FLAWLESS",
    "Body",
    "Drive",
    "Flaws",
    "Form",
    "Ground",
    "Label",
    "Light",
    "Model",
    "Moment",
    "Overhead",
    "Paint",
    "Route",
    "Scenario",
    "Shape",
    "SimulatedCamera",
    "Simulation",
    "State",
    "Still",
    "Strips",
    "Surface",
    "Trajectory",
    "TrueObject",
    "View",
    "World",
    "demo_source",
    "line",
    "make_scenario",
    "models",
    "overhead",
]
