"""What every link offers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Protocol

from ..edge_data import EdgeFrame, EdgeResult


class Link(Protocol):
    """Carries frames to an edge and brings results back."""

    def exchange(self, frames: Iterable[EdgeFrame]) -> Iterator[EdgeResult | None]:
        """Yield one item per frame, in order: its result, or None if it was lost. May read frames ahead."""

    def steer(self, retina: bytes) -> bytes | None:
        """The `records.STEERING` of the rig's network, or None if it was lost. Frames may be on their way."""

    def health(self) -> dict[str, int | str]:
        """What the edge is (`board`, `vector_path`, `threads`) and its counters, for summary.json."""

    def close(self) -> None: ...


def classifier_of(link: Link) -> str | None:
    """The provider with which the link's edge classifies, if it does."""
    return getattr(link, "classifier", None)
