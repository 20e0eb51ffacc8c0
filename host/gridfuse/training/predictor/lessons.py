"""Turns recordings into the networks' inputs and what they should answer."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gridfuse_codegen.errors import GridfuseError

from ...lanes.prediction.features import features, start_speed
from ...lanes.prediction.recordings import Moment, Recording
from ...lanes.prediction.roads import Roads
from ...lanes.prediction.sequences import list_sequences
from ...lanes.prediction.traffic import TIMES
from ...lanes.prediction.truth import CHECKED_STEPS, driven, roughened
from .drivers import light_traffic

INPUTS = ("history", "surroundings", "lanes", "ahead", "vehicle")
_PER_VEHICLE = ("history", "surroundings", "count")
_NOISE_RANGE, _ROUGH_SHARE, _SHORT_SHARE, _SIMULATIONS = (0.01, 0.35), 0.33, 0.35, 30


@dataclass
class Lessons:
    tensors: dict[str, Tensor]

    def __post_init__(self) -> None:
        self._starts = self.tensors["count"].cumsum(0) - self.tensors["count"]

    def __len__(self) -> int:
        return len(self._starts)

    def batch(self, vehicles: Tensor) -> dict[str, Tensor]:
        """Those vehicles with all their sequences."""
        counts = self.tensors["count"][vehicles]
        vehicle = torch.repeat_interleave(counts)
        rows = torch.arange(len(vehicle)) + (self._starts[vehicles] - counts.cumsum(0) + counts)[vehicle]
        batch = {name: values[vehicles if name in _PER_VEHICLE else rows] for name, values in self.tensors.items()}
        return batch | {"vehicle": vehicle}


def lessons_of(recordings: Iterable[Recording], random: np.random.Generator) -> Lessons:
    """Standing vehicles are kept, or all would be predicted to drive off."""
    parts = defaultdict(list)
    for recording in recordings:
        roads = Roads(recording.lane_map)
        simulated = (light_traffic(recording, roads, random).moments(5) for _ in range(_SIMULATIONS))
        for moment in chain(recording.moments(), *simulated):
            if random.random() < _ROUGH_SHARE:
                moment = _as_tracked(moment, random)
            for name, values in _lesson(roads, moment).items():
                parts[name].append(values)
    if not sum(map(len, parts["count"])):
        raise GridfuseError(
            "no vehicle in these recordings is on a lane and tracked for 4 s; there is nothing to learn"
        )
    return Lessons({name: torch.from_numpy(np.concatenate(values)) for name, values in parts.items()})


def _as_tracked(moment: Moment, random: np.random.Generator) -> Moment:
    """A tracker misses some vehicles, and is unsure of the others."""
    seen = random.random(len(moment.whole)) < random.uniform(0.3, 1.5)
    traffic = roughened(moment.traffic, np.exp(random.uniform(*np.log(_NOISE_RANGE))), _SHORT_SHARE, random)
    return replace(moment, traffic=traffic.only(seen), future=moment.future[seen], whole=moment.whole[seen])


def _lesson(roads: Roads, moment: Moment) -> dict[str, NDArray[np.generic]]:
    if not (sequences := list_sequences(roads, moment.traffic)):
        return {}
    on_lane, right = driven(sequences, moment.future)
    gain = on_lane.real - start_speed(moment.traffic, sequences)[:, None] * TIMES[CHECKED_STEPS]
    answers = {"gain": gain, "across": on_lane.imag, "offset": sequences.offset.imag, "right": right}
    lesson = features(moment.traffic, sequences) | {name: np.asarray(answers[name], np.float32) for name in answers}
    lesson["count"] = np.diff(sequences.starts, append=len(right))
    whole = moment.whole[sequences.owner]
    return {name: rows[whole[sequences.starts] if name in _PER_VEHICLE else whole] for name, rows in lesson.items()}
