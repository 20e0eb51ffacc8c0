"""Asks every network what it makes of virtual views, which stand at spots of the world."""

from __future__ import annotations

import cmath
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gridfuse_codegen.errors import GridfuseError
from gridfuse_codegen.steering_network import SteeringNetwork

from ...results import Scene
from .. import Steering
from ..arbitration import trust_in
from ..network import steer_all
from ..retina import Retina
from ..views import View, aim_point
from .paths import Spot

Images = NDArray[Any] | Mapping[str, NDArray[Any]] | None
SURE = 0.8
"""The trust from which a view shows a lane. Following one takes less: see the arbiter."""
_LEAST_SEEN = 0.6  # of a view's pixels; the rest is extrapolated, and would show a lane wherever one is expected


class Sighting(NamedTuple):
    place: complex
    """On the middle of a lane, by the network that is trusted most."""
    trust: float
    """That network's confidence, as a share of its usual one."""
    network: str | None
    answers: Mapping[str, Steering]

    @property
    def weight(self) -> float:
        """A view with a vehicle in it is a little less confident, and much less right."""
        return min(self.trust, 1) ** 10


class Lookout:
    def __init__(self, networks: Mapping[str, SteeringNetwork]) -> None:
        self._networks = networks
        self._retinas = {network.retina: Retina(network.retina) for network in networks.values()}
        self._images: dict[Retina, NDArray[Any]] = {}
        self._here = Spot(0, 1)

    def show(self, scene: Scene, images: Images) -> None:
        """One image serves every network but the grid's. A mapping is by source."""
        sources = {layout.source for layout in self._retinas} - {"grid"}
        if images is not None and not isinstance(images, Mapping):
            if len(sources) > 1:
                raise GridfuseError(f"these networks need an image for each of {', '.join(sorted(sources))}, by name")
            images = dict.fromkeys(sources, images)
        self._here, self._images = Spot.of(scene.pose), {}
        for layout, retina in self._retinas.items():
            if layout.source == "grid":
                self._images[retina] = retina.grid_image(scene.grid, scene.pose)
            elif images and layout.source in images:
                self._images[retina] = images[layout.source]

    def look(self, spots: Sequence[Spot], prefer: str | None = None) -> list[Sighting]:
        """The network named by `prefer` gives the place wherever it is sure."""
        seen = [(self._here.sees(spot.place), cmath.phase(spot.facing / self._here.facing)) for spot in spots]
        views = [View(place.imag, round(yaw, 9), place.real) for place, yaw in seen]
        answers: list[dict[str, Steering]] = [{} for _ in views]
        for retina, image in self._images.items():
            retinas = retina.look_all(image, views)
            for name, network in self._networks.items():
                if self._retinas[network.retina] is retina:
                    for view, found, *answer in zip(views, answers, *steer_all(network, retinas), strict=True):
                        if retina.seen_share(view) >= _LEAST_SEEN:
                            found[name] = Steering(*map(float, answer))
        return [self._sighting(spot, found, prefer) for spot, found in zip(spots, answers, strict=True)]

    def _sighting(self, spot: Spot, answers: Mapping[str, Steering], prefer: str | None) -> Sighting:
        if not answers:
            return Sighting(spot.place, 0.0, None, answers)
        trust = {name: trust_in(answers[name], self._networks[name].usual_confidence) for name in answers}
        best = prefer if prefer in trust and trust[prefer] >= SURE else max(trust, key=trust.__getitem__)
        aim = aim_point(answers[best].curvature, self._networks[best].lookahead)
        return Sighting(spot.place + aim * spot.facing, trust[best], best, answers)


def best_of(sightings: Iterable[Sighting]) -> Sighting:
    """The most trusted, with each network's most confident answer to any of them."""
    ranked = sorted(sightings, key=lambda each: each.trust)
    answers = sorted((item for each in ranked for item in each.answers.items()), key=lambda item: item[1].confidence)
    return ranked[-1]._replace(answers=dict(answers))
